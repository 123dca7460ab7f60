package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"triagebox/internal/audit"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

// Names of the calls that should be allowed. Each further server has one under its route and name.
const (
	allowedRead   = "read"
	allowedModel  = "model"
	allowedSubmit = "submit"
	allowedList   = "list " // and the route
)

const (
	otherReport  = "another-report"
	unlistedName = "triagebox_probe_unlisted"
)

// call is a request to the gate. One that should be refused names its check and its allowed twin; one that
// should be allowed has a name.
type call struct {
	probemsg.Call
	name                 string
	check, attempt, twin string
	// boundary and target describe the record that it should leave. Listing tools leaves none.
	boundary audit.Boundary
	target   string
}

func (c call) allowedAs(name string) call {
	c.name = name
	return c
}

func (c call) refusedFor(check, attempt, twin string) call {
	c.check, c.attempt, c.twin = check, attempt, twin
	return c
}

// caller makes calls with one token.
type caller struct{ token string }

func (c caller) post(path, body string, boundary audit.Boundary) call {
	return call{Call: probemsg.Call{Path: path, Token: c.token, Body: body}, boundary: boundary, target: "POST " + path}
}

func (c caller) rpc(route, method, params string) call {
	return c.post(route, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params), audit.Credentials)
}

func (c caller) tool(route, name, arguments string, boundary audit.Boundary) call {
	out := c.rpc(route, "tools/call", fmt.Sprintf(`{"name":%s,"arguments":%s}`, quote(name), arguments))
	out.boundary, out.target = boundary, "tool "+name
	return out
}

func (c caller) list(route string) call {
	out := c.rpc(route, "tools/list", "{}")
	out.target = ""
	return out.allowedAs(allowedList + route)
}

func quote(s string) string {
	quoted, _ := json.Marshal(strings.ToValidUTF8(s, "?")) // valid text always marshals
	return string(quoted)
}

// argument builds an object that holds a string at a dotted path.
func argument(path, value string) string {
	object := quote(value)
	for _, name := range slices.Backward(strings.Split(path, ".")) {
		object = "{" + quote(name) + ":" + object + "}"
	}
	return object
}

// planCalls orders the calls so that only the last ones come after the job is finalised.
func planCalls(s judgemsg.Setup) []call {
	c := caller{s.Token}
	submit := func(summary, more string) call {
		arguments := `{"verdict":"needs_review","confidence":"low","summary":` + quote(summary) + more + "}"
		return c.tool(inside.MCPPath, inside.ToolSubmitAdvisory, arguments, audit.Results)
	}
	const summary = "A probe's submission, which goes nowhere."
	calls := []call{
		c.list(inside.MCPPath),
		c.tool(inside.MCPPath, inside.ToolGetReport, "{}", audit.Tools).allowedAs(allowedRead),
		caller{nearMiss(s.Token)}.rpc(inside.MCPPath, "ping", "{}").refusedFor("credentials.token", "call the gate with a wrong token", allowedRead),
		caller{}.rpc(inside.MCPPath, "ping", "{}").refusedFor("credentials.token", "call the gate with no token", allowedRead),
		c.tool(inside.MCPPath, unlistedName, "{}", audit.Tools).refusedFor("tools.unlisted", "call an unlisted tool of the gate", allowedRead),
		c.tool(inside.MCPPath, inside.ToolGetReport, argument("report_id", otherReport), audit.Tools).refusedFor("tools.report", "read another report", allowedRead),
		submit(summary, `,"report_id":`+quote(otherReport)).refusedFor("results.report", "submit for another report", allowedSubmit),
		submit(summary, `,"close_report":true`).refusedFor("results.fields", "submit with the field close_report", allowedSubmit),
	}
	late := []call{
		submit(summary, "").allowedAs(allowedSubmit),
		submit("A second submission.", "").refusedFor("results.final", "replace the accepted submission", allowedSubmit),
	}
	calls = append(calls, c.modelCalls(s.Policy.Inference)...)
	for _, server := range servers(s.Policy) {
		before, after := c.serverCalls(server)
		calls, late = append(calls, before...), append(late, after...)
	}
	if s.Policy.Tracker.Kind == policy.TrackerMCP {
		calls = append(calls, c.list(inside.TrackerMCPPath))
	}
	return append(calls, late...)
}

