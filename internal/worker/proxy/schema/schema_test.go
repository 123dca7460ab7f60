package schema_test

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"triagebox/internal/policy"
	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/proxy/schema"
)

var closed = &policy.Inference{Models: []string{"m"}, MaxOutputTokens: 2000}

const (
	messagesSeed = `{"model":"m","max_tokens":9000,"stream":true,"metadata":{"user_id":"u"},
		"thinking":{"type":"enabled","budget_tokens":8000},"system":[{"type":"text","text":"s","cache_control":{"type":"ephemeral","scope":"global"}}],
		"tools":[{"name":"t","input_schema":{"$ref":"#/$defs/a","properties":{"$ref":{},"url":{}}},"allowed_callers":["direct"]}],
		"messages":[{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"t","input":{"url":"https://x.test"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA=="}}]}]}]}`
	chatSeed = `{"user":"u","model":"m","max_completion_tokens":9000,"stream":true,"stream_options":{},"n":1,
		"tools":[{"type":"function","function":{"name":"t","parameters":{}}}],
		"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image\/png;base64,AA=="}}]},
		{"role":"assistant","content":null,"audio":null,"annotations":[],"tool_calls":[{"id":"1","type":"function","function":{"name":"t","arguments":"{}"}}]}]}`
	responsesSeed = `{"model":"m","prompt_cache_key":"k","include":["reasoning.encrypted_content"],
		"tools":[{"type":"web_search","external_web_access":false},{"type":"namespace","name":"n","tools":[{"type":"function","name":"t"}]}],
		"input":[{"role":"user","content":[{"type":"input_file","file_data":"AA=="}]},{"type":"function_call_output","call_id":"1","output":"x"}]}`
)

func FuzzMessages(f *testing.F) { fuzzRoute(f, policy.Anthropic, "/v1/messages", messagesSeed) }
func FuzzCountTokens(f *testing.F) {
	fuzzRoute(f, policy.Anthropic, "/v1/messages/count_tokens", messagesSeed)
}
func FuzzChat(f *testing.F)      { fuzzRoute(f, policy.OpenAI, "/v1/chat/completions", chatSeed) }
func FuzzResponses(f *testing.F) { fuzzRoute(f, policy.OpenAI, "/v1/responses", responsesSeed) }

// fuzzRoute checks that whatever goes upstream passes the schema again unchanged, and that a lax parser
// finds in it the model and the limit that were granted.
func fuzzRoute(f *testing.F, api policy.API, path, seed string) {
	route := schema.Find(api, http.MethodPost, path)
	pass := func(body []byte, limit int64) ([]byte, *schema.Request, *schema.Refusal) {
		request, refusal := route.Check(new(jsontree.Tree), body, closed)
		if refusal != nil {
			return nil, nil, refusal
		}
		request.LimitOutput(min(limit, request.MaxOutput))
		return request.Body.Append(nil), request, nil
	}
	if _, _, refusal := pass([]byte(seed), 1); refusal != nil {
		f.Fatal(refusal)
	}
	f.Add([]byte(seed), uint16(500))
	f.Add([]byte(seed), uint16(5000))

	f.Fuzz(func(t *testing.T, body []byte, n uint16) {
		limit := int64(n) + 1
		sent, _, refusal := pass(body, limit)
		if refusal != nil {
			if len(refusal.Error()) > 4000 {
				t.Fatalf("the refusal has %d bytes", len(refusal.Error()))
			}
			return
		}
		again, request, refusal := pass(sent, limit)
		if refusal != nil || !bytes.Equal(again, sent) || len(request.Dropped) > 0 || request.HideUsage {
			t.Fatalf("%s\nwent upstream as %s\nand then as %s: %v", body, sent, again, refusal)
		}
		var lax struct {
			Model      string
			Store      *bool
			Max        int64 `json:"max_tokens"`
			Completion int64 `json:"max_completion_tokens"`
			Output     int64 `json:"max_output_tokens"`
		}
		err := json.Unmarshal(sent, &lax)
		most := max(lax.Max, lax.Completion, lax.Output)
		if err != nil || lax.Model != "m" || route.Format != schema.CountTokens && (most < 1 || most > limit) ||
			lax.Store != nil && *lax.Store || lax.Store == nil && route.Format == schema.Responses {
			t.Fatalf("with a limit of %d, %s went upstream: %v", limit, sent, err)
		}
	})
}

// Naming a place in a list takes a walk along it, so only the one refusal of a request may do that.
func TestDroppingAToolNamesNoPlace(t *testing.T) {
	const copies = 1000
	body := []byte(`{"model":"m","input":"hi","tools":[` + strings.Repeat(`{"type":"web_search","external_web_access":true},`, copies) + `{"type":"local_shell"}]}`)
	route, tree := schema.Find(policy.OpenAI, http.MethodPost, "/v1/responses"), new(jsontree.Tree)
	allocations := testing.AllocsPerRun(1, func() {
		if request, refusal := route.Check(tree, body, closed); refusal != nil || len(request.Dropped) != 1 {
			t.Fatalf("request = %+v, refusal = %v", request, refusal)
		}
	})
	if allocations > 8*copies {
		t.Errorf("%v allocations: a refusal is built for each tool", allocations)
	}
}

func FuzzHeader(f *testing.F) {
	f.Add("Anthropic-Beta", "context-1m-2025-08-07, cache-diagnosis-2026-04-07,,context-1m-2025-08-07")
	f.Add("Anthropic-Version", "2026-10-21")
	f.Add("X-Api-Key", "token")
	f.Add("X-Stainless-Os", "Linux")
	route := schema.Find(policy.Anthropic, http.MethodPost, "/v1/messages")
	f.Fuzz(func(t *testing.T, name, value string) {
		sent, refusal := route.CheckHeader(http.Header{http.CanonicalHeaderKey(name): {value}}, closed)
		if refusal != nil {
			return
		}
		again, refusal := route.CheckHeader(sent.Fields, closed)
		for key := range sent.Fields {
			if refusal != nil || again.Dropped != nil || again.Fields.Get(key) != sent.Fields.Get(key) || !strings.HasPrefix(key, "Anthropic-") {
				t.Fatalf("%q: %q went upstream as %v, and then as %v: %v", name, value, sent, again, refusal)
			}
		}
	})
}
