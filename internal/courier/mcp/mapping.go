package mcp

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// A map can take these beside the fields of the advisory, or of a piece of evidence.
const (
	wholeAdvisory = "markdown"
	wholeEvidence = "text"
)

// mapAdvisory makes the tracker's calls of an advisory: its evidence and, unless a finalising call is
// there already, the result.
func mapAdvisory(config *policy.MCPTracker, catalogue []mcpclient.Tool, d *tracker.Delivery, finalised bool) ([]tracker.Call, error) {
	if finalised && len(d.Advisory) == 0 {
		return nil, nil
	}
	source, err := mcpclient.Decode(d.Advisory)
	if err != nil {
		return nil, fmt.Errorf("the delivery holds no readable advisory: %w", err)
	}
	type write struct {
		tool   *policy.MCPTool
		source mcpclient.Object
	}
	var writes []write
	if tool := config.Serving(policy.AddEvidence); tool != nil {
		items, _ := source["evidence"].([]any)
		for _, item := range items {
			if evidence, ok := item.(mcpclient.Object); ok {
				evidence = maps.Clone(evidence)
				evidence[wholeEvidence] = render([]any{evidence["summary"], evidence["locations"], evidence["output"]})
				writes = append(writes, write{tool, evidence})
			}
		}
	}
	if submit, final := config.Serving(policy.SubmitAdvisory), config.Finalising(); !finalised {
		source[wholeAdvisory] = d.Markdown
		if writes = append(writes, write{submit, source}); final != submit {
			writes = append(writes, write{final, source})
		}
	}
	calls := make([]tracker.Call, len(writes))
	for i, w := range writes {
		arguments, err := mapArguments(mcpclient.SchemaOf(catalogue, w.tool.Name), w.tool.Map, w.source)
		if err != nil {
			return nil, fmt.Errorf("the map of the tracker's tool %s: %w", w.tool.Name, err)
		}
		calls[i].Tool = w.tool.Name
		if calls[i].Arguments, err = mcpclient.Encode(arguments); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// mapper fills one call's arguments, in the shapes that the tracker's schema asks for.
type mapper struct {
	schema    *jsonschema.Schema
	arguments mcpclient.Object
	gaps      []gap
}

// gap is an argument for which the advisory has no value. It lies at path in object, which lies at prefix.
type gap struct {
	object       mcpclient.Object
	prefix, path string
}

// mapArguments leaves out what the advisory lacks, unless the tracker requires it. That is settled last,
// since the members of an optional object are required only once another entry has made the object.
func mapArguments(schema *jsonschema.Schema, entries []policy.Mapping, source mcpclient.Object) (mcpclient.Object, error) {
	m := &mapper{schema: schema, arguments: mcpclient.Object{}}
	for _, entry := range entries {
		if err := m.copy(entry, source); err != nil {
			return nil, err
		}
	}
	for _, g := range m.gaps {
		if _, filled := mcpclient.Get(g.object, g.path); !filled && g.required(schema) {
			if err := mcpclient.Set(g.object, g.path, fit(nil, schema, mcpclient.Property(schema, g.prefix+g.path))); err != nil {
				return nil, err
			}
		}
	}
	return m.arguments, nil
}

func (g gap) required(schema *jsonschema.Schema) bool {
	required, i := isRequired(schema, g.prefix+g.path), strings.LastIndex(g.path, ".")
	if !required || i < 0 {
		return required
	}
	g.path = g.path[:i]
	_, made := mcpclient.Get(g.object, g.path)
	return made || g.required(schema)
}

func (m *mapper) copy(entry policy.Mapping, source mcpclient.Object) error {
	to, toMember := splitAtList(entry.To, func(path string) bool { return isList(mcpclient.Property(m.schema, path)) })
	if toMember == "" {
		value, _ := mcpclient.Get(source, entry.From)
		return m.put(m.arguments, entry.To, entry, value)
	}
	// From a list of ours to a list of theirs, member by member: locations.path to affected.file.
	from, fromMember := splitAtList(entry.From, func(path string) bool {
		value, _ := mcpclient.Get(source, path)
		_, list := value.([]any)
		return list
	})
	value, _ := mcpclient.Get(source, from)
	existing, _ := mcpclient.Get(m.arguments, to)
	rows, _ := existing.([]any)
	for i, item := range clipList(asList(value), mcpclient.Property(m.schema, to)) {
		if i == len(rows) {
			rows = append(rows, mcpclient.Object{})
		}
		if fromMember != "" {
			item, _ = mcpclient.Get(item, fromMember)
		}
		row, ok := rows[i].(mcpclient.Object)
		if !ok {
			return fmt.Errorf("%s has two sources", to)
		}
		if err := m.put(row, toMember, entry, item); err != nil {
			return err
		}
	}
	if len(rows) == 0 {
		m.gaps = append(m.gaps, gap{m.arguments, "", to})
		return nil
	}
	return mcpclient.Set(m.arguments, to, rows)
}

func (m *mapper) put(object mcpclient.Object, path string, entry policy.Mapping, value any) error {
	if list, isList := value.([]any); value == nil || isList && len(list) == 0 {
		m.gaps = append(m.gaps, gap{object, strings.TrimSuffix(entry.To, path), path})
		return nil
	}
	if entry.Values != nil {
		translated, known := entry.Values[render(value)]
		if !known {
			return fmt.Errorf("%s is %.40q, which its values don't translate: add it to them", entry.From, render(value))
		}
		value = translated
	}
	return mcpclient.Set(object, path, fit(value, m.schema, mcpclient.Property(m.schema, entry.To)))
}

// fit gives a value the type and the length that its argument takes, as far as that loses no meaning.
func fit(value any, root, schema *jsonschema.Schema) any {
	if !isList(schema) {
		return fitItem(value, schema)
	}
	items := []any{}
	for _, item := range clipList(asList(value), schema) {
		items = append(items, fitItem(item, mcpclient.Members(root, schema)))
	}
	return items
}

func fitItem(value any, schema *jsonschema.Schema) any {
	switch kind := mcpclient.KindOf(value); {
	case schema == nil:
	case kind == "string" || !mcpclient.Accepts(schema, kind) && mcpclient.Accepts(schema, "string"):
		text := []rune(render(value))
		if limit := schema.MaxLength; limit != nil && *limit > 0 && len(text) > *limit {
			text = append(text[:*limit-1], '…')
		}
		return string(text)
	case value == nil && !mcpclient.Accepts(schema, kind) && mcpclient.Accepts(schema, "boolean"):
		return false
	}
	return value
}

// render writes a JSON value for a person to read.
func render(value any) string {
	var lines []string
	switch v := value.(type) {
	case nil:
	case []any:
		for _, item := range v {
			lines = append(lines, render(item))
		}
	case mcpclient.Object:
		if v["path"] != nil && v["line"] != nil { // a location
			return strings.TrimSpace(fmt.Sprintf("%v:%v %s", v["path"], v["line"], render(v["note"])))
		}
		for _, name := range slices.Sorted(maps.Keys(v)) {
			lines = append(lines, name+": "+render(v[name]))
		}
	default:
		return fmt.Sprint(v)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// splitAtList cuts a path after the first list on its way. member is empty if there is none.
func splitAtList(path string, isList func(path string) bool) (list, member string) {
	for i, c := range path {
		if c == '.' && isList(path[:i]) {
			return path[:i], path[i+1:]
		}
	}
	return path, ""
}

func asList(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

func clipList(items []any, schema *jsonschema.Schema) []any {
	return items[:max(0, min(len(items), *cmp.Or(schema.MaxItems, new(len(items)))))]
}

func isList(schema *jsonschema.Schema) bool {
	return mcpclient.Accepts(schema, "array") && !mcpclient.Accepts(schema, "string")
}

func isRequired(root *jsonschema.Schema, path string) bool {
	parent, name := root, path
	if i := strings.LastIndex(path, "."); i >= 0 {
		parent, name = mcpclient.Members(root, mcpclient.Property(root, path[:i])), path[i+1:]
	}
	return parent != nil && slices.Contains(parent.Required, name)
}
