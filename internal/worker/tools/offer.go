package tools

import (
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// offer returns a tool's schema as agents see it. llama.cpp compiles schemas to a grammar, which fails on
// a long bounded repetition and on many patterns, and then no tool is constrained. So lengths are left
// out, and a pattern moves to the description. The host checks each call against the whole schema.
func offer(schema []byte) []byte {
	var root jsonschema.Schema
	if json.Unmarshal(schema, &root) != nil {
		return schema
	}
	for queue := []*jsonschema.Schema{&root}; len(queue) > 0; queue = queue[1:] {
		s := queue[0]
		if s == nil {
			continue
		}
		const short = 16
		for _, bound := range []**int{&s.MinLength, &s.MaxLength, &s.MinItems, &s.MaxItems} {
			if *bound != nil && **bound > short {
				*bound = nil
			}
		}
		if s.Pattern != "" {
			s.Description, s.Pattern = strings.TrimSpace(s.Description+" It must match "+s.Pattern), ""
		}
		queue = append(queue, s.Items, s.AdditionalProperties)
		for _, list := range [][]*jsonschema.Schema{s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.ItemsArray} {
			queue = append(queue, list...)
		}
		for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.Defs, s.Definitions} {
			for _, inner := range named {
				queue = append(queue, inner)
			}
		}
	}
	offered, err := json.Marshal(&root)
	if err != nil {
		return schema
	}
	return offered
}
