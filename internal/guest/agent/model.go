package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"triagebox/internal/retry"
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
	usage
}

// usage counts tokens. input is the whole prompt, of which cached came from the provider's cache.
type usage struct{ input, cached, output int64 }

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
func (s *session) ask(ctx context.Context) (r *reply, err error) {
	const fewAttempts, manyAttempts, longestPause = 4, 9, 5 * time.Minute
	made, present := 0, s.turns > 0 // a model that is there is worth waiting for
	plan := retry.Plan{Attempts: manyAttempts, First: s.backoff, Log: func(line string) { s.say("The model call failed: %s.", line) }}
	err = plan.Do(ctx, func() error {
		r, err = s.askWithinWindow(ctx)
		if err == nil || ctx.Err() != nil {
			return err
		}
		kind := classify(err)
		made, present = made+1, present || kind == busy
		if kind != transient && kind != busy || !present && made == fewAttempts {
			return err
		}
		again := &retry.Transient{Err: err}
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			again.RetryAfter = min(retry.After(refusal.header), longestPause)
		}
		return again
	})
	return r, err
}

// askWithinWindow sends less for as long as the model says that the conversation is too long.
func (s *session) askWithinWindow(ctx context.Context) (*reply, error) {
	for halvings := 0; ; halvings++ {
		r, err := s.provider.ask(ctx, s.talk)
		if err == nil || classify(err) != overWindow || halvings == 8 || !s.talk.shrink(2) {
			return r, err
		}
		s.say("The model's window is smaller than agent.context_window says. Sending less.")
	}
}
