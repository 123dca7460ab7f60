package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/httpclient"
	"triagebox/internal/inference"
	"triagebox/internal/worker/proxy/schema"
)

// call is one request on a route to the model.
type call struct {
	lease *Lease
	route *schema.Route
	query string
	w     http.ResponseWriter

	leave     func()
	header    schema.Header
	request   *schema.Request
	model     string
	stream    bool
	hideUsage bool
	granted   cost
	payload   *payload
	number    int

	status   int
	reply    reply
	finished bool
}

// editRoom is more than the gate adds to a body.
const editRoom = 128

// run checks the request, pays for it and sends it. It returns a denial only if nothing was sent.
func (c *call) run(r *http.Request) *denial {
	p, budget := c.lease.grant.Inference, c.lease.budget
	if d := c.checkHead(r); d != nil {
		return d
	}

	// A call waits for its place before its body is read, so the places bound the memory too.
	queue, cancel := context.WithTimeoutCause(r.Context(), queueTimeout, errors.New("the earlier calls did not end in time"))
	defer cancel()
	var d *denial
	if c.leave, d = budget.enter(queue); d != nil {
		return d
	}
	defer c.leave()
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(bodyTimeout)) // the read fails too, if this does
	if c.lease.ctx.Err() != nil {
		return unauthorized(context.Cause(c.lease.ctx).Error())
	}
	space := workspaces.Get().(*workspace)
	defer workspaces.Put(space)
	body, d := space.read(c.w, r, p.MaxRequestSize)
	if c.lease.ctx.Err() != nil {
		return unauthorized(context.Cause(c.lease.ctx).Error())
	}
	if d != nil {
		return d
	}

	request, refusal := c.route.Check(&space.tree, body, p)
	if refusal != nil {
		return invalid(refusal)
	}
	c.model, c.stream, c.hideUsage = request.Body.Get("model").Text(), request.Body.Get("stream").True(), request.HideUsage
	c.header.Dropped = slices.Concat(request.Dropped, c.header.Dropped)
	if c.granted, d = budget.reserve(queue, worstCase(request, len(body))); d != nil {
		return d
	}
	request.LimitOutput(c.granted.output)
	c.request, c.payload = request, newPayload(request.Body)
	defer c.payload.release()

	var err error
	if c.number, err = c.lease.transcript.request(request); err != nil {
		c.lease.end(errUnrecorded)
		budget.cancel(c.granted)
		return unauthorized(errUnrecorded.Error())
	}
	c.tellLimits()
	if c.number == 1 { // the job's start has left garbage, which an idle process keeps for minutes
		defer time.AfterFunc(inference.Waiting, debug.FreeOSMemory).Stop()
	}
	c.forward(r.Context())
	return nil
}

func (c *call) checkHead(r *http.Request) *denial {
	p := c.lease.grant.Inference
	if r.ContentLength > int64(p.MaxRequestSize) {
		return tooLarge(p.MaxRequestSize)
	}
	refusal := c.route.CheckQuery(c.query)
	if refusal == nil {
		c.header, refusal = c.route.CheckHeader(r.Header, p)
	}
	if refusal != nil {
		return invalid(refusal)
	}
	return nil
}

func worstCase(r *schema.Request, size int) cost {
	c := cost{bytes: int64(size) + editRoom, output: r.MaxOutput, replies: r.Replies}
	if r.Route.Format != schema.CountTokens {
		c.input = r.MaxInput
	}
	return c
}

// forward sends the call upstream and relays the answer. Every way out goes through finish.
func (c *call) forward(ctx context.Context) {
	c.reply.format = c.route.Format
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := c.send(httptrace.WithClientTrace(ctx, trace))
	if err != nil {
		c.reply.free = !connected.Load()
		c.fail(ctx, "the model could not be reached", err)
		return
	}
	defer response.Body.Close()
	c.relay(ctx, response)
}

func (c *call) send(ctx context.Context) (*http.Response, error) {
	g := c.lease.grant
	address := g.Inference.URL + c.route.Upstream
	if query := strings.Trim(c.query+"&"+g.Inference.Query, "&"); query != "" {
		address += "?" + query
	}
	body, _ := c.payload.open()
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, address, body)
	if err != nil {
		return nil, err
	}
	r.Header, r.ContentLength, r.GetBody = c.header.Fields, c.payload.size, c.payload.open
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Accept", "application/json, text/event-stream")
	r.Header.Set("Accept-Encoding", "identity") // a compressor holds events back
	if r.Header.Get("User-Agent") == "" {
		r.Header.Set("User-Agent", "triagebox")
	}
	httpclient.Authorise(r.Header, g.Inference.AuthHeader, g.Key)
	return g.Transport.RoundTrip(r)
}

// finish settles and records the call, once. It runs before the client gets the end of the reply, so that
// whoever has seen a reply can count on its record, and on its place being free.
func (c *call) finish(problem string) {
	if c.finished {
		return
	}
	c.finished = true
	reason := "sent to " + c.model
	if problem != "" {
		problem = string(c.lease.scrubber.failure([]byte(problem)))
		reason += ", but " + problem
	}
	usage := c.reply.charge(c.granted)
	if c.reply.inputKnown || c.reply.refusal != "" || problem == "" && c.route.Format != schema.CountTokens {
		c.lease.last.Store(&Answer{c.model, c.reply.refusal})
	}
	c.lease.budget.settle(c.granted, c.payload.size, usage)
	record := audit.Record{
		Boundary: audit.Network, Decision: audit.Allow, Target: http.MethodPost + " " + c.route.Path, Reason: reason,
		Digest: c.payload.digest(), Size: c.payload.size, Status: c.status, Dropped: c.header.Dropped, Usage: &usage, Model: c.model,
	}
	_ = c.lease.record(record) // a failure has ended the lease
	if err := c.lease.transcript.reply(c.number, record, problem, &c.reply); err != nil {
		c.lease.end(errUnrecorded)
	}
	c.leave()
}
