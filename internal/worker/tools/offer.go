package tools

import (
	"encoding/json"
	"slices"
	"strings"

	"triagebox/internal/worker/proxy/jsontree"
)

// offer returns a tool's schema as agents see it. llama.cpp compiles schemas to a grammar, which fails on
// a long bounded repetition and on many patterns, and then no tool is constrained. So lengths are left
// out, and a pattern moves to the description. The host checks each call against the whole schema.
func offer(schema []byte) []byte {
	root, err := new(jsontree.Tree).Parse(schema)
	if err != nil {
		return schema
	}
	for queue := []jsontree.Value{root}; len(queue) > 0; queue = queue[1:] {
		switch s := queue[0]; s.Kind() {
		case jsontree.Array:
			queue = slices.AppendSeq(queue, s.Children())
		case jsontree.Object:
			loosen(s)
			for _, key := range []string{"items", "additionalProperties", "allOf", "anyOf", "oneOf", "prefixItems"} {
				queue = append(queue, s.Get(key))
			}
			for _, key := range []string{"properties", "$defs", "definitions"} {
				queue = slices.AppendSeq(queue, s.Get(key).Children())
			}
		default:
		}
	}
	return root.Append(nil)
}

func loosen(schema jsontree.Value) {
	const short = 16
	for _, key := range []string{"minLength", "maxLength", "minItems", "maxItems"} {
		if n, ok := schema.Get(key).Int(); !ok || n > short {
			schema.Get(key).Remove()
		}
	}
	if pattern := schema.Get("pattern"); pattern.Kind() == jsontree.String {
		description, _ := json.Marshal(strings.TrimSpace(schema.Get("description").Text() + " It must match " + pattern.Text())) // any string can be
		schema.Set("description", string(description))
		pattern.Remove()
	}
}
