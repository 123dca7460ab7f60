package testgitlab

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
)

// Request is a request as the server received it.
type Request struct {
	Method string
	// Path is decoded and lacks the leading /gitlab: "/api/v4/projects/security/reports/issues/1".
	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
}

// Is reports whether the request has the method, or method is empty, and its path contains part.
func (r Request) Is(method, part string) bool {
	return (method == "" || r.Method == method) && strings.Contains(r.Path, part)
}

// Fault is what happens to a request in place of its usual answer. A nil Fault is no fault.
type Fault func(w http.ResponseWriter, r *http.Request, usual http.Handler)

// Drop closes the connection without acting on the request.
func Drop(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// LoseReply acts on the request, then closes the connection without an answer.
func LoseReply(_ http.ResponseWriter, r *http.Request, usual http.Handler) {
	usual.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Status answers with an error and does not act.
func Status(code int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { refuse(w, code, http.StatusText(code)) }
}

// Answer replies with any body.
func Answer(code int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

// RateLimit answers 429 with Retry-After.
func RateLimit(seconds int) Fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Retry-After", strconv.Itoa(seconds))
		http.Error(w, "Retry later", http.StatusTooManyRequests)
	}
}

// Redirect answers 302.
func Redirect(location string) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, location, http.StatusFound)
	}
}

// Intercept shows each request to choose before it is served. choose may block, runs concurrently, and
// is asked before those of earlier calls. Intercept(nil) removes them all.
func (s *Server) Intercept(choose func(Request) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	earlier := s.intercept
	s.intercept = choose
	if choose != nil && earlier != nil {
		s.intercept = func(r Request) Fault {
			if fault := choose(r); fault != nil {
				return fault
			}
			return earlier(r)
		}
	}
}

// Fail applies the fault to the next n requests for which Request.Is(method, part) holds.
func (s *Server) Fail(n int, method, part string, fault Fault) {
	var seen atomic.Int64
	s.Intercept(func(r Request) Fault {
		if r.Is(method, part) && seen.Add(1) <= int64(n) {
			return fault
		}
		return nil
	})
}

// Hold blocks the next matching request, and closes arrived when it comes. It is served on release,
// even if its client has gone by then. The end of the test releases it too.
func (s *Server) Hold(method, part string) (arrived <-chan struct{}, release func()) {
	came, released := make(chan struct{}), make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(release)
	s.Fail(1, method, part, func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
		close(came)
		<-released
		usual.ServeHTTP(w, r)
	})
	return came, release
}

// SetDown makes every request fail with 503, or ends that.
func (s *Server) SetDown(down bool) { s.locked(func() { s.down = down }) }

// Requests returns every request so far, also those that met a fault.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count says for how many requests so far Request.Is(method, part) holds.
func (s *Server) Count(method, part string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r Request) bool { return !r.Is(method, part) }))
}

// Received reports whether the body of any request so far held the text, which JSON must not need to escape.
func (s *Server) Received(text string) bool {
	return slices.ContainsFunc(s.Requests(), func(r Request) bool { return bytes.Contains(r.Body, []byte(text)) })
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	request := Request{Method: r.Method, Path: strings.TrimPrefix(r.URL.Path, prefix), Query: r.URL.Query(), Header: r.Header.Clone(), Body: body}
	s.mu.Lock()
	s.requests = append(s.requests, request)
	choose, down := s.intercept, s.down
	s.mu.Unlock()

	var fault Fault
	if down {
		fault = Status(http.StatusServiceUnavailable)
	} else if choose != nil {
		fault = choose(request)
	}
	if fault != nil {
		fault(w, r, s.routes)
		return
	}
	s.routes.ServeHTTP(w, r)
}
