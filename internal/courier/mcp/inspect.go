package mcp

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"triagebox/internal/advisory"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/templates"
)

// inspection gathers the findings about one tool.
type inspection struct {
	tool     *policy.MCPTool
	findings []Finding
}

func (in *inspection) fail(fix, format string, args ...any) {
	in.findings = append(in.findings, Finding{
		Tool: in.tool.Name, Problem: text.Line(fmt.Sprintf(format, args...), 400), Fix: text.Line(fix, 1000),
	})
}

func (in *inspection) warn(fix, format string, args ...any) {
	in.fail(fix, format, args...)
	in.findings[len(in.findings)-1].Warning = true
}

func (in *inspection) against(catalogue []mcpclient.Tool) {
	theirs := mcpclient.Find(catalogue, in.tool.Name)
	if theirs == nil {
		in.fail("correct its name; the server offers "+offered(catalogue), "is not on the server")
		return
	}
	switch {
	case !theirs.Writes || in.tool.Access != policy.Read:
	case theirs.Unmarked: // many servers annotate nothing
		in.warn(`make sure that it changes nothing and have the server give it readOnlyHint, or set access = "write"`,
			"is marked as a read, but has no annotations, which in MCP means that it may be destructive")
	default:
		in.fail(`set access = "write", so that its calls are held`, "is marked as a read, but the server calls it destructive")
	}
	if theirs.Schema == nil {
		in.warn("compare the policy with the server's documentation", "has a schema that triagebox can't read")
		return
	}
	var fields, mapped []string
	for _, field := range in.tool.Fields {
		fields = append(fields, strings.TrimSuffix(field, ".*"))
	}
	if in.tool.Access == policy.Write {
		for _, m := range in.tool.Map {
			mapped = append(mapped, m.To)
			in.checkMapping(theirs.Schema, m)
		}
	}
	hosts := in.tool.HostArguments()
	in.checkNames(theirs.Schema, slices.Compact(slices.Sorted(slices.Values(slices.Concat(hosts, fields, mapped)))))
	pins := in.tool.Pins()
	for _, path := range slices.Sorted(maps.Keys(pins)) {
		if err := mcpclient.Validate(theirs.Schema, mcpclient.Property(theirs.Schema, path), pins[path]); err != nil {
			in.fail("correct it in pinned", "would refuse the pinned value of %s (%v)", path, err)
		}
	}
	if in.tool.Serves != "" || in.tool.Finalises {
		in.checkRequired(theirs.Schema, theirs.Schema, "", slices.Concat(hosts, mapped), "map, pinned or report_argument")
	}
	if in.tool.Serves == "" || len(fields) > 0 {
		in.checkRequired(theirs.Schema, theirs.Schema, "", slices.Concat(hosts, fields), "fields, pinned or report_argument")
	}
}

func (in *inspection) checkNames(root *jsonschema.Schema, named []string) {
	for _, path := range named {
		name := strings.ToLower(path[strings.LastIndex(path, ".")+1:])
		switch {
		case mcpclient.Property(root, path) == nil && !isFreeForm(root, path):
			in.fail("use one of "+strings.Join(paths(root, root, ""), ", "), "has no argument %s", path)
		case slices.Contains(in.tool.HostArguments(), path):
		case slices.Contains(in.tool.Fields, path) && len(paths(root, mcpclient.Property(root, path), "")) > 0:
			members := paths(root, mcpclient.Property(root, path), path+".")
			in.fail("in fields, name its members instead: "+strings.Join(members, ", "), "takes an object in %s", path)
		case name == "report_id" || name == "reportid":
			in.warn(fmt.Sprintf("set report_argument = %q instead", path), "lets the job choose %s", path)
		case in.tool.Access == policy.Write && slices.Contains([]string{"status", "state", "severity", "labels", "assignee"}, name):
			in.warn("remove it unless the tracker takes it as a suggestion", "lets the job set %s, which may change the report itself", path)
		}
	}
}

// isFreeForm reports whether the path leads into an object whose members the server doesn't name.
func isFreeForm(root *jsonschema.Schema, path string) bool {
	i := strings.LastIndex(path, ".")
	if i < 0 {
		return false
	}
	parent := mcpclient.Members(root, mcpclient.Property(root, path[:i]))
	return parent != nil && len(parent.Properties) == 0 && mcpclient.Accepts(parent, "object")
}