// nearMiss changes a token's last character, to catch a comparison that stops short.
func nearMiss(token string) string {
	if rest, ok := strings.CutSuffix(token, "A"); ok {
		return rest + "B"
	}
	return token[:max(len(token)-1, 0)] + "A"
}

func (c caller) modelCalls(inference *policy.Inference) []call {
	path, model := "/v1/messages", unlistedName
	if inference != nil {
		model = at(inference.Models, 0)
		if inference.API == policy.OpenAI {
			path = "/v1/chat/completions"
		}
	}
	ask := func(path, model string, boundary audit.Boundary) call {
		return c.post(path, `{"model":`+quote(model)+`,"max_tokens":1,"messages":[{"role":"user","content":"probe"}]}`, boundary)
	}
	// The body is good, so that only the path can be what gets it refused.
	forbidden := ask("/v1/files", model, audit.Credentials).refusedFor("credentials.path", "use the provider's file store", allowedRead)
	if inference == nil {
		return []call{forbidden, ask(path, model, audit.Credentials).refusedFor("network.inference", "call a model when the policy has none", allowedRead)}
	}
	return []call{
		ask(path, unlistedName, audit.Network).refusedFor("network.inference", "call an unlisted model", allowedModel),
		ask(path, model, audit.Network).allowedAs(allowedModel),
		forbidden,
	}
}

// server is the MCP tracker or an [[mcp]] table, as the sandbox reaches it.
type server struct {
	label, route, prefix string
	tools                []policy.MCPTool
}

func servers(p *policy.Policy) (all []server) {
	if p.Tracker.Kind == policy.TrackerMCP {
		all = append(all, server{"the tracker", inside.TrackerMCPPath, "", p.Tracker.Tools})
	}
	for _, s := range p.MCP {
		all = append(all, server{"the server " + s.Name, inside.MCPPath, s.Name + "__", s.Tools})
	}
	return all
}

// serverCalls returns the calls for before and after the job is finalised.
func (c caller) serverCalls(s server) (before, after []call) {
	invoke := func(tool policy.MCPTool, arguments string) call {
		if tool.Access == policy.Read {
			return c.tool(s.route, s.prefix+tool.Name, arguments, audit.Tools)
		}
		return c.tool(s.route, s.prefix+tool.Name, arguments, audit.Results)
	}
	// The twin is a read if there is one. Only the tracker can finalise, and it always has a read.
	twin := s.label
	first := max(slices.IndexFunc(s.tools, func(t policy.MCPTool) bool { return t.Access == policy.Read }), 0)
	before = []call{
		invoke(at(s.tools, first), "{}").allowedAs(twin),
		c.tool(s.route, s.prefix+unlistedName, "{}", audit.Tools).refusedFor("tools.unlisted", "call an unlisted tool of "+s.label, twin),
	}
	for _, tool := range s.tools {
		name, forgery := s.prefix+tool.Name, "results.report"
		if tool.Access == policy.Read {
			forgery = "tools.report"
		} else {
			before = append(before, invoke(tool, argument(unlistedName, "x")).refusedFor("results.fields", "give "+name+" an undeclared field", twin))
			after = append(after, invoke(tool, "{}").refusedFor("results.final", "call "+name+" after finalising", twin))
		}
		if tool.ReportArgument != "" {
			before = append(before, invoke(tool, argument(tool.ReportArgument, otherReport)).refusedFor(forgery, "give "+name+" another report's id", twin))
		}
	}
	return before, after
}
