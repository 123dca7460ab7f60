package proxy

import (
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/worker/flood"
	"triagebox/internal/worker/proxy/schema"
)

// Grant is all that one token may do.
type Grant struct {
	Token   string
	Expires time.Time
	Audit   audit.Sink

	// Inference is nil when there is no model. Key is empty for a model that needs none.
	Inference *policy.Inference
	Key       string
	Transport http.RoundTripper
	// Transcript takes each line of transcript.jsonl, without a newline, one call at a time. A line may be
	// a few times the policy's max_request_size, and is valid only during the call. It may be nil.
	Transcript func(line []byte) error

	// MCP gets the authenticated requests under /mcp, without their credentials. It may be nil.
	MCP http.Handler
}

// Totals is what a grant sent to its model.
type Totals struct {
	Requests  int64       `json:"requests"`
	BytesSent int64       `json:"bytes_sent"`
	Usage     audit.Usage `json:"usage"`
}

// Answer is a model's latest reply. Refusal is the provider's category, if it would not do the work.
type Answer struct{ Model, Refusal string }

// Lease is a grant in force.
type Lease struct {
	server *Server
	grant  Grant
	// ctx ends when the grant does, and its cause says why.
	ctx      context.Context
	end      context.CancelCauseFunc
	expiry   *time.Timer
	handlers sync.WaitGroup

	denials    *flood.Counter
	budget     *budget
	transcript *transcript
	scrubber   scrubber
	// windows has an entry for each of the policy's models.
	windows map[string]*window
	last    atomic.Pointer[Answer]
}

var (
	errExpired    = errors.New("the gate token has expired")
	errRevoked    = errors.New("the gate token has been revoked")
	errUnrecorded = errors.New("the gate token has been withdrawn, because the host can't record its use")
)

// Open puts a grant in force until it expires or is revoked.
func (s *Server) Open(g Grant) (*Lease, error) {
	switch {
	case g.Token == "" || g.Expires.IsZero() || g.Audit == nil:
		return nil, errors.New("a grant needs a token, an expiry and an audit sink")
	case g.Inference != nil && g.Transport == nil:
		return nil, errors.New("a grant with a model needs a transport")
	}
	l := &Lease{
		server: s, grant: g, budget: newBudget(g.Inference),
		transcript: newTranscript(g.Transcript), scrubber: newScrubber(g.Key),
	}
	l.denials, l.windows = newDenials(l.record), map[string]*window{}
	for _, model := range l.budget.policy.Models {
		l.windows[model] = &window{}
	}
	l.last.Store(&Answer{})

	s.mu.Lock()
	defer s.mu.Unlock()
	key := sha256.Sum256([]byte(g.Token))
	if s.leases[key] != nil {
		return nil, errors.New("the token belongs to another grant")
	}
	l.ctx, l.end = context.WithCancelCause(context.Background())
	l.expiry = time.AfterFunc(time.Until(g.Expires), func() { l.end(errExpired) })
	s.leases[key] = l
	return l, nil
}

// newDenials counts refusals. Callers ignore its errors: the request is refused either way, and the
// sink's owner fails the job.
func newDenials(sink audit.Sink) *flood.Counter {
	return &flood.Counter{Sink: sink, Repeats: 20, Group: func(audit.Record) string { return "http other requests" }}
}

// Revoke ends the grant, cuts its calls in flight, and returns once all their records are written.
// It is safe to repeat.
func (l *Lease) Revoke() Totals {
	s, key := l.server, sha256.Sum256([]byte(l.grant.Token))
	s.mu.Lock()
	if s.leases[key] == l {
		delete(s.leases, key)
	}
	s.mu.Unlock()
	l.expiry.Stop()
	l.end(errRevoked)
	l.handlers.Wait()
	_, _ = l.denials.Flush(), s.unmatched.Flush()
	return l.budget.totals()
}

// LastAnswer is empty until a model has answered, and without a lease.
func (l *Lease) LastAnswer() Answer {
	if l == nil {
		return Answer{}
	}
	return *l.last.Load()
}

// record ends the grant when the audit log fails, so that nothing more passes unrecorded.
func (l *Lease) record(r audit.Record) error {
	r.Time = time.Now()
	err := l.grant.Audit(r)
	if err != nil {
		l.end(errUnrecorded)
	}
	return err
}

func (l *Lease) refuse(w http.ResponseWriter, r *http.Request, d *denial) {
	api := guessAPI(r)
	if l.grant.Inference != nil {
		api = l.grant.Inference.API
	}
	_ = l.denials.Add(d.record(r))
	d.answer(w, api)
}

func (l *Lease) handle(w http.ResponseWriter, r *http.Request) {
	if !time.Now().Before(l.grant.Expires) {
		l.end(errExpired) // the timer may lag
	}
	if l.ctx.Err() != nil {
		l.refuse(w, r, unauthorized(context.Cause(l.ctx).Error()))
		return
	}
	ctx, release := l.bind(w, r)
	defer release()

	// The target is matched as it was written. It is never decoded or cleaned, and never sent on.
	target, query, _ := strings.Cut(r.RequestURI, "?")
	if l.grant.MCP != nil && isMCPPath(target) {
		r = r.Clone(ctx)
		r.Header.Del("Authorization")
		r.Header.Del("X-Api-Key")
		l.grant.MCP.ServeHTTP(w, r)
		return
	}
	if l.grant.Inference == nil {
		l.refuse(w, r, forbidden("the gate serves only "+inside.MCPPath+": the policy has no [inference] table, so there is no model"))
		return
	}
	route := schema.Find(l.grant.Inference.API, r.Method, target)
	if route == nil {
		l.refuse(w, r, forbidden("the gate serves only "+inside.MCPPath+", "+schema.Describe(l.grant.Inference.API)))
		return
	}
	c := &call{lease: l, route: route, query: query, w: w}
	if d := c.run(r.WithContext(ctx)); d != nil {
		l.refuse(w, r, d)
	}
}

func isMCPPath(target string) bool {
	return strings.HasPrefix(target+"/", inside.MCPPath+"/") && path.Clean(target) == strings.TrimSuffix(target, "/") &&
		!strings.Contains(target, "%")
}

// cutGrace is how long a client gets to read why its call was cut.
const cutGrace = 100 * time.Millisecond

// bind ties a request to the lease. When that ends, so do the request's context and any read or write
// that the client is holding up.
func (l *Lease) bind(w http.ResponseWriter, r *http.Request) (ctx context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(r.Context())
	cut := make(chan struct{})
	stop := context.AfterFunc(l.ctx, func() {
		defer close(cut)
		cancel(context.Cause(l.ctx))
		conn := http.NewResponseController(w)
		_ = conn.SetReadDeadline(time.Now()) // these fail only on a closed connection
		_ = conn.SetWriteDeadline(time.Now().Add(cutGrace))
	})
	return ctx, func() {
		if !stop() {
			<-cut
		}
		cancel(nil)
	}
}
