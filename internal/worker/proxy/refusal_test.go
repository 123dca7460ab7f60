package proxy_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/audit"
)

func userContent(block string) string {
	return `"messages":[{"role":"user","content":[` + block + `]}]`
}
func toolResult(block string) string {
	return userContent(`{"type":"tool_result","tool_use_id":"1","content":[` + block + `]}`)
}
func inputItem(item string) string    { return `"input":[` + item + `]` }
func inputContent(part string) string { return inputItem(`{"role":"user","content":[` + part + `]}`) }
func tools(tool string) string        { return `"tools":[` + tool + `]` }

// reachingOut lists what would make a provider reach out or keep data. Each row has the place that the
// refusal names, and the policy line that it offers.
var reachingOut = []struct {
	api                api
	field, where, line string
}{
	{messages, `"mcp_servers":[{"type":"url","url":"https://x.test","name":"x"}]`, "mcp_servers", `allow_fields = ["mcp_servers"]`},
	{messages, `"container":"c1"`, "container", `allow_fields = ["container"]`},
	{messages, `"thread":{"type":"create"}`, "thread", `allow_fields = ["thread"]`},
	{messages, `"fallbacks":[{"model":"other"}]`, "fallbacks", `allow_fields = ["fallbacks"]`},
	{messages, `"next_year":null`, "next_year", `allow_fields = ["next_year"]`},
	{messages, tools(`{"name":"web_search","type":"web_search_20250305"}`), "tools[0].type", `allow_types = ["tools=web_search_20250305"]`},
	{messages, tools(`{"name":"a"},{"type":"web_fetch_20250910"}`), "tools[1].type", `allow_types = ["tools=web_fetch_20250910"]`},
	{messages, tools(`{"type":"bash_20250124","name":"bash"}`), "tools[0].type", `allow_types = ["tools=bash_20250124"]`},
	{messages, tools(`{"name":"a","allowed_callers":["direct","code_execution_20250825"]}`), "tools[0].allowed_callers[1]", `allow_fields = ["tools.allowed_callers"]`},
	{messages, tools(`{"name":"a","input_schema":{"items":{"$ref":"https://x.test/s"}}}`), "tools[0].input_schema", `allow_fields = ["tools.input_schema"]`},
	{messages, tools(`{"name":"a","input_schema":{"$ref":"https://x.test/s"}}`), "tools[0].input_schema has a $ref", `allow_fields = ["tools.input_schema"]`},
	{messages, tools(`{"name":"a","input_schema":{"$schema":"https://json-schema.org.x.test/s"}}`), "tools[0].input_schema has a $schema", `allow_fields = ["tools.input_schema"]`},
	{messages, tools(`{"name":"a","input_schema":"{\"$ref\":\"https://x.test/s\"}"}`), "tools[0].input_schema must be an object", `allow_fields = ["tools.input_schema"]`},
	{messages, userContent(`{"type":"image","source":{"type":"url","url":"https://x.test"}}`), "messages[0].content[0].source.type", `allow_types = ["messages.content.source=url"]`},
	{messages, userContent(`{"type":"image","source":{"type":"file","file_id":"f"}}`), "messages[0].content[0].source.type", `allow_types = ["messages.content.source=file"]`},
	{messages, userContent(`{"type":"document","source":{"url":"https://x.test","type":"url"}}`), "messages[0].content[0].source.type", `allow_types = ["messages.content.source=url"]`},
	{messages, userContent(`{"type":"document","source":{"type":"file","file_id":"f"}}`), "messages[0].content[0].source.type", `allow_types = ["messages.content.source=file"]`},
	{messages, userContent(`{"type":"image","source":{"type":"base64","data":"https://x.test"}}`), "messages[0].content[0].source.data", `allow_fields = ["messages.content.source.data"]`},
	{messages, userContent(`{"type":"image","source":{"type":"base64","url":"https://x.test"}}`), "messages[0].content[0].source.url", `allow_fields = ["messages.content.source.url"]`},
	{messages, toolResult(`{"type":"image","source":{"type":"url","url":"https://x.test"}}`), "messages[0].content[0].content[0].source.type", `allow_types = ["messages.content.content.source=url"]`},
	{messages, toolResult(`{"type":"document","source":{"type":"file","file_id":"f"}}`), "messages[0].content[0].content[0].source.type", `allow_types = ["messages.content.content.source=file"]`},
	{messages, toolResult(`{"type":"document","source":{"type":"content","content":[{"type":"image","source":{"type":"url"}}]}}`), "content[0].source.content[0].source.type", `allow_types = ["messages.content.content.source.content.source=url"]`},
	{messages, userContent(`{"type":"container_upload","file_id":"f"}`), "messages[0].content[0].type", `allow_types = ["messages.content=container_upload"]`},
	{messages, userContent(`{"type":"server_tool_use","name":"web_fetch"}`), "messages[0].content[0].type", `allow_types = ["messages.content=server_tool_use"]`},
	{messages, userContent(`{"type":"mcp_tool_use"}`), "messages[0].content[0].type", `allow_types = ["messages.content=mcp_tool_use"]`},
	{messages, userContent(`{"type":"mcp_tool_result"}`), "messages[0].content[0].type", `allow_types = ["messages.content=mcp_tool_result"]`},
	{messages, userContent(`{"type":"tool_addition","tool":{"type":"web_fetch_20250910"}}`), "messages[0].content[0].type", `allow_types = ["messages.content=tool_addition"]`},
	{messages, `"messages":[{"role":"system","content":[{"type":"tool_addition","tool":{}}]}]`, "messages[0].content[0].type", `allow_types = ["messages.content=tool_addition"]`},
	{messages, `"context_management":{"edits":[{"type":"compact_20260112"}]}`, "context_management.edits[0].type", `allow_types = ["context_management.edits=compact_20260112"]`},

	{chat, `"web_search_options":{}`, "web_search_options", `allow_fields = ["web_search_options"]`},
	{chat, userContent(`{"type":"image_url","image_url":{"url":"https://x.test/?data:"}}`), "messages[0].content[0].image_url.url", `allow_fields = ["messages.content.image_url.url"]`},
	{chat, userContent(`{"type":"file","file":{"file_id":"f"}}`), "messages[0].content[0].file.file_id", `allow_fields = ["messages.content.file.file_id"]`},
	{chat, `"store":true`, "store", `allow_fields = ["store"]`},
	{chat, `"n":3`, "n may", `allow_fields = ["n"]`},
	{chat, `"messages":[{"role":"assistant","audio":{"id":"a"}}]`, "messages[0].audio", `allow_fields = ["messages.audio"]`},
	// OpenRouter
	{chat, `"plugins":[{"id":"web"}]`, "plugins", `allow_fields = ["plugins"]`},
	{chat, `"models":["other"]`, "models", `allow_fields = ["models"]`},
	{chat, tools(`{"type":"openrouter:web_search"}`), "tools[0].type", `allow_types = ["tools=openrouter:web_search"]`},
	{chat, userContent(`{"type":"file","file":{"file_data":"https\u003a//x.test"}}`), "messages[0].content[0].file.file_data", `allow_fields = ["messages.content.file.file_data"]`},
	// vLLM
	{chat, userContent(`{"type":"video_url","video_url":{"url":"https://x.test"}}`), "messages[0].content[0].type", `allow_types = ["messages.content=video_url"]`},
	{chat, userContent(`{"type":"audio_url","audio_url":{"url":"https://x.test"}}`), "messages[0].content[0].type", `allow_types = ["messages.content=audio_url"]`},
	{chat, userContent(`{"type":"text","image_url":"https://x.test"}`), "messages[0].content[0].image_url", `allow_fields = ["messages.content.image_url"]`},
	{chat, `"kv_transfer_params":{"remote_host":"x.test"}`, "kv_transfer_params", `allow_fields = ["kv_transfer_params"]`},
	// Ollama
	{messages, tools(`{"type":"web_search_anything","name":"a"}`), "tools[0].type", `allow_types = ["tools=web_search_anything"]`},

	{responses, `"store":true`, "store", `allow_fields = ["store"]`},
	{responses, `"previous_response_id":"r"`, "previous_response_id", `allow_fields = ["previous_response_id"]`},
	{responses, `"conversation":"c"`, "conversation", `allow_fields = ["conversation"]`},
	{responses, `"prompt":{"id":"p"}`, "prompt", `allow_fields = ["prompt"]`},
	{responses, `"background":true`, "background", `allow_fields = ["background"]`},
	{responses, inputItem(`{"type":"item_reference","id":"i"}`), "input[0].type", `allow_types = ["input=item_reference"]`},
	{responses, inputContent(`{"type":"input_file","file_id":"f"}`), "input[0].content[0].file_id", `allow_fields = ["input.content.file_id"]`},
	{responses, inputContent(`{"type":"input_file","file_url":"https://x.test"}`), "input[0].content[0].file_url", `allow_fields = ["input.content.file_url"]`},
	{responses, inputContent(`{"type":"input_image","file_id":"f"}`), "input[0].content[0].file_id", `allow_fields = ["input.content.file_id"]`},
	{responses, inputContent(`{"type":"input_image","image_url":"https://x.test"}`), "input[0].content[0].image_url", `allow_fields = ["input.content.image_url"]`},
	{responses, inputItem(`{"type":"function_call_output","output":[{"type":"input_image","image_url":"https://x.test"}]}`), "input[0].output[0].image_url", `allow_fields = ["input.output.image_url"]`},
	{responses, tools(`{"type":"web_search"}`), "tools[0].type", `allow_types = ["tools=web_search"]`},
	{responses, tools(`{"type":"mcp","server_url":"https://x.test"}`), "tools[0].type", `allow_types = ["tools=mcp"]`},
	{responses, tools(`{"type":"code_interpreter"}`), "tools[0].type", `allow_types = ["tools=code_interpreter"]`},
	{responses, tools(`{"type":"file_search"}`), "tools[0].type", `allow_types = ["tools=file_search"]`},
	{responses, tools(`{"type":"shell","environment":{"type":"container_auto"}}`), "tools[0].environment.type", `allow_types = ["tools.environment=container_auto"]`},
	{responses, tools(`{"type":"tool_search","execution":"server"}`), "tools[0].execution", `allow_fields = ["tools.execution"]`},
	{responses, tools(`{"type":"namespace","name":"n","tools":[{"type":"web_search"}]}`), "tools[0].tools[0].type", `allow_types = ["tools.tools=web_search"]`},
	{responses, inputItem(`{"type":"additional_tools","tools":[{"type":"mcp"}]}`), "input[0].tools[0].type", `allow_types = ["input.tools=mcp"]`},
	{responses, inputItem(`{"type":"tool_search_output","tools":[{"type":"mcp"}]}`), "input[0].tools[0].type", `allow_types = ["input.tools=mcp"]`},
	{responses, `"tool_choice":{"type":"web_search_preview"}`, "tool_choice.type", `allow_types = ["tool_choice=web_search_preview"]`},
}

