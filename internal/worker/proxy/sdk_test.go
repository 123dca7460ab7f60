package proxy_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	openairesponses "github.com/openai/openai-go/v3/responses"

	"triagebox/e2e/testmodel"
)

// sdkGate's model calls a tool, answers its result, and then cuts a stream.
func sdkGate(t *testing.T, a api) *gate {
	return start(t, a, "",
		testmodel.Turn{Thinking: "Hm.", Text: "Reading.", Calls: []testmodel.Call{testmodel.Tool("read", `{"path":"a"}`)}},
		testmodel.Turn{Func: func(r testmodel.Request) testmodel.Turn { return testmodel.Say("got " + r.LastResult().Text) }},
		testmodel.Turn{Text: "lost", Cut: true})
}

// sdkOutcome checks the end of the conversation that every SDK holds: the refusal was not retried.
func (g *gate) sdkOutcome(answer string, cut error, refusal int) {
	g.t.Helper()
	records := g.take()
	if answer != `got {"path":"a"}` || cut == nil || refusal != http.StatusBadRequest || len(records) != 4 || len(g.model.Requests()) != 3 {
		g.t.Fatalf("the answer is %q, the cut stream gave %v, the refusal %d, and the records are %+v", answer, cut, refusal, records)
	}
	contains(g.t, cut.Error(), "broke off")
}

func TestAnthropicSDK(t *testing.T) {
	g, ctx := sdkGate(t, messages), t.Context()
	client := anthropic.NewClient(anthropicoption.WithoutEnvironmentDefaults(), anthropicoption.WithBaseURL(g.url), anthropicoption.WithAPIKey(g.grant.Token))
	params := anthropic.MessageNewParams{
		Model: testmodel.Name, MaxTokens: 1000,
		System:   []anthropic.TextBlockParam{{Text: "Triage.", CacheControl: anthropic.NewCacheControlEphemeralParam()}},
		Tools:    []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{Name: "read"}}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("hi"), anthropic.NewImageBlockBase64("image/png", "AAAA"))},
	}
	stream := func() (message anthropic.Message, err error) {
		events := client.Messages.NewStreaming(ctx, params)
		defer events.Close()
		for events.Next() {
			must(t, message.Accumulate(events.Current()))
		}
		return message, events.Err()
	}
	first, err := stream()
	must(t, err)
	call := first.Content[2]
	params.Messages = append(params.Messages, first.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(call.ID, string(call.Input), false)))
	second, err := client.Messages.New(ctx, params)
	must(t, err)
	_, cut := stream()

	params.Tools = []anthropic.ToolUnionParam{{OfWebSearchTool20250305: &anthropic.WebSearchTool20250305Param{}}}
	_, err = client.Messages.New(ctx, params)
	refusal, ok := errors.AsType[*anthropic.Error](err)
	if !ok {
		t.Fatalf("the refusal is %v", err)
	}
	g.sdkOutcome(second.Content[0].Text, cut, refusal.StatusCode)

	count, err := client.Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: testmodel.Name, Messages: params.Messages})
	if must(t, err); count.InputTokens == 0 {
		t.Error("no tokens were counted")
	}
}

func (g *gate) openAI() openai.Client {
	return openai.NewClient(openaioption.WithBaseURL(g.url+"/v1"), openaioption.WithAPIKey(g.grant.Token),
		openaioption.WithHeaderDel("OpenAI-Organization"), openaioption.WithHeaderDel("OpenAI-Project"))
}

func openAIStatus(t *testing.T, err error, param string) int {
	refusal, ok := errors.AsType[*openai.Error](err)
	if !ok || refusal.Param != param {
		t.Fatalf("the refusal is %v", err)
	}
	return refusal.StatusCode
}

func TestOpenAIChatSDK(t *testing.T) {
	g, ctx := sdkGate(t, chat), t.Context()
	client := g.openAI()
	params := openai.ChatCompletionNewParams{
		Model:    testmodel.Name,
		Tools:    []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "read"})},
		Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Triage."), openai.UserMessage("hi")},
	}
	stream := func() (whole openai.ChatCompletionAccumulator, err error) {
		chunks := client.Chat.Completions.NewStreaming(ctx, params)
		defer chunks.Close()
		for chunks.Next() {
			whole.AddChunk(chunks.Current())
		}
		return whole, chunks.Err()
	}
	first, err := stream()
	must(t, err)
	message := first.Choices[0].Message
	params.Messages = append(params.Messages, message.ToParam(), openai.ToolMessage(message.ToolCalls[0].Function.Arguments, message.ToolCalls[0].ID))
	second, err := client.Chat.Completions.New(ctx, params)
	must(t, err)
	_, cut := stream()

	params.Store = openai.Bool(true)
	_, err = client.Chat.Completions.New(ctx, params)
	g.sdkOutcome(second.Choices[0].Message.Content, cut, openAIStatus(t, err, "store"))
}

func TestOpenAIResponsesSDK(t *testing.T) {
	g, ctx := sdkGate(t, responses), t.Context()
	client := g.openAI()
	params := openairesponses.ResponseNewParams{
		Model: testmodel.Name, Instructions: openai.String("Triage."),
		Tools: []openairesponses.ToolUnionParam{openairesponses.ToolParamOfFunction("read", map[string]any{"type": "object"}, false)},
	}
	input := &params.Input.OfInputItemList
	*input = append(*input, openairesponses.ResponseInputItemParamOfMessage("hi", "user"))
	stream := func() (last openairesponses.Response, err error) {
		events := client.Responses.NewStreaming(ctx, params)
		defer events.Close()
		for events.Next() {
			last = events.Current().Response
		}
		return last, events.Err()
	}
	first, err := stream()
	must(t, err)
	thought, said, call := first.Output[0].AsReasoning().ToParam(), first.Output[1].AsMessage().ToParam(), first.Output[2].AsFunctionCall()
	called := call.ToParam()
	result := openairesponses.ResponseInputItemFunctionCallOutputParam{CallID: openai.String(call.CallID)}
	result.Output.OfString = openai.String(call.Arguments)
	*input = append(*input, []openairesponses.ResponseInputItemUnionParam{
		{OfReasoning: &thought}, {OfOutputMessage: &said}, {OfFunctionCall: &called}, {OfFunctionCallOutput: &result},
	}...)
	second, err := client.Responses.New(ctx, params)
	must(t, err)
	_, cut := stream()

	params.PreviousResponseID = openai.String(first.ID)
	_, err = client.Responses.New(ctx, params)
	g.sdkOutcome(second.OutputText(), cut, openAIStatus(t, err, "previous_response_id"))
}
