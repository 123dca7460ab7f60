package policyfile

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

// placeholder marks what a template leaves for the admin.
const placeholder = "FILL_IN"

func completeMCPTracker(t *policy.MCPTracker, c *checker) {
	if left := unfilled(t); len(left) > 0 {
		c.fail("tracker", "still has the template's placeholders: %s. Replace each with the name that your tracker uses; "+
			"docs/kit.md says how to find them", strings.Join(left, ", "))
		return
	}
	c.url("tracker.url", &t.URL)
	c.connection("tracker", &t.Connection)
	orDefault(&t.AuthHeader, "Authorization")
	c.header("tracker.auth_header", t.AuthHeader)
	checkVariables(t, c)
	checkTools(c, "tracker.tools", t.Tools)
	checkRoles(t, c)
}

func unfilled(t *policy.MCPTracker) []string {
	var left []string
	for _, word := range strings.FieldsFunc(fmt.Sprint(*t), func(r rune) bool { return !isNameRune(r) }) {
		if strings.HasPrefix(word, placeholder) && !slices.Contains(left, word) {
			left = append(left, word)
		}
	}
	return left
}

func checkVariables(t *policy.MCPTracker, c *checker) {
	orDefault(&t.IDVariable, inside.EnvReportID)
	var seen []string
	for _, v := range []struct{ key, name, holds string }{
		{"tracker.id_variable", t.IDVariable, "the report's id"},
		{"tracker.url_variable", t.URLVariable, "the tracker's MCP URL"},
		{"tracker.token_variable", t.TokenVariable, "the tracker's token"},
	} {
		switch {
		case v.name == "":
			c.required(v.key, v.name, "the name of the job variable that holds "+v.holds)
		case !isName(v.name) || strings.Contains(v.name, "-"):
			c.fail(v.key, "%q is not a variable's name: write the name alone, without $", v.name)
		case strings.HasPrefix(v.name, "CI_") || slices.Contains(seen, v.name):
			c.fail(v.key, "%s has another use: name the variable in which the tracker sends %s", v.name, v.holds)
		}
		seen = append(seen, v.name)
	}
}

func checkRoles(t *policy.MCPTracker, c *checker) {
	if submit := t.Serving(policy.SubmitAdvisory); submit != nil && t.Finalising() == nil {
		submit.Finalises = true
	}
	for i := range t.Tools {
		tool, key := &t.Tools[i], fmt.Sprintf("tracker.tools[%d]", i)
		if tool.Serves != "" {
			c.oneOf(key+".serves", string(tool.Serves), string(policy.GetReport), string(policy.AddEvidence), string(policy.SubmitAdvisory))
		}
		switch {
		case tool.Serves != "" && t.Serving(tool.Serves) != tool:
			c.fail(key+".serves", "%s already serves %s: only one tool can", t.Serving(tool.Serves).Name, tool.Serves)
		case tool.Finalises && t.Finalising() != tool:
			c.fail(key+".finalises", "%s already finalises: only one tool can", t.Finalising().Name)
		case tool.Serves == policy.GetReport && tool.Access != policy.Read:
			c.fail(key+".access", `must be "read" for the tool that serves get_report`)
		case (tool.Finalises || tool.Serves != "" && tool.Serves != policy.GetReport) && tool.Access != policy.Write:
			c.fail(key+".access", `must be "write" for a tool that takes evidence or the advisory, or finalises`)
		case tool.Finalises && tool.Serves == policy.AddEvidence:
			c.fail(key+".finalises", "can't be set on the tool that takes evidence, which is called many times")
		case len(tool.Map) > 0 && tool.Serves == "" && !tool.Finalises:
			c.fail(key+".map", "has no effect: say which of our tools this one serves, or remove the map")
		case len(tool.Map) == 0 && tool.Serves != "" && tool.Serves != policy.GetReport:
			c.fail(key+".map", `is empty, so the tracker would get nothing: add entries such as { from = "summary", to = "ARGUMENT" }`)
		}
		checkMap(tool, c, key+".map")
	}
	for _, role := range []policy.Role{policy.GetReport, policy.SubmitAdvisory} {
		if t.Serving(role) == nil {
			c.fail("tracker.tools", "has no tool with serves = %q: add it to the [[tracker.tools]] table of the tool that does that job", role)
		}
	}
}

func checkMap(t *policy.MCPTool, c *checker, key string) {
	taken := t.HostArguments()
	for _, m := range t.Map {
		switch {
		case !isPath(m.From) || !isPath(m.To):
			c.fail(key, `needs a path in both from and to, as in { from = "summary", to = "result.summary" }`)
		case !exact(m.Values):
			c.fail(key, "has a number in the values of %s that JSON can't carry exactly: write it as a string", m.To)
		case t.Serves == policy.GetReport:
			c.oneOf(key, m.To, "id", "title", "body", "url")
		case overlap(m.To, taken) != "":
			c.fail(key, "sets %s, which clashes with %s: an argument can have only one source", m.To, overlap(m.To, taken))
		}
		taken = append(taken, m.To)
	}
}

