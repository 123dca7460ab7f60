package proxy

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"triagebox/internal/worker/proxy/jsontree"
)

// maxReply bounds a reply that is no stream, and one event of a stream.
const maxReply = 16 << 20

var errReplyTooLarge = fmt.Errorf("it sent more than %d MiB in one piece", maxReply>>20)

// replyHeaders are all of the upstream's that the sandbox sees.
var replyHeaders = []string{"Content-Type", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "Request-Id", "X-Request-Id"}

func (c *call) relay(ctx context.Context, response *http.Response) {
	c.status = response.StatusCode
	ok := c.status/100 == 2
	c.reply.free = !ok
	if !ok && c.status < http.StatusBadRequest {
		c.w.Header().Set("X-Should-Retry", "false")
		c.fail(ctx, "the model answered with a redirect, which is never followed: check inference.url in the policy", nil)
		return
	}
	body, err := decompress(response)
	if err != nil {
		c.fail(ctx, "the model's reply can't be read", err)
		return
	}
	kind := strings.ToLower(response.Header.Get("Content-Type"))
	if ok && strings.HasPrefix(kind, "text/html") {
		c.w.Header().Set("X-Should-Retry", "false")
		c.fail(ctx, "the answer is a web page, not a model's: check inference.url in the policy", nil)
		return
	}
	if ok && (strings.HasPrefix(kind, "text/event-stream") || c.stream && !strings.Contains(kind, "json")) {
		c.copyHeader(response.Header)
		c.relayStream(ctx, body)
		return
	}

	data, err := io.ReadAll(io.LimitReader(body, maxReply+1))
	if len(data) > maxReply {
		err = errReplyTooLarge
	}
	if err != nil {
		c.fail(ctx, "the model's reply broke off", err)
		return
	}
	data = c.lease.scrubber.content(data)
	root, _ := new(jsontree.Tree).Parse(data) // what can't be read is charged in full
	c.reply.whole(root)
	if !ok {
		c.reply.failure = strings.TrimSpace(fmt.Sprintf("status %d %s", c.status, c.reply.failure))
	}
	if c.reply.failure != "" {
		data = c.lease.scrubber.failure(data)
	}
	if cut := c.cutPrompt(ctx); cut != nil {
		writeError(c.w, c.route.API, http.StatusBadRequest, *cut)
		return
	}
	c.finish(c.reply.problem())
	c.copyHeader(response.Header)
	c.w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	c.w.WriteHeader(c.status)
	_, _ = c.w.Write(data) // the client may have left
}

// decompress undoes an encoding that the upstream applied unasked, since usage must be read from the reply.
func decompress(r *http.Response) (io.Reader, error) {
	switch encoding := strings.ToLower(strings.Join(r.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		return r.Body, nil
	case "gzip", "x-gzip":
		return gzip.NewReader(r.Body)
	default:
		return nil, fmt.Errorf("it is compressed with %.40q, which the gate did not ask for", encoding)
	}
}

func (c *call) copyHeader(from http.Header) {
	for _, name := range replyHeaders {
		if value := from.Get(name); value != "" {
			c.w.Header().Set(name, string(c.lease.scrubber.content([]byte(value))))
		}
	}
}

// fail ends a call of which the client has seen nothing yet.
func (c *call) fail(ctx context.Context, what string, cause error) {
	writeError(c.w, c.route.API, http.StatusBadGateway, c.abandon(ctx, what, cause))
}

// abandon finishes a call that went wrong, and returns the error for the client. The cause may name hosts
// of the company's network, so it goes only to the record.
func (c *call) abandon(ctx context.Context, what string, cause error) providerError {
	switch {
	case c.lease.ctx.Err() != nil:
		what, cause = context.Cause(c.lease.ctx).Error(), nil
	case ctx.Err() != nil || errors.Is(cause, errClientLeft):
		what, cause = errClientLeft.Error(), nil
	}
	e := providerError{Message: "triagebox: " + what, Code: "upstream_error"}
	if cause != nil {
		what += ": " + cause.Error()
		e.Message += ". The job's audit.jsonl has the cause"
	}
	c.finish(what)
	return e
}
