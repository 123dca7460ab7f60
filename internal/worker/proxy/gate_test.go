package proxy_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/httpclient"
	"triagebox/internal/secret"
	"triagebox/internal/testenv"
	"triagebox/internal/upstream"
	"triagebox/internal/worker/proxy"
)

const realKey = "sk-Zq81/vTn4+LwE7hK2pXa90cRu"

// api is one of the three ways to ask a model.
type api struct {
	name, policy, path string
	// prompt is the least that a body needs beside its model, and limit the name of its output limit.
	prompt, limit string
}

var (
	messages  = api{"messages", "anthropic", "/v1/messages", `"messages":[{"role":"user","content":"hi"}]`, "max_tokens"}
	chat      = api{"chat", "openai", "/v1/chat/completions", `"messages":[{"role":"user","content":"hi"}]`, "max_tokens"}
	responses = api{"responses", "openai", "/v1/responses", `"input":"hi"`, "max_output_tokens"}
)

// body makes a request of the fields, and adds the prompt unless they hold their own.
func (a api) body(fields ...string) string {
	name, _, _ := strings.Cut(a.prompt, ":")
	if !slices.ContainsFunc(fields, func(f string) bool { return strings.HasPrefix(f, name) }) {
		fields = append(fields, a.prompt)
	}
	return `{"model":"scripted",` + strings.Join(fields, ",") + `}`
}

const streamed = `"stream":true`

func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range []api{messages, chat, responses} {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

// journal keeps what a gate writes.
type journal struct {
	mu      sync.Mutex
	records []audit.Record
	lines   [][]byte
}

func (j *journal) audit(r audit.Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.records = append(j.records, r)
	return nil
}

func (j *journal) transcribe(line []byte) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, bytes.Clone(line))
	return nil
}

// take returns the records since the last call.
func (j *journal) take() []audit.Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	records := j.records
	j.records = nil
	return records
}

// gate is a proxy with one grant, in front of a scripted model.
type gate struct {
	journal
	t      testing.TB
	api    api
	url    string
	model  *testmodel.Server
	server *proxy.Server
	grant  proxy.Grant
	lease  *proxy.Lease
	client *http.Client
}

// start opens a gate whose [inference] table has the further settings. Without turns, the model says "ok".
func start(t testing.TB, a api, settings string, turns ...testmodel.Turn) *gate {
	t.Helper()
	if turns == nil {
		turns = []testmodel.Turn{{Text: "ok", Repeat: true}}
	}
	g := &gate{t: t, api: a, model: testmodel.Start(t, turns...), client: &http.Client{Transport: &http.Transport{}}}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	g.url = "http://" + listener.Addr().String()
	transport, err := httpclient.Transport(upstream.Settings{})
	must(t, err)
	g.serve(listener, g.model.Policy(a.policy)+settings, transport)
	return g
}

func (g *gate) serve(listener net.Listener, policy string, transport http.RoundTripper) {
	g.server = proxy.New(g.audit)
	done := make(chan error)
	go func() { done <- g.server.Serve(listener) }()
	g.t.Cleanup(func() {
		g.client.CloseIdleConnections()
		must(g.t, g.server.Close())
		must(g.t, <-done)
	})
	g.grant = proxy.Grant{
		Expires: time.Now().Add(time.Hour), Audit: g.audit, Transcript: g.transcribe,
		Inference: testenv.Policy(g.t, policy).Inference, Key: realKey, Transport: transport,
	}
	g.regrant(func(*proxy.Grant) {})
}

// regrant moves the gate's requests to a new grant with a new token.
func (g *gate) regrant(change func(*proxy.Grant)) {
	g.grant.Token = secret.NewToken()
	change(&g.grant)
	var err error
	g.lease, err = g.server.Open(g.grant)
	must(g.t, err)
}

// request carries the token, and the further headers as names and values in turn.
func (g *gate) request(ctx context.Context, path, body string, header ...string) *http.Request {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, g.url+path, strings.NewReader(body))
	must(g.t, err)
	r.Header.Set("Authorization", "Bearer "+g.grant.Token)
	for pair := range slices.Chunk(header, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

// answer is a whole reply. err is set when it broke off.
type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func (g *gate) do(r *http.Request) answer {
	response, err := g.client.Transport.RoundTrip(r)
	if err != nil {
		return answer{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body), err}
}

func (g *gate) post(body string, header ...string) answer {
	return g.do(g.request(g.t.Context(), g.api.path, body, header...))
}

// record returns the one record since the last call.
func (g *gate) record() audit.Record {
	g.t.Helper()
	records := g.take()
	if len(records) != 1 {
		g.t.Fatalf("want one record, got %+v", records)
	}
	return records[0]
}

// passed checks that a request went through, and returns its record and what the model received.
func (g *gate) passed(a answer) (audit.Record, testmodel.Request) {
	g.t.Helper()
	if a.status != http.StatusOK || a.err != nil {
		g.t.Fatalf("want a reply, got %d %s %v", a.status, a.body, a.err)
	}
	record, received := g.record(), g.model.Requests()
	if record.Decision != audit.Allow || record.Boundary != audit.Network || len(received) == 0 {
		g.t.Fatalf("the record is %+v, and the model got %d requests", record, len(received))
	}
	return record, received[len(received)-1]
}

// refused checks the reply and the record of a refusal, and returns the reply's message.
func (g *gate) refused(a answer, status int, boundary audit.Boundary, words string) string {
	g.t.Helper()
	var body struct {
		Type  string
		Error struct{ Type, Message, Code string }
	}
	if err := json.Unmarshal([]byte(a.body), &body); err != nil || a.status != status || !strings.Contains(body.Error.Message, words) {
		g.t.Fatalf("want %d with %q, got %d %s %v", status, words, a.status, a.body, a.err)
	}
	if anthropic := g.api.policy == "anthropic"; (body.Type == "error") != anthropic || (body.Error.Code == "") != anthropic || body.Error.Type == "" {
		g.t.Errorf("the error is not in the shape of %s: %s", g.api.policy, a.body)
	}
	if a.header.Get("X-Should-Retry") != "false" {
		g.t.Errorf("the reply invites a retry: %v", a.header)
	}
	if r := g.record(); r.Decision != audit.Deny || r.Boundary != boundary || !strings.Contains(r.Reason, words) {
		g.t.Errorf("want %s/deny with %q, got %+v", boundary, words, r)
	}
	return body.Error.Message
}

// stillWorks checks that the model has got nothing so far, and that an allowed request reaches it.
func (g *gate) stillWorks() {
	g.t.Helper()
	if got := g.model.Requests(); len(got) > 0 {
		g.t.Fatalf("the model received %s %s", got[0].Path, got[0].Body)
	}
	g.passed(g.post(g.api.body()))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func contains[T string | []byte](t testing.TB, text T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			t.Errorf("want %s in %.2000s", part, text)
		}
	}
}

func lacks[T string | []byte](t testing.TB, text T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(string(text), part) {
			t.Errorf("want no %s in %.2000s", part, text)
		}
	}
}

// hold returns a Pause that stops before one event until the call is cancelled, and says when it is there.
func hold(event int) (pause func(context.Context, int), reached chan context.Context) {
	reached = make(chan context.Context, 1)
	return func(ctx context.Context, at int) {
		if at == event {
			reached <- ctx
			<-ctx.Done()
		}
	}, reached
}
