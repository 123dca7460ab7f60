package schema

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"triagebox/internal/worker/proxy/jsontree"
)

// A rule checks one value, and returns nil to let it pass. An object never gives its rules a null.
type rule func(*checker, jsontree.Value) *Refusal

func text(_ *checker, v jsontree.Value) *Refusal   { return ofKind(v, jsontree.String, "a string") }
func number(_ *checker, v jsontree.Value) *Refusal { return ofKind(v, jsontree.Number, "a number") }
func boolean(_ *checker, v jsontree.Value) *Refusal {
	return ofKind(v, jsontree.Bool, "true or false")
}

func ofKind(v jsontree.Value, kind jsontree.Kind, name string) *Refusal {
	if v.Kind() != kind {
		return malformed(v, "must be "+name)
	}
	return nil
}

// count is a number that the budget reads, so it must be written in the one way that all parsers agree on.
func count(_ *checker, v jsontree.Value) *Refusal {
	if n, ok := v.Int(); !ok || n < 1 {
		return malformed(v, "must be a whole number above zero")
	}
	return nil
}

// data is any JSON that the provider only shows to the model, such as the arguments of a tool call.
func data(*checker, jsontree.Value) *Refusal { return nil }

// jsonSchema is data too, except that a server which compiles it might fetch what it refers to.
func jsonSchema(c *checker, v jsontree.Value) *Refusal {
	if v.Kind() != jsontree.Object {
		return c.refuseField(v, "must be an object") // some servers parse a string as a schema
	}
	key := outsideReference(v)
	for inner := range v.Descendants() {
		if key == "" {
			key = outsideReference(inner)
		}
	}
	if key != "" {
		return c.refuseField(v, "has a "+key+" that points outside the schema")
	}
	return nil
}

// outsideReference returns the key by which one object of a schema names another document, or "".
func outsideReference(object jsontree.Value) string {
	if object.Kind() != jsontree.Object {
		return ""
	}
	for member := range object.Children() {
		key := member.Key().Bytes()
		if member.Kind() != jsontree.String || len(key) == 0 || key[0] != '$' {
			continue
		}
		switch target := member.Text(); string(key) {
		case "$ref", "$dynamicRef", "$recursiveRef":
			if !strings.HasPrefix(target, "#") {
				return string(key)
			}
		case "$schema":
			if !strings.HasPrefix(target, "https://json-schema.org/") && !strings.HasPrefix(target, "http://json-schema.org/") {
				return string(key)
			}
		}
	}
	return ""
}

// dropped is an extra that stock clients send and that the model doesn't need.
func dropped(c *checker, v jsontree.Value) *Refusal {
	if field := v.Field(); !c.allowsField(field) {
		c.drop(v, field)
	}
	return nil
}

// model must be on the policy's list, letter for letter: providers read meaning into suffixes.
func model(c *checker, v jsontree.Value) *Refusal {
	if v.Kind() != jsontree.String {
		return text(c, v)
	}
	if name := v.Text(); !slices.Contains(c.policy.Models, name) {
		problem := "is " + quote(name) + ", which is not one of " + quoteAll(c.policy.Models)
		// No line to paste: every policy has this key already.
		return &Refusal{Where: v.Path(), Problem: problem + ". To allow it, the runner's admin adds it to inference.models in the policy"}
	}
	return nil
}

func oneOf(choices ...string) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		if slices.ContainsFunc(choices, v.Is) {
			return nil
		}
		return c.refuseField(v, "may only be "+quoteAll(choices))
	}
}

// only allows a field with one value, given as JSON text.
func only(raw string) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		if string(v.Raw()) == raw {
			return nil
		}
		return c.refuseField(v, "may only be "+raw)
	}
}

// dataURL is media that the request carries itself.
func dataURL(c *checker, v jsontree.Value) *Refusal {
	if bytes.HasPrefix(v.Bytes(), []byte("data:")) {
		return nil
	}
	return c.refuseField(v, "may only be a data: URL, since the provider would fetch any other")
}

// inline is base64 or a data: URL. Some servers fetch a URL that they find where base64 belongs.
func inline(c *checker, v jsontree.Value) *Refusal {
	if v.Kind() == jsontree.String && bytes.IndexByte(v.Bytes(), ':') < 0 {
		return nil
	}
	return dataURL(c, v)
}

// imageTokens is the most that an image is expected to cost. Providers count its pixels, after scaling it
// down, and not its bytes.
const imageTokens = 1 << 16

// image takes the rest of an image's bytes out of the request's worst case.
func image(r rule) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		if v.Kind() == jsontree.String {
			c.unbilled += max(len(v.Raw())-imageTokens, 0)
		}
		return r(c, v)
	}
}

func list(item rule) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		if v.Kind() != jsontree.Array {
			return malformed(v, "must be an array")
		}
		for child := range v.Children() {
			if refusal := item(c, child); refusal != nil {
				return refusal
			}
		}
		return nil
	}
}

// textOr allows a string in the place of something richer.
func textOr(richer rule) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		if v.Kind() == jsontree.String {
			return nil
		}
		return richer(c, v)
	}
}

// volatile marks a hint that clients move from message to message, so that the transcript can see past it.
func volatile(r rule) rule {
	return func(c *checker, v jsontree.Value) *Refusal {
		v.MarkVolatile()
		return r(c, v)
	}
}

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
