package proxy

import (
	"cmp"

	"triagebox/internal/worker/proxy/jsontree"
)

// maxContent bounds what the transcript keeps of one reply.
const maxContent = 1 << 20

// replyContent is what a model wrote, in one form for every API.
type replyContent struct {
	Thinking  words      `json:"thinking,omitempty"`
	Text      words      `json:"text,omitempty"`
	Calls     []toolCall `json:"tool_calls,omitempty"`
	Shortened bool       `json:"shortened,omitzero"`

	size int
}

type toolCall struct {
	Name      words `json:"name"`
	Arguments words `json:"arguments"`
}

// words is text that grows by appending.
type words []byte

func (w words) MarshalText() ([]byte, error) { return w, nil }

func (s *replyContent) add(to *words, more []byte) {
	if s.size += len(more); s.size > maxContent {
		s.Shortened = true
		return
	}
	*to = append(*to, more...)
}

// callCost keeps a flood of empty calls within maxContent.
const callCost = 64

func (s *replyContent) call(name, arguments []byte) {
	if len(name) > 0 {
		if s.size += callCost; s.size <= maxContent {
			s.Calls = append(s.Calls, toolCall{})
		}
	}
	if len(s.Calls) > 0 {
		last := &s.Calls[len(s.Calls)-1]
		s.add(&last.Name, name)
		s.add(&last.Arguments, arguments)
	}
}

// block reads a content block of the Messages API, or a delta to one.
func (s *replyContent) block(v jsontree.Value) {
	s.add(&s.Text, v.Get("text").Bytes())
	s.add(&s.Thinking, v.Get("thinking").Bytes())
	s.call(v.Get("name").Bytes(), v.Get("input").Raw())
	s.call(nil, v.Get("partial_json").Bytes())
}

// start reads the block that deltas will fill. Its input is a placeholder.
func (s *replyContent) start(v jsontree.Value) {
	if string(v.Get("input").Raw()) == "{}" {
		s.call(v.Get("name").Bytes(), nil)
		return
	}
	s.block(v)
}

// message reads a message of Chat Completions, or a delta to one.
func (s *replyContent) message(v jsontree.Value) {
	s.add(&s.Text, v.Get("content").Bytes())
	s.add(&s.Thinking, cmp.Or(v.Get("reasoning_content"), v.Get("reasoning")).Bytes())
	for call := range v.Get("tool_calls").Children() {
		s.item(cmp.Or(call.Get("function"), call.Get("custom")))
	}
}

// item reads an output item of the Responses API.
func (s *replyContent) item(v jsontree.Value) {
	into := &s.Text
	if v.Get("type").Is("reasoning") {
		into = &s.Thinking
	}
	for _, field := range []string{"summary", "content"} {
		for part := range v.Get(field).Children() {
			s.add(into, part.Get("text").Bytes())
		}
	}
	switch arguments := cmp.Or(v.Get("arguments"), v.Get("input"), v.Get("action"), v.Get("operation")); arguments.Kind() {
	case jsontree.Object: // a tool that the API defines, and names by its type
		s.call(cmp.Or(v.Get("name"), v.Get("type")).Bytes(), arguments.Raw())
	default:
		s.call(v.Get("name").Bytes(), arguments.Bytes())
	}
}
