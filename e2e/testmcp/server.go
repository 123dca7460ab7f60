// Package testmcp has MCP servers for tests, built on the official SDK: a tracker in the manner of Kit, and
// a code search. Each listens on loopback with a private CA, and records what it received.
package testmcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Options picks the dialect. The zero value is a server with sessions that answers in event streams.
type Options struct {
	// Stateless also serves revision 2026-07-28.
	Stateless bool
	// JSON answers without event streams.
	JSON bool
}

// Call is a tool call that reached a tool.
type Call struct {
	Tool      string
	Arguments map[string]any
}

// Request is an HTTP request, whatever became of it.
type Request struct {
	Method, Path string
	Header       http.Header
	Body         string
}

// Fault spoils one tool call.
type Fault struct {
	// Tool is the tool whose next call is spoilt; empty for the next request of any kind.
	Tool string
	// Status, Header and Body are the answer, and the tool doesn't run. $ID in Body is the request's id.
	Status int
	Header http.Header
	Body   string
	// LoseReply runs the tool and then cuts the connection.
	LoseReply bool
}

// Server is a running MCP server.
type Server struct {
	// MCP takes further tools.
	MCP *mcp.Server
	// Origin is the scheme, host and port. URL is the endpoint.
	Origin, URL              string
	Token, TokenFile, CAFile string

	mu       sync.Mutex
	expired  bool
	watch    func(*http.Request)
	faults   []Fault
	calls    []Call
	requests []Request
}

// New starts a server without tools at path.
func New(t testing.TB, path string, options Options) *Server {
	t.Helper()
	dir := t.TempDir()
	s := &Server{
		MCP:   mcp.NewServer(&mcp.Implementation{Name: "testmcp", Version: "1"}, nil),
		Token: "mcp/" + rand.Text() + "+=", TokenFile: filepath.Join(dir, "token"), CAFile: filepath.Join(dir, "ca.pem"),
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.MCP },
		&mcp.StreamableHTTPOptions{Stateless: options.Stateless, JSONResponse: options.JSON})
	listener := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, path, handler) }))
	t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	s.Origin, s.URL = listener.URL, listener.URL+path
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})
	for name, data := range map[string][]byte{s.CAFile: certificate, s.TokenFile: []byte(s.Token + "\n")} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// Add adds a tool whose calls are recorded and held to its schema. An error from run is the tool's own.
func (s *Server) Add(name, schema string, run func(context.Context, *mcp.CallToolRequest, map[string]any) (*mcp.CallToolResult, error)) {
	tool := &mcp.Tool{Name: name, Description: "The server's own words on " + name + ".", InputSchema: json.RawMessage(schema)}
	if name == "find" || name == "read_report" {
		tool.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
	}
	mcp.AddTool(s.MCP, tool, func(ctx context.Context, req *mcp.CallToolRequest, arguments map[string]any) (*mcp.CallToolResult, any, error) {
		s.mu.Lock()
		s.calls = append(s.calls, Call{name, arguments})
		s.mu.Unlock()
		result, err := run(ctx, req, arguments)
		return result, nil, err
	})
}

// Text is a result with one text.
func Text(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// Spoil queues faults, each used once.
func (s *Server) Spoil(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, faults...)
}

// Watch has each later request shown to a function.
func (s *Server) Watch(watch func(*http.Request)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watch = watch
}

// Expire makes the token useless.
func (s *Server) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expired = true
}

// Calls returns the calls so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Called returns the names of the tools called so far, in order.
func (s *Server) Called() []string {
	var names []string
	for _, call := range s.Calls() {
		names = append(names, call.Tool)
	}
	return names
}

// Requests returns the requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request, path string, next http.Handler) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	fault, expired := s.receive(r, body)
	credential := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key")
	switch {
	case r.URL.Path != path:
		http.NotFound(w, r)
	case expired || credential != "Bearer "+s.Token && r.Header.Get("X-Api-Key") != s.Token:
		http.Error(w, "bad credential: "+credential, http.StatusUnauthorized) // a careless server echoes it
	case fault.LoseReply:
		next.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	case fault.Status != 0:
		for name, values := range fault.Header {
			w.Header()[name] = values
		}
		w.WriteHeader(fault.Status)
		_, _ = io.WriteString(w, fault.Body)
	default:
		next.ServeHTTP(w, r)
	}
}

func (s *Server) receive(r *http.Request, body []byte) (fault Fault, expired bool) {
	var message struct {
		ID     json.RawMessage
		Params struct{ Name string }
	}
	_ = json.Unmarshal(body, &message) // the SDK answers what is malformed
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watch != nil {
		s.watch(r)
	}
	s.requests = append(s.requests, Request{r.Method, r.URL.RequestURI(), r.Header.Clone(), string(body)})
	if i := slices.IndexFunc(s.faults, func(f Fault) bool { return f.Tool == "" || f.Tool == message.Params.Name }); i >= 0 {
		fault = s.faults[i]
		fault.Body = strings.ReplaceAll(fault.Body, "$ID", string(message.ID))
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return fault, s.expired
}
