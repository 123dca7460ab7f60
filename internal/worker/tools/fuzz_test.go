package tools

import (
	"encoding/json"
	"net/http"
	"testing"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
)

// A request that passes means the same to a lenient parser, and what would go upstream passes again.
func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		callBody("find", `{"query":"x","id":"42","scope":{"language":["go"],"repository":"a/b"},"extra":{"a.b":[1e400]}}`),
		callBody("find", `{"rows":[{"line":1},null],"scope":null}`),
		`{"jsonrpc":"2.0","id":"a","method":"initialize","params":{"protocolVersion":"2025-06-18","_meta":{}}}`,
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		`[{"jsonrpc":"2.0","id":1,"method":"ping","Method":"tools/call"}]`,
	} {
		f.Add([]byte(seed), "")
	}
	tool := &policy.MCPTool{
		Name: "find", Fields: []string{"query", "scope.language", "rows.line", "extra.*"}, ReportArgument: "id",
		Pinned: map[string]any{"scope": map[string]any{"repository": "a/b"}},
	}
	f.Fuzz(func(t *testing.T, body []byte, name string) {
		header := http.Header{}
		if name != "" {
			header.Set("Mcp-Name", name)
		}
		req, refused := parse(header, body)
		if refused != nil {
			return
		}
		var lenient struct {
			Method string
			Params struct{ Name string }
		}
		if err := json.Unmarshal(body, &lenient); err != nil || lenient.Method != req.method || lenient.Params.Name != req.tool {
			t.Fatalf("we read %+v; encoding/json reads %+v, %v", req, lenient, err)
		}
		if name != "" && req.method == methodCall && name != req.tool {
			t.Fatalf("the header names %q and the body %q", name, req.tool)
		}
		arguments, err := newRules(tool, "42").admit(req.arguments)
		if err != nil {
			return
		}
		if err := mcpclient.Pin(arguments, tool, nil, "42"); err != nil {
			t.Fatal(err)
		}
		sent, err := mcpclient.Encode(arguments)
		if err != nil || checkSyntax(sent) != nil {
			t.Fatalf("sent %s, %v", sent, err)
		}
		var seen struct {
			ID    string
			Scope struct{ Repository string }
		}
		if err := json.Unmarshal(sent, &seen); err != nil || seen.ID != "42" || seen.Scope.Repository != "a/b" {
			t.Fatalf("a lenient server reads %+v from %s, %v", seen, sent, err)
		}
		if again, err := newRules(tool, "42").admit(sent); err != nil || !mcpclient.Equal(again, arguments) {
			t.Fatalf("%s doesn't pass again: %v", sent, err)
		}
	})
}