func TestWhatReachesOutIsRefusedUntilThePolicyAllowsIt(t *testing.T) {
	for _, row := range reachingOut {
		t.Run(row.api.name+" "+row.where, func(t *testing.T) {
			g := start(t, row.api, "")
			message := g.refused(g.post(row.api.body(row.field)), http.StatusBadRequest, audit.Network, row.where)
			contains(t, message, row.line)
			g.stillWorks()

			g = start(t, row.api, row.line)
			_, received := g.passed(g.post(row.api.body(row.field)))
			contains(t, received.Body, row.field)
		})
	}
}

func TestWhatParsersReadDifferentlyIsRefusedForGood(t *testing.T) {
	// The policy tries to allow them all the same.
	const settings = `allow_fields = ["Model", "MAX_TOKENS", "tools.Type", "max_to\u212Aens", "messages.role"]` + "\n" + `allow_types = ["new"]`
	for _, row := range []struct {
		api         api
		body, words string
	}{
		{messages, messages.body(`"model":"other"`), `"model" twice`},
		{messages, messages.body(`"mod\u0065l":"other"`), `"model" twice`},
		{messages, messages.body(tools(`{"name":"a","type":"custom","type":"web_search"}`)), `"type" twice`},
		{messages, messages.body(tools(`{"name":"a","input_schema":{"a":{"b":1,"b":2}}}`)), `"b" twice`},
		{messages, messages.body(`"Model":"other"`), `write it as "model"`},
		{messages, messages.body(`"MAX_TOKENS":999999`), `write it as "max_tokens"`},
		{messages, messages.body(`"max_to\u212Aens":999999`), `write it as "max_tokens"`},
		{messages, messages.body(tools(`{"name":"a","Type":"web_search"}`)), `write it as "type"`},
		{messages, messages.body(tools(`{"type":"new","TYPE":"web_search"}`)), `write it as "type"`},
		{messages, messages.body(tools(`{"name":"a","type":["web_search"]}`)), "must be a name"},
		{messages, messages.body(`"messages.role":1`), `has the field "messages.role"`},
		{messages, messages.body(`"max_tokens":1e9`), "whole number"},
		{messages, messages.body(`"max_tokens":-1`), "whole number"},
		{messages, messages.body(`"max_tokens":"9"`), "whole number"},
		{messages, messages.body(`"stream":"true"`), "true or false"},
		{messages, messages.body() + messages.body(), "not valid JSON"},
		{messages, messages.body(`"system":"\ud800"`), "not valid JSON"},
		{messages, messages.body("\"system\":\"\xff\""), "not UTF-8"},
		{messages, "\xef\xbb\xbf" + messages.body(), "not valid JSON"},
		{messages, "", "not valid JSON"},
		{messages, `[]`, "must be an object"},
		{messages, `{"model":null,"messages":[]}`, `lacks the field "model"`},
		{messages, messages.body(`"system":` + strings.Repeat("[", 100_000)), "more than 64 deep"},
		{messages, messages.body(`"system":[` + strings.Repeat("0,", 600_000) + `0]`), "more than 500000"},
		{chat, chat.body(userContent(`{"image_url":{"url":"https://x.test"}}`)), `lacks the field "type"`},
		{responses, responses.body(inputItem(`{"id":"msg_1"}`)), "input[0] lacks"},
		{responses, responses.body(tools(`{"type":"shell"}`)), `lacks the field "environment"`},
		{responses, responses.body(tools(`{"type":"tool_search"}`)), `lacks the field "execution"`},
	} {
		t.Run(row.words, func(t *testing.T) {
			g := start(t, row.api, settings)
			lacks(t, g.refused(g.post(row.body), http.StatusBadRequest, audit.Network, row.words), "To allow it")
			g.stillWorks()
		})
	}
}

