package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/inference"
)

var errBrokeOff = errors.New("the reply was cut off")

// serverError is an error from the provider or the gate. One inside a stream has the status 200.
type serverError struct {
	status        int
	code, message string
	header        http.Header
}

func (e *serverError) Error() string { return fmt.Sprintf("status %d: %s", e.status, e.message) }

// newServerError reads an error object, bare or under "error". Gemini puts that in a list.
func newServerError(status int, body []byte) *serverError {
	type detail struct {
		Message string
		Code    json.RawMessage
	}
	var e struct {
		detail
		Error detail
	}
	_ = json.Unmarshal(bytes.Trim(body, "[] \r\n"), &e) // any other body is shown as it is
	return &serverError{
		status: status, message: cmp.Or(e.Error.Message, e.Message, string(body)),
		code: strings.Trim(cmp.Or(string(e.Error.Code), string(e.Code)), `"`),
	}
}

// gateReplies keeps the header of the latest reply, and reads every API's errors in one way.
type gateReplies struct {
	next   http.RoundTripper
	header http.Header
}

func (g *gateReplies) RoundTrip(r *http.Request) (*http.Response, error) {
	// Garbage would count towards the sandbox's limit for as long as the model works.
	defer time.AfterFunc(inference.Waiting, debug.FreeOSMemory).Stop()
	response, err := g.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if g.header = response.Header; response.StatusCode < http.StatusBadRequest {
		return response, nil
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status says enough
	failed := newServerError(response.StatusCode, body)
	failed.header = response.Header
	return nil, failed
}

// refusal is a provider's category for work that it won't do.
type refusal string

func (r refusal) Error() string {
	return "the provider refused the work, in the category `" + inference.Category(string(r)) + "`"
}

// failure is what an error means for the triage.
type failure int

const (
	transient failure = iota
	busy
	overBudget
	overWindow
	badKey
	refused
	permanent
)

func classify(err error) failure {
	if _, ok := errors.AsType[refusal](err); ok {
		return refused
	}
	e, ok := errors.AsType[*serverError](err)
	if !ok {
		return transient
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(strings.ToLower(e.message), p) })
	}
	switch {
	case e.header.Get("x-should-retry") == "false" && says("token_budget", "request_budget", "byte_budget"):
		return overBudget // the gate names the policy's key
	case e.status == http.StatusUnauthorized || e.status == http.StatusForbidden:
		return badKey
	case e.status == http.StatusRequestEntityTooLarge,
		e.status <= http.StatusBadRequest && says("too long", "context length", "context window", "context size", "context limit", "maximum context",
			"tokens exceed the configured limit", "input token count", "maximum model length"):
		return overWindow
	case e.header.Get("x-should-retry") == "false":
		return permanent
	case e.status == http.StatusTooManyRequests || e.status == http.StatusServiceUnavailable || e.status == 529:
		return busy
	case e.status == http.StatusOK || e.status == http.StatusRequestTimeout || e.status == http.StatusConflict || e.status >= 500:
		return transient
	}
	return permanent
}

// windowIn returns the window that an error names, or 0.
func windowIn(err error) int {
	named := regexp.MustCompile(`(?:context length is|context length of|context size \(|model length of|configured limit of|tokens allowed \(| >) ?(\d+)`)
	if found := named.FindStringSubmatch(err.Error()); found != nil {
		n, _ := strconv.Atoi(found[1]) // one that overflows is larger than any window
		return n
	}
	return 0
}