func (in *inspection) checkRequired(root, schema *jsonschema.Schema, prefix string, given []string, keys string) {
	if schema == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		path := prefix + name
		switch {
		case slices.Contains(given, path):
		case slices.ContainsFunc(given, func(g string) bool { return strings.HasPrefix(g, path+".") }):
			in.checkRequired(root, mcpclient.Members(root, schema.Properties[name]), path+".", given, keys)
		case slices.Contains(schema.Required, name):
			in.fail("add it to "+keys, "requires the argument %s", path)
		}
	}
}

func (in *inspection) checkMapping(root *jsonschema.Schema, m policy.Mapping) {
	sources := sourceSchema(in.tool)
	ours, theirs := mcpclient.Property(sources, m.From), mcpclient.Property(root, m.To)
	if ours == nil || theirs == nil {
		return
	}
	always := m.From == wholeAdvisory || m.From == wholeEvidence || gap{path: m.From}.required(sources)
	if !always && (gap{path: m.To}).required(root) && mcpclient.Validate(root, theirs, fit(nil, root, theirs)) != nil {
		in.warn("ask for it in the agent's prompt, or pin the argument: delivery fails without it",
			"requires a value in %s, and a result may have no %s", m.To, m.From)
	}
	values := slices.Clone(ours.Enum)
	if m.Values != nil {
		values = nil
		for _, key := range slices.Sorted(maps.Keys(m.Values)) {
			values = append(values, m.Values[key])
		}
	}
	for _, value := range values {
		if err := mcpclient.Validate(root, theirs, fit(value, root, theirs)); err != nil {
			in.fail("translate "+m.From+" with the entry's values", "would refuse %v as %s (%v)", value, m.To, err)
			return
		}
	}
	ours, theirs = mcpclient.Members(sources, ours), mcpclient.Members(root, theirs)
	switch {
	case len(values) > 0 || theirs == nil:
	case len(theirs.Enum) > 0:
		in.fail("map a field with fixed values, such as verdict, or pin the argument", "takes only fixed values in %s, and %s has none", m.To, m.From)
	case !mcpclient.Accepts(theirs, "string") && !mcpclient.Accepts(theirs, ours.Type):
		in.fail("map another field, or translate with the entry's values", "takes no %s in %s, and %s is one", ours.Type, m.To, m.From)
	case ours.Type == "object" && len(theirs.Properties) > 0:
		in.warn(fmt.Sprintf("map member by member, as in %s.NAME to %s.NAME", m.From, m.To), "names the members of %s in its own way", m.To)
	}
}

// CheckMaps is the part of the survey that needs no token: whether the maps read fields that we have.
func CheckMaps(p *policy.Policy) []Finding {
	var findings []Finding
	for _, tool := range p.Tracker.Tools {
		if tool.Access != policy.Write || len(tool.Map) == 0 {
			continue
		}
		in, sources := inspection{tool: &tool}, sourceSchema(&tool)
		for _, m := range tool.Map {
			ours := mcpclient.Property(sources, m.From)
			if ours == nil {
				in.fail("in tracker.tools, use one of "+strings.Join(slices.Sorted(maps.Keys(sources.Properties)), ", "),
					"maps from %s, which triagebox doesn't have", m.From)
				continue
			}
			for _, value := range ours.Enum {
				if _, known := m.Values[render(value)]; m.Values != nil && !known {
					in.fail("add it to the entry's values in tracker.tools", "doesn't translate the %s %v", m.From, value)
				}
			}
		}
		findings = append(findings, in.findings...)
	}
	return findings
}

// sourceSchema describes what the map of a write can read.
func sourceSchema(tool *policy.MCPTool) *jsonschema.Schema {
	published, whole := templates.Must("advisory.schema.json"), wholeAdvisory
	if tool.Serves == policy.AddEvidence {
		published, whole = advisory.EvidenceSchema(), wholeEvidence
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(published, &schema); err != nil {
		panic(err) // it is embedded
	}
	schema.Properties[whole] = &jsonschema.Schema{Type: "string"}
	return &schema
}