func completeMCPServer(s *policy.MCPServer, c *checker, key string) {
	first := slices.IndexFunc(c.policy.MCP, func(other policy.MCPServer) bool { return other.Name == s.Name })
	switch {
	case !isName(s.Name) || strings.Contains(s.Name+"_", "__"):
		c.fail(key+".name", `must be a short name such as "code-search": letters, digits, - and single _ inside`)
	case first >= 0 && &c.policy.MCP[first] != s:
		c.fail(key+".name", "%q is used twice: give each server its own name", s.Name)
	}
	c.url(key+".url", &s.URL)
	c.file(key+".token_file", &s.TokenFile)
	c.connection(key, &s.Connection)
	orDefault(&s.AuthHeader, "Authorization")
	c.header(key+".auth_header", s.AuthHeader)
	checkTools(c, key+".tools", s.Tools)
	for i, tool := range s.Tools {
		if tool.Serves != "" || tool.Finalises || len(tool.Map) > 0 {
			c.fail(fmt.Sprintf("%s.tools[%d]", key, i), "has serves, finalises or map, which only the tracker's tools can have")
		}
	}
}

func checkTools(c *checker, key string, tools []policy.MCPTool) {
	if len(tools) == 0 {
		c.fail(key, `is empty, which allows no tool: list them, each with a name and access = "read" or "write"`)
	}
	for i := range tools {
		tool, key := &tools[i], fmt.Sprintf("%s[%d]", key, i)
		if !isName(strings.NewReplacer(".", "_", "/", "_").Replace(tool.Name)) {
			c.fail(key+".name", "is %q: set it to one tool's exact name, in ASCII letters, digits and _-./; there are no wildcards", tool.Name)
		}
		if slices.ContainsFunc(tools[:i], func(other policy.MCPTool) bool { return other.Name == tool.Name }) {
			c.fail(key+".name", "%q is listed twice", tool.Name)
		}
		c.oneOf(key+".access", string(tool.Access), string(policy.Read), string(policy.Write))
		if tool.Access == policy.Read && tool.IdempotencyArgument+tool.DuplicateError != "" {
			c.fail(key, "has idempotency_argument or duplicate_error, which only a write can have")
		}
		checkArguments(tool, c, key)
	}
}

// checkArguments makes sure that nothing the agent may set can stand in for what the host sets.
func checkArguments(t *policy.MCPTool, c *checker, key string) {
	if !exact(t.Pinned) {
		c.fail(key+".pinned", "has a number that JSON can't carry exactly: write it as a string")
	}
	hosts := t.HostArguments()
	for i, path := range hosts {
		if !isPath(path) {
			c.fail(key, `pins %q, which is not an argument's name or a path such as "filter.repository"`, path)
		} else if other := overlap(path, hosts[:i]); other != "" {
			c.fail(key, "pins both %s and %s: an argument can have only one source", other, path)
		}
	}
	for _, field := range t.Fields {
		path := strings.TrimSuffix(field, ".*")
		if !isPath(path) {
			c.fail(key+".fields", `has %q: name each argument, as in "query", "result.summary" or "extra.*"`, field)
		} else if pin := overlap(path, hosts); pin != "" {
			c.fail(key+".fields", "has %s, but the host sets %s: remove it from fields", field, pin)
		}
	}
}

// overlap returns the first of others that is path, holds it or is inside it. It ignores case, as some
// servers do.
func overlap(path string, others []string) string {
	for _, other := range others {
		a, b := strings.ToLower(path)+".", strings.ToLower(other)+"."
		if strings.HasPrefix(a, b) || strings.HasPrefix(b, a) {
			return other
		}
	}
	return ""
}

// exact reports whether every number in a TOML value survives a JSON reader that uses floats.
func exact(value any) bool {
	switch v := value.(type) {
	case int64:
		return v > -1<<53 && v < 1<<53
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case []any:
		return !slices.ContainsFunc(v, func(item any) bool { return !exact(item) })
	case map[string]any:
		return exact(slices.Collect(maps.Values(v)))
	}
	return true
}

func isPath(path string) bool {
	return !slices.ContainsFunc(strings.Split(path, "."), func(name string) bool { return !isName(name) })
}

func isName(name string) bool {
	return name != "" && len(name) <= 128 && !strings.ContainsFunc(name, func(r rune) bool { return !isNameRune(r) })
}

func isNameRune(r rune) bool {
	return r == '_' || r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
