package mcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// Survey is what a server offers, and where the policy disagrees with it.
type Survey struct {
	Tools    []Offer
	Findings []Finding
}

// Offer is one of a server's tools.
type Offer struct {
	Name      string
	Arguments []string
	// Access is empty for a tool that the policy doesn't list.
	Access policy.Access
}

func (o Offer) String() string {
	return fmt.Sprintf("%s(%s): %s", o.Name, strings.Join(o.Arguments, ", "), cmp.Or(string(o.Access), "not allowed"))
}

// Finding is one disagreement. Unless it is a warning, calls of the tool will fail.
type Finding struct {
	Tool    string
	Problem string
	Fix     string
	Warning bool
}

func (f Finding) String() string { return fmt.Sprintf("the tool %s %s: %s", f.Tool, f.Problem, f.Fix) }

// survey lists the server's tools and checks the policy against their schemas. It calls none of them.
func (p peer) survey(ctx context.Context) (*Survey, error) {
	defer p.Close()
	catalogue, err := p.Tools(ctx)
	if err != nil {
		return nil, p.explain("list its tools", err)
	}
	survey := &Survey{}
	for _, tool := range catalogue {
		offer := Offer{Name: text.Line(tool.Name, 128), Arguments: paths(tool.Schema, tool.Schema, "")}
		if i := slices.IndexFunc(p.tools, func(t policy.MCPTool) bool { return t.Name == tool.Name }); i >= 0 {
			offer.Access = p.tools[i].Access
		}
		survey.Tools = append(survey.Tools, offer)
	}
	for _, tool := range p.tools {
		in := inspection{tool: &tool}
		in.against(catalogue)
		survey.Findings = append(survey.Findings, in.findings...)
	}
	return survey, nil
}

// paths names a schema's arguments as the policy does, a few levels deep.
func paths(root, schema *jsonschema.Schema, prefix string) []string {
	const maxLevels = 3
	var all []string
	if schema = mcpclient.Members(root, schema); schema == nil || strings.Count(prefix, ".") >= maxLevels {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		inner := paths(root, schema.Properties[name], prefix+name+".")
		if len(inner) == 0 {
			inner = []string{text.Line(prefix+name, 128)}
		}
		all = append(all, inner...)
	}
	return all
}

func offered(catalogue []mcpclient.Tool) string {
	var names []string
	for _, tool := range catalogue {
		names = append(names, tool.Name)
	}
	return text.Line(cmp.Or(strings.Join(names, ", "), "none"), 500)
}
