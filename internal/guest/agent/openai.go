package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/packages/respjson"
	"github.com/openai/openai-go/v3/packages/ssestream"
	"github.com/openai/openai-go/v3/shared"

	"triagebox/internal/inference"
)

// chat speaks OpenAI's Chat Completions API. Its providers cache a prompt's start unasked.
type chat struct {
	service    openai.ChatCompletionService
	gateOutput int
}

func (c config) openAIOptions(client *http.Client) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(c.baseURL), option.WithAPIKey(c.key), option.WithHTTPClient(client), option.WithMaxRetries(0)}
}

func newChat(c config, client *http.Client) *chat {
	return &chat{openai.NewChatCompletionService(c.openAIOptions(client)...), c.gateOutput}
}

// streamFailure is why a stream of either of OpenAI's APIs ended early.
func streamFailure(err error) error {
	if e, ok := errors.AsType[*ssestream.StreamError](err); ok {
		return newServerError(http.StatusOK, e.Event.Data)
	}
	return cmp.Or(err, errBrokeOff)
}

func (m *chat) ask(ctx context.Context, c *conversation, s settings) (*reply, error) {
	stream := m.service.NewStreaming(ctx, m.request(c, s))
	defer stream.Close()
	var a chatAccumulator
	for stream.Next() {
		a.add(stream.Current())
	}
	if stream.Err() != nil || a.finish == "" {
		return nil, streamFailure(stream.Err())
	}
	if a.truncated = a.finish == "length"; inference.IsRefusal(a.finish) {
		a.refusal = a.finish
	}
	for i, part := range a.parts {
		c := newCall(part.ID, part.Function.Name, part.Function.Arguments)
		c.extra = a.extras[i]
		a.calls = append(a.calls, c)
	}
	return &a.reply, nil
}

// chatAccumulator joins a stream's chunks. The SDK's own drops reasoning, which is no field of OpenAI's.
type chatAccumulator struct {
	reply
	parts []openai.ChatCompletionChunkChoiceDeltaToolCall
	// extras has an entry for each of the parts.
	extras []*extraContent
	finish string
}

// extraContent is how Gemini signs a call or a message.
type extraContent struct {
	Google struct {
		Signature string `json:"thought_signature"`
	} `json:"google"`
}

func readExtra(fields map[string]respjson.Field) *extraContent {
	var e extraContent
	if json.Unmarshal([]byte(fields["extra_content"].Raw()), &e) != nil || e.Google.Signature == "" {
		return nil
	}
	return &e
}

func (a *chatAccumulator) add(chunk openai.ChatCompletionChunk) {
	if u := chunk.Usage; u.PromptTokens > 0 {
		a.input, a.cached, a.output = u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.CompletionTokens
	}
	if len(chunk.Choices) == 0 {
		return
	}
	delta := chunk.Choices[0].Delta
	a.finish = cmp.Or(chunk.Choices[0].FinishReason, a.finish)
	if a.text += delta.Content + delta.Refusal; delta.Refusal != "" {
		a.refusal = inference.Unnamed
	}
	a.extra = cmp.Or(readExtra(delta.JSON.ExtraFields), a.extra)
	for _, field := range []string{"reasoning_content", "reasoning"} {
		var more *string
		if json.Unmarshal([]byte(delta.JSON.ExtraFields[field].Raw()), &more) == nil && more != nil {
			a.think(field, *more)
		}
	}
	var details []reasoningDetail
	if json.Unmarshal([]byte(delta.JSON.ExtraFields["reasoning_details"].Raw()), &details) == nil {
		for _, d := range details {
			a.detail(d)
		}
	}
	for _, part := range delta.ToolCalls {
		// Some servers give every call the index 0, and tell them apart only by id.
		i := len(a.parts) - 1
		for i >= 0 && (a.parts[i].Index != part.Index || part.ID != "" && part.ID != a.parts[i].ID) {
			i--
		}
		if i < 0 {
			a.parts, a.extras = append(a.parts, part), append(a.extras, readExtra(part.JSON.ExtraFields))
			continue
		}
		a.extras[i] = cmp.Or(a.extras[i], readExtra(part.JSON.ExtraFields))
		a.parts[i].Function.Name = cmp.Or(a.parts[i].Function.Name, part.Function.Name)
		a.parts[i].Function.Arguments += part.Function.Arguments
	}
}

