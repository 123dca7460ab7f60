package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"triagebox/internal/httpclient"
	"triagebox/internal/inference"
	"triagebox/internal/retry"
)

// model is one provider's API. ask makes one attempt.
type model interface {
	ask(ctx context.Context, c *conversation, s settings) (*reply, error)
}

// settings can change between two calls, after a refusal or once the real window is known.
type settings struct {
	model, reasoning string
	maxOutput        int
}

// reply is a model's turn, in no provider's words.
type reply struct {
	text     string
	calls    []call
	thoughts []thought
	// details, extra and phase are for OpenRouter, Gemini and the Responses API, which want them back.
	details   []reasoningDetail
	extra     *extraContent
	phase     string
	truncated bool
	// refusal is the provider's category, if it would not do the work.
	refusal string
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
	extra     *extraContent
}

// thought is reasoning that a provider wants back unchanged. kind is its block type or field name.
type thought struct {
	kind, text, signature string
	// before is the number of calls that came before it.
	before int
	// item is its form in the Responses API.
	item *responsesItem
}

// inOrder visits the parts of a reply as the model made them.
func (r *reply) inOrder(think func(thought), write func(string), use func(call)) {
	for i := 0; i <= len(r.calls); i++ {
		for _, t := range r.thoughts {
			if t.before == i {
				think(t)
			}
		}
		if i == 0 && strings.TrimSpace(r.text) != "" {
			write(r.text)
		}
		if i < len(r.calls) {
			use(r.calls[i])
		}
	}
}

// ask gets one reply. The SDKs retry neither a stream that breaks nor where the log can see it, so
// their own retries are off.
func (s *session) ask(ctx context.Context) (r *reply, err error) {
	const fewAttempts, manyAttempts, longestPause = 4, 9, 5 * time.Minute
	made, present := 0, s.turns > 0 // a model that is there is worth waiting for
	plan := retry.Plan{Attempts: manyAttempts, First: s.backoff, Log: func(line string) { s.say("The model call failed: %s.", line) }}
	err = plan.Do(ctx, func() error {
		r, err = s.askWithinWindow(ctx)
		if classify(err) == refused && s.fallback != "" && s.model != s.fallback {
			s.say("%s: %v. Asking %s instead.", s.model, err, s.fallback)
			s.model = s.fallback
			s.talk.fold() // one model's signed thoughts are no good to another
			r, err = s.askWithinWindow(ctx)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		kind := classify(err)
		made, present = made+1, present || kind == busy
		if _, small := errors.AsType[smallWindow](err); small || kind != transient && kind != busy || !present && made == fewAttempts {
			return err
		}
		again := &retry.Transient{Err: err}
		if e, ok := errors.AsType[*serverError](err); ok {
			again.RetryAfter = min(httpclient.RetryAfter(e.header), longestPause)
		}
		return again
	})
	return r, err
}

// askOnce never returns a reply to a prompt that was cut, or a refusal, as a reply.
func (s *session) askOnce(ctx context.Context) (*reply, error) {
	r, err := s.provider.ask(ctx, s.talk, settings{s.model, s.reasoning, s.maxOutput()})
	if e, ok := errors.AsType[*serverError](err); ok {
		if inference.IsRefusal(e.code) {
			return nil, refusal(e.code)
		}
		return nil, e
	}
	if err != nil {
		return nil, err
	}
	s.used = usage{s.used.input + r.input, s.used.cached + r.cached, s.used.output + r.output}
	if r.refusal != "" {
		return nil, refusal(r.refusal)
	}
	if err := s.checkWhole(r); err != nil {
		return nil, err
	}
	return r, nil
}
