// Package testmodel is a scripted model for tests. It speaks Anthropic Messages, OpenAI Chat Completions
// and OpenAI Responses, streaming or not, under any path prefix, and records what it receives.
//
//	model := testmodel.Start(t,
//		testmodel.Use("get_report", nil),
//		testmodel.Turn{Status: 529},
//		testmodel.Say("Done."),
//	)
//	policy := model.Policy("anthropic")
package testmodel

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Name is the model that Server.Policy lists.
const Name = "scripted"

// Turn is the answer to one request.
type Turn struct {
	Thinking string
	Text     string
	Calls    []Call
	// Truncated ends the reply as if it had reached the output limit.
	Truncated bool
	// Refusal ends it as a provider that won't do the work does. Only the Messages API passes on this category.
	Refusal string
	// Usage is 100 tokens in and 20 out, unless it is set or NoUsage leaves it out.
	Usage   Usage
	NoUsage bool

	// Status answers with an HTTP error whose message is Error. Error alone arrives inside a 200 stream.
	Status int
	Error  string
	Header http.Header
	// Cut drops the connection before the reply is complete.
	Cut bool
	// Pause runs before each event of a stream, counted from 0, and once before a reply that is no stream.
	Pause func(ctx context.Context, event int)

	// Func makes the turn from the request. Handler answers in its own way.
	Func    func(Request) Turn
	Handler http.HandlerFunc
	// Repeat keeps the turn for every later request.
	Repeat bool
}

// Call is a tool call by the model.
type Call struct {
	// ID is made up when it is empty.
	ID   string
	Name string
	// Namespace groups tools in the Responses API.
	Namespace string
	// Custom makes it a call of a Responses tool that takes free text, which is then in Arguments.
	Custom bool
	// Signature is what Gemini adds to a call on Chat Completions.
	Signature string
	// Arguments is sent as it is in a stream, so it may be broken JSON.
	Arguments string
}

// Usage is what a turn reports. Input leaves out the cached tokens, on every API.
type Usage struct{ Input, Output, CacheRead, CacheWrite int64 }

// Say is a turn of plain text.
func Say(text string) Turn { return Turn{Text: text} }

// Use is a turn that calls one tool. See Tool for the arguments.
func Use(tool string, arguments any) Turn { return Turn{Calls: []Call{Tool(tool, arguments)}} }

// Tool makes a call. A string is taken as JSON text, nil as no arguments, and the rest is marshalled.
func Tool(name string, arguments any) Call {
	switch a := arguments.(type) {
	case nil:
		return Call{Name: name, Arguments: "{}"}
	case string:
		return Call{Name: name, Arguments: a}
	}
	return Call{Name: name, Arguments: string(marshal(arguments))}
}

// Always answers every request with what f returns.
func Always(f func(Request) Turn) Turn { return Turn{Func: f, Repeat: true} }

// Model is the handler. A request past the end of the script gets status 400.
type Model struct {
	mu       sync.Mutex
	turns    []Turn
	requests []Request
	// opinions answer the built-in agent's second look.
	opinions []Turn
	// window is set when the model poses as Ollama.
	window int
}

// PoseAsOllama gives replies Ollama's marks, and has /api/ps tell that window. It cuts nothing by itself.
func (m *Model) PoseAsOllama(window int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window = window
}

// OpinionTool is the tool that ends the built-in agent's second look.
const OpinionTool = "give_opinion"

// Opinion is a turn that ends a second look.
func Opinion(holds bool, reason string) Turn {
	return Use(OpinionTool, object{"draft_holds": holds, "reason": reason})
}

// SecondLook scripts the built-in agent's second look, which takes none of the other turns. When these
// have run out, it agrees.
func (m *Model) SecondLook(turns ...Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.opinions = turns
}

// New returns a handler that plays the turns in order.
func New(turns ...Turn) *Model { return &Model{turns: turns} }

// Script replaces the turns that are left.
func (m *Model) Script(turns ...Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turns = turns
}

// Requests returns everything received so far, on any path.
func (m *Model) Requests() []Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

func (m *Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	request, turn := m.next(parseRequest(r, body))
	if turn.Func != nil {
		turn = turn.Func(request)
	}
	play(w, r, request, turn)
}

func (m *Model) next(r Request) (Request, Turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r.Index, r.ollama = len(m.requests), m.window > 0
	if r.ollama && r.Path == "/api/ps" { // it takes no turn
		loaded := object{"models": []object{{"name": Name + ":latest", "context_length": m.window}}}
		return r, Turn{Handler: func(w http.ResponseWriter, _ *http.Request) { send(w, marshal(loaded)) }}
	}
	m.requests = append(m.requests, r)
	script := &m.turns
	switch {
	case r.IsSecondLook() && len(m.opinions) == 0:
		return r, Opinion(true, "Nothing speaks against it.")
	case r.IsSecondLook():
		script = &m.opinions
	case r.API == "":
		return r, Turn{Status: http.StatusNotFound, Error: "no such path"}
	case r.API == CountTokens:
		return r, Turn{}
	case len(m.turns) == 0:
		return r, Turn{Status: http.StatusBadRequest, Error: "the script has no more turns"}
	}
	turn := (*script)[0]
	if !turn.Repeat {
		*script = (*script)[1:]
	}
	return r, turn
}

// Server is a Model on a loopback port.
type Server struct {
	*Model
	// URL has no path. It is the base for Anthropic's SDK; OpenAI's takes URL + "/v1".
	URL string
}

// Start serves the turns until the test ends.
func Start(t testing.TB, turns ...Turn) *Server {
	t.Helper()
	model := New(turns...)
	server := httptest.NewServer(model)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return &Server{Model: model, URL: server.URL}
}

// BaseURL is what a policy or an SDK takes for the API "anthropic" or "openai".
func (s *Server) BaseURL(api string) string {
	if api == "openai" {
		return s.URL + "/v1"
	}
	return s.URL
}

// Policy returns an [inference] table for this server. More of the table's keys may be appended.
func (s *Server) Policy(api string) string {
	return fmt.Sprintf("[inference]\napi = %q\nurl = %q\nmodels = [%q]\n", api, s.BaseURL(api), Name)
}

type object = map[string]any

func marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return data
}

func (t Turn) withDefaults(r Request) Turn {
	if t.Usage == (Usage{}) {
		t.Usage = Usage{Input: 100, Output: 20}
	}
	if t.Pause == nil {
		t.Pause = func(context.Context, int) {}
	}
	t.Calls = slices.Clone(t.Calls)
	for i := range t.Calls {
		if t.Calls[i].ID == "" {
			t.Calls[i].ID = fmt.Sprintf("call_%d_%d", r.Index, i)
		}
	}
	return t
}

// stopReason picks one of an API's four words for why the turn ended.
func (t Turn) stopReason(refused, truncated, called, done string) string {
	switch {
	case t.Refusal != "":
		return refused
	case t.Truncated:
		return truncated
	case len(t.Calls) > 0:
		return called
	}
	return done
}
