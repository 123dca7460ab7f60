package testmodel

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// API is the wire format of a request.
type API string

// The APIs, named by the end of their paths.
const (
	Messages    API = "/messages"
	CountTokens API = "/messages/count_tokens"
	Chat        API = "/chat/completions"
	Responses   API = "/responses"
)

// Request is one request as it arrived, and its content in a form that is the same for every API.
type Request struct {
	Index               int
	Method, Path, Query string
	Header              http.Header
	Body                []byte
	// API is empty for a path that no model serves.
	API API

	Model     string
	Stream    bool
	MaxTokens int64
	// Text joins the system prompt and the text of every message, without tool results.
	Text string
	// Tools holds the names on offer. One inside a namespace is NAMESPACE.NAME.
	Tools []string
	// Results holds every tool result in the history, oldest first.
	Results []Result

	wantsUsage, ollama bool
}

// Result is what a tool returned.
type Result struct {
	CallID, Text string
	// IsError exists only in the Messages API.
	IsError bool
}

// IsSecondLook reports whether the request belongs to the built-in agent's second look.
func (r Request) IsSecondLook() bool { return slices.Contains(r.Tools, OpinionTool) }

// LastResult returns the newest tool result, or the zero Result.
func (r Request) LastResult() Result {
	if len(r.Results) == 0 {
		return Result{}
	}
	return r.Results[len(r.Results)-1]
}

// item holds what tests read of a message, a block or a tool, on any API.
type item struct {
	Type, Role, Text, Name string
	Content, Output, Tools items
	Function               struct{ Name string }
	ToolName               string `json:"tool_name"`
	ToolUseID              string `json:"tool_use_id"`
	ToolCallID             string `json:"tool_call_id"`
	CallID                 string `json:"call_id"`
	IsError                bool   `json:"is_error"`
}

// items is a list, or a string that stands for one block of text.
type items []item

func (l *items) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]item)(l))
	}
	*l = items{{}}
	return json.Unmarshal(data, &(*l)[0].Text)
}

func (l items) text() string {
	var parts []string
	for _, it := range l {
		parts = append(parts, it.Text+it.ToolName)
	}
	return strings.Join(parts, "\n")
}

func parseRequest(hr *http.Request, body []byte) Request {
	r := Request{Method: hr.Method, Path: hr.URL.Path, Query: hr.URL.RawQuery, Header: hr.Header.Clone(), Body: body}
	for _, api := range []API{Messages, CountTokens, Chat, Responses} {
		if hr.Method == http.MethodPost && strings.HasSuffix(r.Path, string(api)) {
			r.API = api
		}
	}
	var b struct {
		Model                                        string
		Stream                                       bool
		System, Instructions, Messages, Input, Tools items
		MaxTokens                                    int64 `json:"max_tokens"`
		MaxCompletionTokens                          int64 `json:"max_completion_tokens"`
		MaxOutputTokens                              int64 `json:"max_output_tokens"`
		StreamOptions                                struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	_ = json.Unmarshal(body, &b) // a test may send anything, and then reads Body
	r.Model, r.Stream, r.wantsUsage = b.Model, b.Stream, b.StreamOptions.IncludeUsage
	r.MaxTokens = cmp.Or(b.MaxTokens, b.MaxCompletionTokens, b.MaxOutputTokens)
	r.addTools("", b.Tools)
	var text strings.Builder
	for _, list := range []items{b.System, b.Instructions, b.Messages, b.Input} {
		r.addItems(&text, list)
	}
	r.Text = text.String()
	return r
}

func (r *Request) addItems(text *strings.Builder, list items) {
	for _, it := range list {
		r.addTools("", it.Tools)
		switch {
		case it.Type == "tool_result" || it.Role == "tool":
			r.Results = append(r.Results, Result{CallID: it.ToolUseID + it.ToolCallID, Text: it.Content.text(), IsError: it.IsError})
		case strings.HasSuffix(it.Type, "_output"):
			r.Results = append(r.Results, Result{CallID: it.CallID, Text: it.Output.text()})
		case it.Text != "":
			text.WriteString(it.Text + "\n")
		default:
			r.addItems(text, it.Content)
		}
	}
}

func (r *Request) addTools(prefix string, tools items) {
	for _, tool := range tools {
		if tool.Type == "namespace" {
			r.addTools(tool.Name+".", tool.Tools)
			continue
		}
		r.Tools = append(r.Tools, prefix+cmp.Or(tool.Name, tool.Function.Name, tool.Type))
	}
}
