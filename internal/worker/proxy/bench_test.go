package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"triagebox/internal/worker/proxy"
	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/proxy/schema"
)

// megabyte is a conversation in which an agent has read a megabyte of Go source.
func megabyte(b *testing.B) []byte {
	source, err := os.ReadFile("call.go")
	must(b, err)
	quoted, _ := json.Marshal(string(source))
	var turns []string
	for i := 0; len(turns)*len(quoted) < 1<<20; i++ {
		turns = append(turns, fmt.Sprintf(
			`{"role":"assistant","content":[{"type":"tool_use","id":"%d","name":"read","input":{"path":"call.go"}}]},`+
				`{"role":"user","content":[{"type":"tool_result","tool_use_id":"%[1]d","content":%s}]}`, i, quoted))
	}
	return []byte(messages.body(`"messages":[`+strings.Join(turns, ",")+`]`, `"metadata":{"user_id":"u"}`))
}

// benchGate has no budget to speak of, and keeps nothing.
func benchGate(b *testing.B, model http.HandlerFunc) (g *gate, direct string) {
	server := httptest.NewServer(model)
	b.Cleanup(server.Close)
	g = start(b, messages, "token_budget = 1_000_000_000_000\nrequest_budget = 1_000_000_000\nbyte_budget = \"100TiB\"")
	g.regrant(func(grant *proxy.Grant) {
		grant.Inference.URL = server.URL
		grant.Transcript = func([]byte) error { return nil }
	})
	return g, server.URL
}

func BenchmarkCheckMegabyte(b *testing.B) {
	g, body := start(b, messages, ""), megabyte(b)
	route := schema.Find(g.grant.Inference.API, http.MethodPost, messages.path)
	var tree jsontree.Tree
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		if _, refusal := route.Check(&tree, body, g.grant.Inference); refusal != nil {
			b.Fatal(refusal)
		}
	}
}

func BenchmarkForwardMegabyte(b *testing.B) {
	g, direct := benchGate(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"usage":{"input_tokens":1,"output_tokens":1}}`)
	})
	body := megabyte(b)
	for name, url := range map[string]string{"direct": direct, "gate": g.url} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				r, _ := http.NewRequest(http.MethodPost, url+messages.path, bytes.NewReader(body))
				r.Header.Set("X-Api-Key", g.grant.Token)
				if reply := g.do(r); reply.status != http.StatusOK {
					b.Fatal(reply)
				}
			}
		})
	}
}

// BenchmarkEvent times one event from the model's write to the client's read.
func BenchmarkEvent(b *testing.B) {
	const event = "event: content_block_delta\n" + `data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"a few words"}}` + "\n\n"
	for _, name := range []string{"direct", "gate"} {
		b.Run(name, func(b *testing.B) {
			send := make(chan bool)
			defer close(send)
			g, direct := benchGate(b, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream")
				for http.NewResponseController(w).Flush() == nil && <-send {
					_, _ = io.WriteString(w, event)
				}
			})
			if name == "direct" {
				g.url = direct
			}
			next := g.open(b.Context())
			for b.Loop() {
				send <- true
				if got, err := next(); got != event {
					b.Fatal(got, err)
				}
			}
		})
	}
}
