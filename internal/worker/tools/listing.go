package tools

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
)

// listings shows the allowlisted tools with the server's own descriptions, cut down to what the policy
// lets the agent set. Without a catalogue, the policy alone describes them.
func (r *remote) listings(catalogue []mcpclient.Tool) []listing {
	var listings []listing
	for _, name := range slices.Sorted(maps.Keys(r.tools)) {
		tool := r.tools[name]
		entry := listing{Name: name, Annotations: annotations{ReadOnly: tool.Access == policy.Read}}
		if described := mcpclient.Find(catalogue, tool.Name); described != nil {
			entry.Description = described.Description
		}
		entry.Description = cmp.Or(entry.Description, "The tool "+tool.Name+" of "+r.label+".")
		root := cmp.Or(mcpclient.SchemaOf(catalogue, tool.Name), &jsonschema.Schema{})
		schema := narrow(tool, root, root, "")
		schema.Defs, schema.Definitions = root.Defs, root.Definitions
		var err error
		if entry.InputSchema, err = json.Marshal(schema); err != nil {
			entry.InputSchema = []byte(`{"type":"object"}`)
		}
		listings = append(listings, entry)
	}
	return listings
}

// narrow builds the closed schema of the object at prefix, from the server's schema of it.
func narrow(tool *policy.MCPTool, root, theirs *jsonschema.Schema, prefix string) *jsonschema.Schema {
	theirs = cmp.Or(theirs, &jsonschema.Schema{})
	ours := &jsonschema.Schema{
		Type: "object", Description: theirs.Description, Properties: map[string]*jsonschema.Schema{},
		AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}},
	}
	hosts := tool.HostArguments()
	for _, declared := range slices.Concat(tool.Fields, hosts) {
		rest, inside := strings.CutPrefix(declared, prefix)
		name, _, _ := strings.Cut(rest, ".")
		if !inside || ours.Properties[name] != nil {
			continue
		}
		path := prefix + name
		property := cmp.Or(theirs.Properties[name], &jsonschema.Schema{Description: "See the tool's description."})
		switch {
		case slices.Contains(hosts, path):
			property = &jsonschema.Schema{Description: "The host sets this argument. Leave it out."}
		case slices.Contains(tool.Fields, path+".*"):
		case holds(path, hosts) || holds(path, tool.Fields):
			property = narrow(tool, root, mcpclient.Members(root, property), path+".")
			if !mcpclient.Accepts(mcpclient.Property(root, path), "object") {
				property = &jsonschema.Schema{Type: "array", Items: property}
			}
		}
		plain := *property
		plain.Extra = nil // extensions such as x-mcp-header concern only the host's call
		ours.Properties[name] = &plain
		supplied := slices.Contains(hosts, path) || holds(path, hosts) && len(plain.Required) == 0
		if slices.Contains(theirs.Required, name) && !supplied {
			ours.Required = append(ours.Required, name)
		}
	}
	return ours
}