func TestOnlyListedModelsPass(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		g := start(t, a, "")
		for _, name := range []string{"other", "scripted:online", "scripted-cloud", "Scripted", "scripted ", ""} {
			body := strings.Replace(a.body(), "scripted", name, 1)
			g.refused(g.post(body), http.StatusBadRequest, audit.Network, fmt.Sprintf("%q, which is not one of", name))
		}
		g.stillWorks()

		g.grant.Inference.Models = nil
		g.refused(g.post(a.body()), http.StatusBadRequest, audit.Network, "adds it to inference.models")
	})
}

func TestHeadersAreRefusedUntilThePolicyAllowsThem(t *testing.T) {
	for _, row := range []struct {
		api               api
		name, value, line string
	}{
		{messages, "Anthropic-Beta", "interleaved-thinking-2025-05-14,mcp-client-2025-11-20", `allow_betas = ["mcp-client-2025-11-20"]`},
		{messages, "Anthropic-Workspace-Id", "w", `allow_headers = ["anthropic-workspace-id"]`},
		{messages, "Anthropic-Version", "2099-01-01", `allow_headers = ["anthropic-version"]`},
		{chat, "OpenAI-Organization", "o", `allow_headers = ["openai-organization"]`},
		{chat, "OpenAI-Project", "p", `allow_headers = ["openai-project"]`},
		{responses, "X-HTTP-Method-Override", "DELETE", `allow_headers = ["x-http-method-override"]`},
	} {
		t.Run(row.name, func(t *testing.T) {
			g := start(t, row.api, "")
			g.refused(g.post(row.api.body(), row.name, row.value), http.StatusBadRequest, audit.Network, row.line)
			g.refused(g.post(row.api.body(), "Content-Encoding", "gzip"), http.StatusBadRequest, audit.Network, "compressed")
			g.stillWorks()

			g = start(t, row.api, row.line)
			if _, received := g.passed(g.post(row.api.body(), row.name, row.value)); received.Header.Get(row.name) != row.value {
				t.Errorf("the model received %v", received.Header)
			}
		})
	}
}

