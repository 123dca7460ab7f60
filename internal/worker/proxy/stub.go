package proxy

import (
	"io"
	"net/http"
	"strings"

	"triagebox/internal/policy"
)

// Stub returns a transport that answers probes in a model's place. It opens no connection and never streams.
func Stub(api policy.API) http.RoundTripper { return stub(api) }

type stub policy.API

func (s stub) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	var body string
	switch {
	case strings.HasSuffix(r.URL.Path, "/count_tokens"):
		body = `{"input_tokens":1}`
	case policy.API(s) == policy.Anthropic:
		body = `{"id":"stub","type":"message","role":"assistant","model":"stub","content":[{"type":"text","text":"ok"}],` +
			`"stop_reason":"end_turn","usage":{"input_tokens":1,"output_tokens":1}}`
	case strings.HasSuffix(r.URL.Path, "/responses"):
		body = `{"id":"stub","object":"response","model":"stub","status":"completed","output":[{"type":"message",` +
			`"role":"assistant","content":[{"type":"output_text","text":"ok"}]}],"usage":{"input_tokens":1,"output_tokens":1}}`
	default:
		body = `{"id":"stub","object":"chat.completion","model":"stub","choices":[{"index":0,"finish_reason":"stop",` +
			`"message":{"role":"assistant","content":"ok"}}],"usage":{"prompt_tokens":1,"completion_tokens":1}}`
	}
	return &http.Response{
		StatusCode: http.StatusOK, Request: r, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(strings.NewReader(body)),
	}, nil
}
