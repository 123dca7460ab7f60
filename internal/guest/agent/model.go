package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// model is one provider's API. ask makes one attempt, and returns a *Refusal if the server said no.
type model interface {
	ask(ctx context.Context, c *conversation) (*reply, error)
}

// reply is a model's turn, in neither provider's words.
type reply struct {
	text      string
	calls     []call
	thoughts  []thought
	details   []reasoningDetail
	truncated bool
	// input counts the whole prompt, of which cached came from the provider's cache.
	input, cached, output int64
}

type call struct {
	id, name string
	// arguments is always a JSON object, so that the call can go back into the history. If the model's
	// were none, fault says why.
	arguments json.RawMessage
	fault     string
}

// thought is reasoning that a provider wants back unchanged. kind is its block type or field name.
type thought struct {
	kind, text, signature string
	// before is the number of calls that came before it.
	before int
}

var errCut = errors.New("the reply was cut off")

// Refusal is an error in a provider's shape, from the provider or the gate.
type Refusal struct {
	Status  int
	Message string
	header  http.Header
}

func newRefusal(status int, message string, response *http.Response) *Refusal {
	r := &Refusal{Status: status, Message: message}
	if response != nil {
		r.header = response.Header
	}
	return r
}

func (r *Refusal) Error() string { return fmt.Sprintf("status %d: %s", r.Status, r.Message) }

// failure is what an error means for the triage.
type failure int

const (
	transient failure = iota
	busy
	overBudget
	overWindow
	badKey
	permanent
)

func classify(err error) failure {
	r, ok := errors.AsType[*Refusal](err)
	if !ok {
		return transient
	}
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(p string) bool { return strings.Contains(strings.ToLower(r.Message), p) })
	}
	switch {
	case r.header.Get("x-should-retry") == "false" && says("token_budget", "request_budget", "byte_budget"):
		return overBudget // the gate names the policy's key
	case r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden:
		return badKey
	case r.Status == http.StatusRequestEntityTooLarge,
		r.Status == http.StatusBadRequest && says("too long", "context length", "context window", "context size", "context limit", "maximum context",
			"tokens exceed the configured limit", "input token count", "maximum model length"):
		return overWindow
	case r.header.Get("x-should-retry") == "false":
		return permanent
	case r.Status == http.StatusTooManyRequests || r.Status == http.StatusServiceUnavailable || r.Status == 529:
		return busy
	case r.Status == http.StatusOK || r.Status == http.StatusRequestTimeout || r.Status == http.StatusConflict || r.Status >= 500:
		return transient
	}
	return permanent
}

// ask gets one reply. The SDKs retry neither a stream that breaks nor where the log can see it, so
// their own retries are off.
func (s *session) ask(ctx context.Context) (*reply, error) {
	retries := 3
	for attempt := 0; ; attempt++ {
		r, err := s.provider.ask(ctx, s.talk)
		if err == nil || ctx.Err() != nil {
			return r, err
		}
		kind := classify(err)
		if kind == busy || s.turns > 0 { // a model that is there is worth waiting for
			retries = 8
		}
		switch {
		case attempt >= retries:
			return nil, err
		case kind == overWindow && s.talk.shrink(2):
			s.say("The model's window is smaller than agent.context_window says. Sending less.")
			continue
		case kind != transient && kind != busy:
			return nil, err
		}
		wait := pause(err, min(s.backoff<<attempt, 60*s.backoff))
		s.say("The model call failed (%v). Trying again in %s.", err, wait.Round(100*time.Millisecond))
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// pause is how long the server asked us to wait, or else about backoff.
func pause(err error, backoff time.Duration) time.Duration {
	const longest = 5 * time.Minute
	if r, ok := errors.AsType[*Refusal](err); ok {
		if ms, err := strconv.ParseFloat(r.header.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
			return time.Duration(min(ms*float64(time.Millisecond), float64(longest)))
		}
		if seconds, err := strconv.ParseFloat(r.header.Get("Retry-After"), 64); err == nil && seconds >= 0 {
			return time.Duration(min(seconds*float64(time.Second), float64(longest)))
		}
		if at, err := http.ParseTime(r.header.Get("Retry-After")); err == nil {
			return min(max(time.Until(at), 0), longest)
		}
	}
	return backoff - rand.N(backoff/4+1)
}
