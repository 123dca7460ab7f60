package policyfile

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"triagebox/internal/policy"
)

// Keys lists every table and key that a policy may hold, as dotted paths. A table of free names, such
// as pinned arguments, is listed without its members.
func Keys() []string { return slices.Sorted(maps.Keys(keyTypes())) }

func keyTypes() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	var walk func(prefix string, t reflect.Type)
	walk = func(prefix string, t reflect.Type) {
		for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || t == reflect.TypeFor[policy.Duration]() {
			return
		}
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			if name == "" && field.Anonymous {
				walk(prefix, field.Type)
			} else if name != "" && name != "-" {
				types[prefix+name] = field.Type
				walk(prefix+name+".", field.Type)
			}
		}
	}
	walk("", reflect.TypeFor[policy.Policy]())
	return types
}

// scan maps each key of a document to its line, and lists those set to a number other than zero. It stops
// at a syntax error, which decoding reports.
func scan(doc []byte) (lines map[string]int, numbers []string) {
	var p unstable.Parser
	p.Reset(doc)
	lines, counts := map[string]int{}, map[string]int{}
	path := func(prefix string, n *unstable.Node) string {
		for it := n.Key(); it.Next(); {
			prefix = strings.TrimPrefix(prefix+"."+string(it.Node().Data), ".")
			line := p.Shape(it.Node().Raw).Start.Line
			if it.IsLast() && n.Kind == unstable.ArrayTable {
				counts[prefix]++
			}
			orDefaultKey(lines, prefix, line)
			if count := counts[prefix]; count > 0 {
				prefix = fmt.Sprintf("%s[%d]", prefix, count-1)
				orDefaultKey(lines, prefix, line)
			}
		}
		return prefix
	}
	var value func(key string, n *unstable.Node)
	value = func(key string, n *unstable.Node) {
		if (n.Kind == unstable.Integer || n.Kind == unstable.Float) && string(n.Data) != "0" {
			numbers = append(numbers, key)
		}
		for i, it := 0, n.Children(); it.Next(); i++ {
			if child := it.Node(); child.Kind == unstable.KeyValue {
				value(path(key, child), child.Value())
			} else {
				value(fmt.Sprintf("%s[%d]", key, i), child)
			}
		}
	}
	for table := ""; p.NextExpression(); {
		if n := p.Expression(); n.Kind == unstable.KeyValue {
			value(path(table, n), n.Value())
		} else {
			table = path("", n)
		}
	}
	return lines, numbers
}

func orDefaultKey(lines map[string]int, key string, line int) {
	if lines[key] == 0 {
		lines[key] = line
	}
}

func withoutIndexes(key string) string {
	if !strings.Contains(key, "[") {
		return key
	}
	return regexp.MustCompile(`\[\d+\]`).ReplaceAllString(key, "")
}

// checkKeys is stricter than the decoder, which would take "Memory" for "memory", and 100 for 100 bytes.
func (c *checker) checkKeys(numbers []string) {
	types := keyTypes()
	for _, key := range numbers {
		if t := types[withoutIndexes(key)]; t == reflect.TypeFor[policy.Size]() || t == reflect.TypeFor[policy.Duration]() {
			c.fail(key, "has no unit: it must be %s", describe(key, t))
		}
	}
	for _, written := range slices.Sorted(maps.Keys(c.lines)) {
		key := withoutIndexes(written)
		parent := key[:max(strings.LastIndexByte(key, '.'), 0)]
		table := types[parent]
		switch {
		case types[key] != nil, strings.HasSuffix(written, "]"):
		case parent != "" && (table == nil || table.Kind() == reflect.Map):
			// Either the parent is reported, or the names under it are free.
		default:
			hint := nearest(key, slices.Sorted(maps.Keys(types)))
			c.problems = append(c.problems, problem{c.lines[written], fmt.Sprintf("unknown key %q: did you mean %q?", key, hint)})
		}
	}
}
