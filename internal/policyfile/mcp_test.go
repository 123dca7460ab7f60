package policyfile_test

import (
	"strings"
	"testing"

	"triagebox/internal/policyfile"
)

const mcpPolicy = `version = 1
[tracker]
kind = "mcp"
url = "https://tracker.example.com/mcp/"
url_variable = "MCP_URL"
token_variable = "MCP_TOKEN"

[[tracker.tools]]
name = "read"
access = "read"
serves = "get_report"

[[tracker.tools]]
name = "submit"
access = "write"
serves = "submit_advisory"
report_argument = "id"
map = [{ from = "summary", to = "result.text" }]

[[mcp]]
name = "search"
url = "https://search.example.com"
tools = [{ name = "code.find", access = "read", fields = ["query"], pinned = { scope.repository = "a/b" } }]
`

func TestMCPDefaults(t *testing.T) {
	p, err := policyfile.Parse([]byte(mcpPolicy), "/policy.toml")
	if err != nil {
		t.Fatal(err)
	}
	if tr := p.Tracker; tr.Finalising().Name != "submit" || tr.IDVariable != "TRIAGE_REPORT_ID" || tr.AuthHeader != "Authorization" {
		t.Errorf("tracker = %+v", tr)
	}
	if pins := p.MCP[0].Tools[0].Pins(); pins["scope.repository"] != "a/b" {
		t.Errorf("pins = %v", pins)
	}
}

func TestMCPMistakes(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`url_variable = "MCP_URL"`, ``, "tracker.url_variable is missing"},
		{`"MCP_TOKEN"`, `"$MCP_TOKEN"`, ":6: tracker.token_variable \"$MCP_TOKEN\" is not a variable's name"},
		{`"MCP_TOKEN"`, `"CI_JOB_TOKEN"`, "another use"},
		{`"MCP_TOKEN"`, `"MCP_URL"`, "another use"},
		{`serves = "get_report"`, ``, `no tool with serves = "get_report"`},
		{`serves = "get_report"`, `serves = "submit_advisory"`, "only one tool can"},
		{`access = "write"`, `access = "read"`, `:15: tracker.tools[1].access must be "write"`},
		{`access = "read"`, ``, "tracker.tools[0].access is missing"},
		{`name = "submit"`, `name = "read"`, "listed twice"},
		{`map = [`, `# `, "would get nothing"},
		{`to = "result.text"`, `to = "ID"`, "clashes with id"},
		{`to = "result.text"`, `to = "result."`, "needs a path"},
		{`"code.find"`, `"*"`, "no wildcards"},
		{`["query"]`, `["*"]`, "name each argument"},
		{`["query"]`, `["scope.*"]`, "the host sets scope.repository"},
		{`["query"]`, `["Scope.Repository"]`, "the host sets scope.repository"},
		{`"a/b"`, `9007199254740993`, "write it as a string"},
		{`"a/b"`, `[nan]`, "write it as a string"},
		{`fields = ["query"]`, `finalises = true`, "only the tracker's tools"},
		{`fields = ["query"]`, `report_argument = "scope"`, "only one source"},
		{`tools = [{`, `# `, "allows no tool"},
		{`name = "search"`, `name = "a__b"`, "must be a short name"},
		{`[[mcp]]`, "[[mcp]]\nname = \"search\"\n[[mcp]]", "used twice"},
		{`url = "https://search.example.com"`, `command = "npx"`, `unknown key "mcp.command"`},
	} {
		_, err := policyfile.Parse([]byte(strings.Replace(mcpPolicy, c.from, c.to, 1)), "/policy.toml")
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: error = %v, want %q", c.to, err, c.want)
		}
	}
}
