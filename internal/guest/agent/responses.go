package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/ssestream"

	"triagebox/internal/inference"
)

// responses speaks OpenAI's Responses API. It sends the whole conversation each time, so the provider
// keeps nothing. The SDK's types for this API would add megabytes to every process, so it has its own.
type responses struct {
	client openai.Client
	// plain names a model that doesn't reason, and so refuses to be asked for its reasoning.
	plain string
}

type responsesRequest struct {
	Model        string          `json:"model"`
	Instructions string          `json:"instructions"`
	Input        []responsesItem `json:"input"`
	Tools        []responsesTool `json:"tools"`
	MaxOutput    int             `json:"max_output_tokens"`
	Stream       bool            `json:"stream"`
	Include      []string        `json:"include,omitempty"`
	Reasoning    struct {
		Effort string `json:"effort"`
	} `json:"reasoning,omitzero"`
}

type responsesTool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is on unless it is sent, and would make every optional argument required.
	Strict bool `json:"strict"`
}

// responsesItem is a message, a call, a call's output or reasoning.
type responsesItem struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitzero"`
	Role      string          `json:"role,omitzero"`
	Phase     string          `json:"phase,omitzero"`
	Content   []responsesPart `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitzero"`
	Name      string          `json:"name,omitzero"`
	Arguments string          `json:"arguments,omitzero"`
	Output    string          `json:"output,omitzero"`
	Summary   []responsesPart `json:"summary,omitzero"`
	Encrypted string          `json:"encrypted_content,omitzero"`
}

type responsesPart struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	Refusal  string `json:"refusal,omitzero"`
	ImageURL string `json:"image_url,omitzero"`
}

type responsesEvent struct {
	Type, Code, Message string
	Item                responsesItem
	Response            struct {
		Output     []responsesItem
		Error      json.RawMessage
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int64 `json:"input_tokens"`
			Output  int64 `json:"output_tokens"`
			Details struct {
				Cached int64 `json:"cached_tokens"`
			} `json:"input_tokens_details"`
		}
	}
}

func (m *responses) ask(ctx context.Context, c *conversation, s settings) (*reply, error) {
	r, err := m.post(ctx, c, s)
	if e, ok := errors.AsType[*serverError](err); ok && m.plain != s.model && strings.Contains(e.message, "Encrypted content is not supported") {
		m.plain = s.model
		return m.post(ctx, c, s)
	}
	return r, err
}

func (m *responses) post(ctx context.Context, c *conversation, s settings) (*reply, error) {
	body, err := json.Marshal(m.request(c, s))
	if err != nil {
		return nil, err
	}
	var response *http.Response
	if err := m.client.Post(ctx, "responses", json.RawMessage(body), &response); err != nil {
		return nil, err
	}
	stream := ssestream.NewStream[responsesEvent](ssestream.NewDecoder(response), nil)
	defer stream.Close()
	var items []responsesItem
	for stream.Next() {
		switch e := stream.Current(); e.Type {
		case "response.output_item.done":
			items = append(items, e.Item)
		case "error":
			return nil, &serverError{status: http.StatusOK, code: e.Code, message: e.Message}
		case "response.failed":
			return nil, newServerError(http.StatusOK, e.Response.Error)
		case "response.completed", "response.incomplete":
			if items == nil {
				items = e.Response.Output
			}
			r, u, reason := readItems(items), e.Response.Usage, e.Response.Incomplete.Reason
			r.usage, r.truncated = usage{u.Input, u.Details.Cached, u.Output}, reason == "max_output_tokens"
			if inference.IsRefusal(reason) {
				r.refusal = reason
			}
			return r, nil
		}
	}
	return nil, streamFailure(stream.Err())
}

func readItems(items []responsesItem) *reply {
	r := &reply{}
	for i, item := range items {
		switch item.Type {
		case "message":
			r.phase = item.Phase
			for _, part := range item.Content {
				if r.text += part.Text + part.Refusal; part.Refusal != "" {
					r.refusal = inference.Unnamed
				}
			}
		case "function_call":
			r.calls = append(r.calls, newCall(item.CallID, item.Name, item.Arguments))
		case "reasoning":
			// OpenAI refuses reasoning that nothing follows, and reasoning that it would have to look up.
			if i < len(items)-1 && (item.Encrypted != "" || len(item.Content) > 0) {
				item.Summary = append([]responsesPart{}, item.Summary...)
				t := thought{kind: item.Type, before: len(r.calls), item: &item}
				for _, part := range item.Content {
					t.text += part.Text
				}
				r.thoughts = append(r.thoughts, t)
			}
		}
	}
	return r
}

func (m *responses) request(c *conversation, s settings) responsesRequest {
	p := responsesRequest{Model: s.model, Instructions: c.system, MaxOutput: s.maxOutput, Stream: true}
	if m.plain != s.model {
		p.Include = []string{"reasoning.encrypted_content"}
	}
	p.Reasoning.Effort = s.reasoning
	for _, t := range c.tools {
		p.Tools = append(p.Tools, responsesTool{Type: "function", Name: t.name, Description: t.description, Parameters: t.schema})
	}
	message := func(role, phase string, parts ...responsesPart) {
		p.Input = append(p.Input, responsesItem{Type: "message", Role: role, Phase: phase, Content: parts})
	}
	message("user", "", responsesPart{Type: "input_text", Text: c.opening()})
	for _, e := range c.history {
		e.inOrder(
			func(t thought) { p.Input = append(p.Input, *t.item) },
			func(text string) { message("assistant", e.phase, responsesPart{Type: "output_text", Text: text}) },
			func(c call) {
				p.Input = append(p.Input, responsesItem{Type: "function_call", CallID: c.id, Name: c.name, Arguments: string(c.arguments)})
			})
		for i := range e.results {
			p.Input = append(p.Input, responsesItem{Type: "function_call_output", CallID: e.calls[i].id, Output: e.resultText(i)})
		}
		if len(e.results) == 0 {
			message("user", "", responsesPart{Type: "input_text", Text: cmp.Or(e.notice, "Go on.")})
		}
		for _, picture := range e.pictures() {
			message("assistant", "", responsesPart{Type: "output_text", Text: beforePicture})
			message("user", "", responsesPart{Type: "input_image", ImageURL: picture.url()})
		}
	}
	return p
}
