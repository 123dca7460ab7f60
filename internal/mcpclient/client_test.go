package mcpclient_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"triagebox/e2e/testmcp"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

func TestRepliesAreBounded(t *testing.T) {
	for _, options := range []testmcp.Options{{}, {JSON: true}, {Stateless: true}} {
		server := testmcp.NewSearch(t, options)
		server.Add("dump", `{"type":"object"}`, func(context.Context, *mcp.CallToolRequest, map[string]any) (*mcp.CallToolResult, error) {
			return testmcp.Text(strings.Repeat("x", 1<<17)), nil
		})
		settings, err := upstream.Load(policy.Connection{CAFile: server.CAFile})
		if err != nil {
			t.Fatal(err)
		}
		client, err := mcpclient.New(mcpclient.Server{URL: server.URL, Token: server.Token, AuthHeader: "X-Api-Key", Settings: settings}, 1<<16)
		if err != nil {
			t.Fatal(err)
		}
		_, err = client.Call(t.Context(), "dump", []byte(`{}`))
		if failure, ok := errors.AsType[*mcpclient.Error](err); !ok || failure.Kind != mcpclient.Refused || !strings.Contains(failure.Message, "larger than") {
			t.Errorf("%+v: error = %v", options, err)
		}
		if result, err := client.Call(t.Context(), "bookmark", []byte(`{"text":"x"}`)); err != nil || result.IsError {
			t.Errorf("%+v: the next call gave %+v, %v", options, result, err)
		}
		client.Close()
	}
}

func schema(t *testing.T, text string) (s *jsonschema.Schema) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestValidateSkipsSchemasThatItCannotApply(t *testing.T) {
	for text, applied := range map[string]bool{
		`{"required":["b"]}`: true,
		`{"required":["b"],"$schema":"http://json-schema.org/draft-07/schema"}`:                         true,
		`{"required":["b"],"$schema":"https://json-schema.org/draft/2019-09/schema"}`:                   true,
		`{"$ref":"#/$defs/a","$defs":{"a":{"required":["b"],"properties":{"b":{"$ref":"#/$defs/a"}}}}}`: true,
		`{"required":["b"],"properties":{"a":{"$ref":"https://schemas.example.test/a"}}}`:               false,
		`{"required":["b"],"properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{"$ref":"#/$defs/a"}}}`: false,
		`{"required":["b"],"allOf":[{"$ref":"#"}]}`:                                                     false,
	} {
		s := schema(t, text)
		if err := mcpclient.Validate(s, s, mcpclient.Object{"a": json.Number("1")}); (err != nil) != applied {
			t.Errorf("%s: error = %v", text, err)
		}
		if err := mcpclient.Validate(s, s, mcpclient.Object{"b": true}); err != nil {
			t.Errorf("%s refuses a good value: %v", text, err)
		}
	}
}

func TestReportArgumentTakesTheServersType(t *testing.T) {
	for _, c := range []struct{ id, kind, want string }{
		{"42", "string", `"42"`}, {"42", "integer", `42`}, {"042", "integer", `"042"`}, {"R-1", "integer", `"R-1"`},
	} {
		arguments := mcpclient.Object{}
		err := mcpclient.Pin(arguments, &policy.MCPTool{ReportArgument: "id"}, schema(t, `{"properties":{"id":{"type":"`+c.kind+`"}}}`), c.id)
		if got, _ := mcpclient.Encode(arguments["id"]); err != nil || string(got) != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}
