package schema

import (
	"maps"
	"slices"
	"strings"

	"triagebox/internal/worker/proxy/jsontree"
)

// fields lists all that an object may hold. A name that ends in "!" is required; the rest may be null.
type fields map[string]rule

func (f fields) with(more fields) fields {
	all := fields{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

func object(f fields) rule {
	rules := fields{}
	var required []string
	for _, key := range slices.Sorted(maps.Keys(f)) {
		name, isRequired := strings.CutSuffix(key, "!")
		rules[name] = f[key]
		if isRequired {
			required = append(required, name)
		}
	}
	return func(c *checker, v jsontree.Value) *Refusal {
		if v.Kind() != jsontree.Object {
			return malformed(v, "must be an object")
		}
		for member := range v.Children() {
			if refusal := rules.check(c, member); refusal != nil {
				return refusal
			}
		}
		for _, name := range required {
			if !v.Get(name).Present() {
				return missing(v, name)
			}
		}
		return nil
	}
}

func (f fields) check(c *checker, member jsontree.Value) *Refusal {
	r, listed := f[string(member.Key().Bytes())]
	switch {
	case !listed:
		return f.refuse(c, member)
	case member.Present():
		return r(c, member)
	}
	return nil
}

// refuse gives the policy no way to allow a name that some parser might take for a listed one.
func (f fields) refuse(c *checker, member jsontree.Value) *Refusal {
	name := member.Key().Text()
	for listed := range f {
		if strings.EqualFold(name, listed) {
			return malformed(member, "is not allowed: write it as "+quote(listed))
		}
	}
	if name == "" || strings.Trim(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-") != "" {
		return malformed(member.Parent(), "has the field "+quote(name)+", which is not allowed")
	}
	return c.refuseField(member, "is not an allowed field")
}

// types lists the kinds of object that may stand in one place. The name "" is an object with no tag.
type types map[string]fields

func (t types) with(more types) types {
	all := maps.Clone(t)
	maps.Copy(all, more)
	return all
}

// typed picks an object's fields by its "type".
func typed(t types) rule { return tagged("type", t) }

func tagged(tagName string, t types) rule {
	rules := map[string]rule{}
	for name, f := range t {
		rules[name] = object(f.with(fields{tagName: text}))
	}
	return func(c *checker, v jsontree.Value) *Refusal {
		if v.Kind() != jsontree.Object {
			return malformed(v, "must be an object")
		}
		tag := v.Get(tagName)
		r, listed := rules[string(tag.Bytes())]
		switch {
		case tag.Present() && len(tag.Bytes()) == 0:
			return malformed(tag, "must be a name")
		case listed:
			return r(c, v)
		case !tag.Present():
			return missing(v, tagName)
		}
		for member := range v.Children() { // the policy allows a type by its tag, so there must be only one
			if member != tag && strings.EqualFold(member.Key().Text(), tagName) {
				return malformed(member, "is not allowed: write it as "+quote(tagName))
			}
		}
		return c.refuseType(v, tag)
	}
}
