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
	"github.com/openai/openai-go/v3/shared"
)

// chat speaks OpenAI's Chat Completions API. Its providers cache a prompt's start unasked.
type chat struct {
	service   openai.ChatCompletionService
	name      string
	maxOutput param.Opt[int64]
}

func newChat(c config, client *http.Client) *chat {
	m := &chat{name: c.model, service: openai.NewChatCompletionService(
		option.WithBaseURL(c.baseURL), option.WithAPIKey(c.key), option.WithHTTPClient(client), option.WithMaxRetries(0))}
	// Providers disagree on this field's name, and only the gate knows the provider. Where the gate's
	// limit will do, leave the field to it.
	if c.maxOutput() != c.gateOutput {
		m.maxOutput = openai.Int(int64(c.maxOutput()))
	}
	return m
}

func (m *chat) ask(ctx context.Context, c *conversation) (*reply, error) {
	stream := m.service.NewStreaming(ctx, m.request(c))
	defer stream.Close()
	var a chatAccumulator
	for stream.Next() {
		a.add(stream.Current())
	}
	if e, ok := errors.AsType[*openai.Error](stream.Err()); ok {
		return nil, newRefusal(e.StatusCode, cmp.Or(e.Message, e.RawJSON()), e.Response)
	}
	if stream.Err() != nil || a.finish == "" {
		return nil, cmp.Or(stream.Err(), errCut)
	}
	a.truncated = a.finish == "length"
	for _, part := range a.parts {
		a.calls = append(a.calls, newCall(part.ID, part.Function.Name, part.Function.Arguments))
	}
	return &a.reply, nil
}

// chatAccumulator joins a stream's chunks. The SDK's own drops reasoning, which is no field of OpenAI's.
type chatAccumulator struct {
	reply
	parts  []openai.ChatCompletionChunkChoiceDeltaToolCall
	finish string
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
	a.text += delta.Content + delta.Refusal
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
			a.parts = append(a.parts, part)
			continue
		}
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

func (m *chat) request(c *conversation) openai.ChatCompletionNewParams {
	p := openai.ChatCompletionNewParams{
		Model: m.name, MaxCompletionTokens: m.maxOutput,
		StreamOptions: openai.ChatCompletionStreamOptionsParam{IncludeUsage: openai.Bool(true)},
		Messages:      []openai.ChatCompletionMessageParamUnion{openai.SystemMessage(c.system), openai.UserMessage(c.opening())},
	}
	for _, t := range c.tools {
		function := shared.FunctionDefinitionParam{Name: t.name, Description: param.NewOpt(t.description)}
		function.SetExtraFields(map[string]any{"parameters": t.schema})
		p.Tools = append(p.Tools, openai.ChatCompletionFunctionTool(function))
	}
	for _, e := range c.history {
		p.Messages = append(p.Messages, openai.ChatCompletionMessageParamUnion{OfAssistant: assistantMessage(e.reply)})
		for i, result := range e.results {
			p.Messages = append(p.Messages, openai.ToolMessage(result.text, e.calls[i].id))
		}
		if parts := pictureParts(e); parts != nil {
			p.Messages = append(p.Messages, openai.UserMessage(parts))
		} else if e.notice != "" {
			p.Messages = append(p.Messages, openai.UserMessage(e.notice))
		}
	}
	return p
}

// pictureParts holds a turn's pictures, which a tool's message can't, and then its notice.
func pictureParts(e exchange) (parts []openai.ChatCompletionContentPartUnionParam) {
	for _, p := range e.pictures() {
		parts = append(parts, openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: p.url()}))
	}
	if parts != nil && e.notice != "" {
		parts = append(parts, openai.TextContentPart(e.notice))
	}
	return parts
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
	}
	reasoning := map[string]any{}
	for _, t := range r.thoughts {
		reasoning[t.kind] = t.text
	}
	if len(r.details) > 0 {
		reasoning["reasoning_details"] = r.details
	}
	message.SetExtraFields(reasoning)
	return message
}
