package schema

import (
	"bytes"

	"triagebox/internal/inference"
	"triagebox/internal/worker/proxy/jsontree"
)

// LeastInput is the fewest tokens that a server can count if it reads the whole request. It leaves out what
// servers render in their own ways or not at all: tools, calls, media and reasoning.
func (r *Request) LeastInput() (tokens int64) {
	if r.Body.Get("truncation").Is("auto") || bytes.Contains(r.Body.Get("context_management").Raw(), []byte("clear_tool_uses")) {
		return 0 // the client asked for a cut
	}
	for _, field := range r.Route.History {
		if field != "tools" {
			tokens += leastTokens(r.Body.Get(field))
		}
	}
	return tokens
}

func leastTokens(v jsontree.Value) (tokens int64) {
	switch {
	case v.Kind() == jsontree.String:
		return inference.LeastTokens(v.Bytes())
	case v.Kind() == jsontree.Array:
		for item := range v.Children() {
			tokens += leastTokens(item)
		}
	case v.Kind() == jsontree.Object && !v.Get("type").Is("reasoning") && !v.Get("clear_at").Present():
		for _, field := range []string{"text", "content", "output"} {
			tokens += leastTokens(v.Get(field))
		}
	}
	return tokens
}