func (a *chatAccumulator) think(field, more string) {
	if i := slices.IndexFunc(a.thoughts, func(t thought) bool { return t.kind == field }); i >= 0 {
		a.thoughts[i].text += more
	} else {
		a.thoughts = append(a.thoughts, thought{kind: field, text: more})
	}
}

// reasoningDetail is how OpenRouter carries the signed or encrypted reasoning of the model behind it.
type reasoningDetail struct {
	Type      string `json:"type"`
	Index     int    `json:"index"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Text      string `json:"text,omitempty"`
	Summary   string `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
}

func (a *chatAccumulator) detail(d reasoningDetail) {
	n := len(a.details)
	if n == 0 || d.Data != "" || a.details[n-1].Type != d.Type || a.details[n-1].Index != d.Index {
		a.details = append(a.details, d)
		return
	}
	last := &a.details[n-1]
	last.Text, last.Summary, last.Signature = last.Text+d.Text, last.Summary+d.Summary, cmp.Or(d.Signature, last.Signature)
}

func (m *chat) request(c *conversation, s settings) openai.ChatCompletionNewParams {
	p := openai.ChatCompletionNewParams{
		Model: s.model, ReasoningEffort: shared.ReasoningEffort(s.reasoning),
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		Messages:      []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(c.system), openai.UserMessage(c.opening())},
	}
	// Providers disagree on this field's name, and only the gate knows the provider. Where the gate's
	// limit will do, leave the field to it.
	if s.maxOutput != m.gateOutput {
		p.MaxCompletionTokens = openai.Int(int64(s.maxOutput))
	}
	for _, t := range c.tools {
		function := shared.FunctionDefinitionParam{Name: t.name, Description: param.NewOpt(t.description)}
		function.SetExtraFields(map[string]any{"parameters": t.schema})
		p.Tools = append(p.Tools, openai.ChatCompletionFunctionTool(function))
	}
	for _, e := range c.history {
		p.Messages = append(p.Messages, openai.ChatCompletionMessageParamUnion{OfAssistant: assistantMessage(e.reply)})
		for i := range e.results {
			p.Messages = append(p.Messages, openai.ToolMessage(e.resultText(i), e.calls[i].id))
		}
		if len(e.results) == 0 {
			p.Messages = append(p.Messages, openai.UserMessage(e.notice))
		}
		for _, picture := range e.pictures() { // a tool's message can't hold one
			image := openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: picture.url()})
			p.Messages = append(p.Messages, openai.AssistantMessage(beforePicture), openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{image}))
		}
	}
	return p
}

func assistantMessage(r *reply) *openai.ChatCompletionAssistantMessageParam {
	message := &openai.ChatCompletionAssistantMessageParam{}
	message.Content.OfString = openai.String(r.text)
	for _, c := range r.calls {
		message.ToolCalls = append(message.ToolCalls, openai.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &openai.ChatCompletionMessageFunctionToolCallParam{
				ID: c.id, Function: openai.ChatCompletionMessageFunctionToolCallFunctionParam{Name: c.name, Arguments: string(c.arguments)},
			},
		})
		if c.extra != nil {
			message.ToolCalls[len(message.ToolCalls)-1].OfFunction.SetExtraFields(map[string]any{"extra_content": c.extra})
		}
	}
	reasoning := map[string]any{}
	if r.extra != nil {
		reasoning["extra_content"] = r.extra
	}
	for _, t := range r.thoughts {
		reasoning[t.kind] = t.text
	}
	if len(r.details) > 0 {
		reasoning["reasoning_details"] = r.details
	}
	message.SetExtraFields(reasoning)
	return message
}