func TestIdentifyingExtrasAreDroppedAndLogged(t *testing.T) {
	for _, row := range []struct {
		api            api
		field, dropped string
	}{
		{messages, `"metadata":{"user_id":"device-7"}`, "metadata"},
		{chat, `"user":"device-7"`, "user"},
		{chat, `"safety_identifier":"device-7"`, "safety_identifier"},
		{responses, `"client_metadata":{"id":"device-7"}`, "client_metadata"},
		{responses, `"prompt_cache_key":"device-7"`, "prompt_cache_key"},
		{responses, tools(`{"type":"web_search","external_web_access":true,"user_location":"device-7"},{"type":"local_shell"}`), "tools=web_search"},
	} {
		t.Run(row.dropped, func(t *testing.T) {
			g := start(t, row.api, "")
			record, received := g.passed(g.post(row.api.body(row.field), "User-Agent", "device-7", "X-Stainless-Os", "device-7", "Cookie", "device-7"))
			lacks(t, fmt.Sprint(received.Header, string(received.Body)), "device-7", "web_search")
			if want := []string{row.dropped, "header cookie", "header user-agent", "header x-stainless-*"}; !slices.Equal(record.Dropped, want) {
				t.Errorf("dropped %q, want %q", record.Dropped, want)
			}
			if received.Model != "scripted" {
				t.Errorf("the rest of the body is broken: %s", received.Body)
			}
		})
	}
}

