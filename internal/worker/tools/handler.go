package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/workermsg"
)

const (
	// maxParallel bounds the memory that requests take. Further ones wait, unread.
	maxParallel = 8
	bodyTimeout = 30 * time.Second
)

// Handler serves one grant. Its caller has already checked the token.
type Handler struct {
	config  Config
	records *records
	remotes []*remote
	slots   chan struct{}

	// ended cancels the requests in flight, and each holds serving for reading.
	ended   context.Context
	end     context.CancelFunc
	serving sync.RWMutex

	// writing orders writes by both routes, so that none slips in after the one that finalises.
	writing sync.Mutex
	held    held
	kept    bool
}

// New opens no connection: an upstream is first contacted when the sandbox lists or calls its tools.
func New(ctx context.Context, config Config) (*Handler, error) {
	if config.Receiver == nil || config.Audit == nil || config.ReportID == "" {
		return nil, errors.New("the MCP gate needs a report id, a receiver and an audit log")
	}
	h := &Handler{config: config, records: newRecords(config.Audit), slots: make(chan struct{}, maxParallel)}
	upstreams := config.Servers
	if config.Tracker != nil {
		upstreams = append([]workermsg.Server{{Tools: config.Tracker.Tools}}, upstreams...)
	}
	for _, u := range upstreams {
		r, err := newRemote(u, config.Relay, config.Probe)
		if err != nil {
			return nil, err
		}
		h.remotes = append(h.remotes, r)
	}
	h.ended, h.end = context.WithCancel(ctx)
	return h, nil
}

// Close cuts the calls in flight, records the refusals that were only counted, and returns the held writes
// in order. It returns none if a decision could not be recorded.
func (h *Handler) Close() []tracker.Call {
	h.end()
	h.serving.Lock()
	defer h.serving.Unlock()
	for _, r := range h.remotes {
		if r.client != nil {
			r.client.Close()
		}
	}
	if !h.records.flush() {
		return nil
	}
	return h.held.calls
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(h.ended, cancel)()
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-ctx.Done():
	}
	status, reply := h.serve(ctx, w, r)
	if reply == nil {
		w.WriteHeader(status)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, reply, jsontext.AllowInvalidUTF8(true)) // fails only if the client has left
}

// response is a JSON-RPC reply.
type response struct {
	JSONRPC string         `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Result  *result        `json:"result,omitzero"`
	Error   *refusal       `json:"error,omitzero"`
}

func (r *refusal) reply(id jsontext.Value) (int, *response) {
	if id == nil {
		return max(r.status, http.StatusBadRequest), &response{JSONRPC: "2.0", Error: r}
	}
	return r.status, &response{JSONRPC: "2.0", ID: id, Error: r}
}

func (h *Handler) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) (int, *response) {
	h.serving.RLock()
	defer h.serving.RUnlock()
	if ctx.Err() != nil || h.ended.Err() != nil || h.records.broken() {
		return unavailable().reply(nil)
	}
	route := r.URL.EscapedPath()
	if route != inside.MCPPath && (route != inside.TrackerMCPPath || h.config.Tracker == nil) {
		h.records.deny(audit.Credentials, r.Method+" "+route, "no MCP server is at this path")
		return (&refusal{status: http.StatusNotFound, Code: codeInvalidRequest, Message: "no MCP server is at this path"}).reply(nil)
	}
	if r.Method != http.MethodPost {
		// Stock clients ask for a stream with GET, and the protocol's answer for "there is none" is 405.
		if r.Method != http.MethodGet {
			h.records.deny(audit.Tools, r.Method+" "+route, "only POST is served")
		}
		w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, nil
	}
	var req request
	body, refused := readBody(ctx, w, r)
	if refused == nil {
		req, refused = parse(r.Header, body)
	}
	if refused != nil {
		h.records.deny(audit.Tools, req.target(), refused.Message)
		return refused.reply(req.id)
	}
	if req.id == nil {
		return http.StatusAccepted, nil
	}
	res, refused := h.answer(ctx, route, &req)
	if h.records.broken() {
		refused = unavailable()
	}
	if refused != nil {
		return refused.reply(req.id)
	}
	if req.revision == stateless {
		res.Type = "complete"
	}
	return http.StatusOK, &response{JSONRPC: "2.0", ID: req.id, Result: res}
}

func unavailable() *refusal {
	return &refusal{status: http.StatusServiceUnavailable, Code: codeInternal, Message: "the gate is closed"}
}

func readBody(ctx context.Context, w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	tooLarge := malformed(codeInvalidRequest, "the request is larger than %s", policy.Size(maxRequestSize))
	tooLarge.status = http.StatusRequestEntityTooLarge
	if r.ContentLength > maxRequestSize {
		return nil, tooLarge
	}
	// A writer without deadlines has no connection to wait on.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout))
	cut := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = connection.SetReadDeadline(time.Now())
		close(cut)
	})
	body, err := io.ReadAll(io.LimitReader(r.Body, maxRequestSize+1))
	if !stop() {
		<-cut
	}
	if err != nil {
		return nil, &refusal{status: http.StatusRequestTimeout, Code: codeInvalidRequest,
			Message: fmt.Sprintf("the whole request did not arrive within %s", bodyTimeout)}
	}
	if len(body) > maxRequestSize {
		return nil, tooLarge
	}
	_ = connection.SetReadDeadline(time.Time{})
	return body, nil
}
