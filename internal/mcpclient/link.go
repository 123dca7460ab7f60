package mcpclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"sync/atomic"
	"time"

	"triagebox/internal/httpclient"
)

// Kind sorts failures by what the caller can do about them.
type Kind int

// The kinds.
const (
	Refused      Kind = iota // the same request would fail again
	Unauthorised             // the credential is wrong, spent or expired
	Busy                     // the server failed, or asked for a pause
	Unreachable              // no whole reply came, so the call may or may not have run
)

// Error is a failed exchange. Its message is one line, without the credential.
type Error struct {
	Kind       Kind
	Message    string
	RetryAfter time.Duration
	// SessionLost says that the server had forgotten the session, and so ran nothing.
	SessionLost bool
	// Lasting says that no pause would help, as with a certificate that is not trusted.
	Lasting bool
}

func (e *Error) Error() string { return e.Message }

// goodbyeTimeout keeps a silent server from holding up the end of a job.
const goodbyeTimeout = time.Second

// link carries one session's requests. After a fault it sends nothing more, so that the SDK's fallbacks
// neither hide the fault nor ignore a Retry-After.
type link struct {
	*endpoint
	fault atomic.Pointer[Error]
}

func (l *link) fail(e *Error) *Error {
	l.fault.CompareAndSwap(nil, e)
	return e
}

func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	if fault := l.fault.Load(); fault != nil {
		return nil, fault
	}
	ctx := r.Context()
	if r.Method == http.MethodDelete {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, goodbyeTimeout, errors.New("the server did not end the session in time"))
		defer cancel() // nobody reads the reply's body
	}
	r = r.Clone(ctx)
	httpclient.Authorise(r.Header, l.server.AuthHeader, l.server.Token)
	resp, err := l.transport.RoundTrip(r)
	if err != nil {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return nil, l.fail(&Error{Kind: Unreachable, Message: err.Error(), Lasting: untrusted})
	}
	if fault := judge(r, resp); fault != nil {
		if resp.StatusCode >= http.StatusBadRequest && mediaType(resp) != "text/html" {
			// A longer body is left out whole: a cut could leave half of an echoed credential.
			if body, _ := io.ReadAll(io.LimitReader(resp.Body, 4096)); len(body) > 0 && len(body) < 4096 {
				fault.Message += ": " + string(body)
			}
		}
		_ = resp.Body.Close()
		return nil, l.fail(fault)
	}
	resp.Body = &boundedBody{ReadCloser: resp.Body, link: l, left: l.maxReply}
	return resp, nil
}

// judge returns nil for a reply that the SDK should see. It never passes a redirect.
func judge(r *http.Request, resp *http.Response) *Error {
	status := resp.StatusCode
	fault := &Error{Message: fmt.Sprintf("HTTP %d %s", status, http.StatusText(status))}
	switch {
	case status == http.StatusOK && mediaType(resp) == "text/html":
		fault.Message = "the reply is a web page, not MCP: check the URL"
	case status < http.StatusMultipleChoices:
		return nil
	case status < http.StatusBadRequest:
		fault.Message += ": redirects are not followed, so use the final URL"
	case status == http.StatusUnauthorized:
		fault.Kind = Unauthorised
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status > http.StatusNotImplemented:
		fault.Kind, fault.RetryAfter = Busy, httpclient.RetryAfter(resp.Header)
	case r.Header.Get("Mcp-Method") == "server/discover":
		return nil // older servers refuse it in many ways; the SDK goes on to initialize
	case status == http.StatusForbidden:
		fault.Kind = Unauthorised
	case status == http.StatusNotFound && r.Header.Get("Mcp-Session-Id") != "":
		fault.Kind, fault.SessionLost = Busy, r.Method == http.MethodPost
	case status >= http.StatusInternalServerError:
		fault.Kind, fault.RetryAfter = Busy, httpclient.RetryAfter(resp.Header)
	}
	return fault
}

func mediaType(resp *http.Response) string {
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	return kind
}

type boundedBody struct {
	io.ReadCloser
	link *link
	left int64
}

func (b *boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.link.fail(&Error{Kind: Refused, Message: fmt.Sprintf("the reply is larger than %d bytes", b.link.maxReply)})
	}
	return n, err
}