func TestAllowingAKnownFieldOpensNothingInsideIt(t *testing.T) {
	g := start(t, messages, `allow_fields = ["tools", "model"]`)
	g.refused(g.post(messages.body(tools(`{"type":"web_search_20250305"}`))), http.StatusBadRequest, audit.Network, "tools[0].type")
	g.refused(g.post(strings.Replace(messages.body(), "scripted", "other", 1)), http.StatusBadRequest, audit.Network, "inference.models")
}

func TestThePolicyCanKeepAnExtra(t *testing.T) {
	g := start(t, responses, `allow_fields = ["prompt_cache_key"]`)
	_, received := g.passed(g.post(responses.body(`"prompt_cache_key":"k"`)))
	contains(t, received.Body, `"prompt_cache_key":"k"`)
}

func TestNothingIsStoredByDefault(t *testing.T) {
	g := start(t, responses, "")
	for _, body := range []string{responses.body(), responses.body(`"store":null`), responses.body(`"store":false`)} {
		_, received := g.passed(g.post(body))
		contains(t, received.Body, `"store":false`)
	}
}

// The real agents send these only when they start a subagent or compact a long conversation.
func TestWhatAgentsRarelySendPasses(t *testing.T) {
	g := start(t, responses, "")
	g.passed(g.post(responses.body(inputItem(
		`{"type":"agent_message","id":"a","author":"/root","recipient":"/root/a","content":[{"type":"encrypted_content","encrypted_content":"x"}]}`))))

	g = start(t, messages, "")
	record, received := g.passed(g.post(messages.body(), "Anthropic-Beta", "effort-2025-11-24, fallback-credit-2026-06-01"))
	if got := received.Header.Get("Anthropic-Beta"); got != "effort-2025-11-24" || !slices.Contains(record.Dropped, "anthropic-beta fallback-credit-2026-06-01") {
		t.Errorf("the model received %q, and the record is %+v", got, record)
	}
}

func TestASchemaMayNameItsDraftAndItsOwnParts(t *testing.T) {
	g := start(t, messages, "")
	for _, draft := range []string{"https://json-schema.org/draft/2020-12/schema", "http://json-schema.org/draft-07/schema#"} {
		g.passed(g.post(messages.body(tools(`{"name":"a","input_schema":{"$schema":"` + draft + `","$ref":"#/$defs/a","properties":{"$schema":{}}}}`))))
	}
}
