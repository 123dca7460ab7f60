package agent

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"triagebox/internal/inference"
)

// messages speaks Anthropic's Messages API.
type messages struct{ service anthropic.MessageService }

// newMessages makes the one service and not a client, which would look for credentials of its own.
func newMessages(c config, client *http.Client) *messages {
	return &messages{anthropic.NewMessageService(
		option.WithBaseURL(c.baseURL), option.WithAuthToken(c.key), option.WithHTTPClient(client), option.WithMaxRetries(0))}
}

func (m *messages) ask(ctx context.Context, c *conversation, s settings) (*reply, error) {
	stream := m.service.NewStreaming(ctx, m.request(c, s))
	defer stream.Close()
	var message anthropic.Message
	// The SDK's accumulator turns broken arguments into {}, which would hide the fault from the model.
	arguments := map[int64]string{}
	complete := false
	for stream.Next() {
		event := stream.Current()
		if err := message.Accumulate(event); err != nil {
			return nil, err
		}
		arguments[event.Index] += event.Delta.PartialJSON
		complete = complete || event.Type == "message_stop"
	}
	if e, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		return nil, newServerError(http.StatusOK, []byte(e.RawJSON()))
	}
	if !complete {
		return nil, cmp.Or(stream.Err(), errBrokeOff)
	}
	u := message.Usage
	r := &reply{
		truncated: message.StopReason == anthropic.StopReasonMaxTokens || message.StopReason == "model_context_window_exceeded",
		usage:     usage{u.InputTokens + u.CacheReadInputTokens + u.CacheCreationInputTokens, u.CacheReadInputTokens, u.OutputTokens},
	}
	if message.StopReason == anthropic.StopReasonRefusal {
		r.refusal = inference.Category(string(message.StopDetails.Category))
	}
	for i, block := range message.Content {
		switch block.Type {
		case "text":
			r.text += block.Text
		case "tool_use":
			r.calls = append(r.calls, newCall(block.ID, block.Name, cmp.Or(arguments[int64(i)], string(block.Input))))
		case "thinking", "redacted_thinking":
			if r.truncated && i == len(message.Content)-1 {
				break // an unfinished thought has no signature, and would be refused
			}
			r.thoughts = append(r.thoughts, thought{kind: block.Type, text: block.Thinking + block.Data, signature: block.Signature, before: len(r.calls)})
		}
	}
	return r, nil
}

func (*messages) request(c *conversation, s settings) anthropic.MessageNewParams {
	cache := anthropic.NewCacheControlEphemeralParam()
	p := anthropic.MessageNewParams{
		Model: s.model, MaxTokens: int64(s.maxOutput),
		System:   []anthropic.TextBlockParam{{Text: c.system, CacheControl: cache}},
		Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(c.opening()))},
	}
	switch s.reasoning {
	case "":
	case "none":
		p.Thinking.OfDisabled = new(anthropic.NewThinkingConfigDisabledParam())
	default:
		p.Thinking.OfAdaptive = &anthropic.ThinkingConfigAdaptiveParam{}
		p.OutputConfig.Effort = anthropic.OutputConfigEffort(strings.Replace(s.reasoning, "minimal", "low", 1))
	}
	for _, t := range c.tools {
		p.Tools = append(p.Tools, anthropic.ToolUnionParam{OfTool: &anthropic.ToolParam{
			Name: t.name, Description: anthropic.String(t.description), InputSchema: param.Override[anthropic.ToolInputSchemaParam](t.schema),
		}})
	}
	for _, e := range c.history {
		var answer []anthropic.ContentBlockParamUnion
		for i, result := range e.results {
			answer = append(answer, anthropic.NewToolResultBlock(e.calls[i].id, e.resultText(i), result.failed))
		}
		for _, p := range e.pictures() {
			answer = append(answer, anthropic.NewImageBlockBase64(p.mediaType, p.data))
		}
		if len(e.results) == 0 {
			answer = append(answer, anthropic.NewTextBlock(e.notice))
		}
		p.Messages = append(p.Messages, anthropic.NewAssistantMessage(assistantBlocks(e.reply)...), anthropic.NewUserMessage(answer...))
	}
	// The last mark stores this prompt. The one before finds the last prompt, however many blocks ago.
	for _, i := range []int{len(p.Messages) - 1, len(p.Messages) - 3} {
		if i >= 0 {
			content := p.Messages[i].OfUser.Content
			*content[len(content)-1].GetCacheControl() = cache
		}
	}
	return p
}

func assistantBlocks(r *reply) []anthropic.ContentBlockParamUnion {
	var blocks []anthropic.ContentBlockParamUnion
	r.inOrder(
		func(t thought) {
			if t.kind == "thinking" {
				blocks = append(blocks, anthropic.NewThinkingBlock(t.signature, t.text))
			} else {
				blocks = append(blocks, anthropic.NewRedactedThinkingBlock(t.text))
			}
		},
		func(text string) { blocks = append(blocks, anthropic.NewTextBlock(text)) },
		func(c call) { blocks = append(blocks, anthropic.NewToolUseBlock(c.id, c.arguments, c.name)) })
	return blocks
}
