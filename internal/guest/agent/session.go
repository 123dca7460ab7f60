package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"triagebox/internal/inside"
	"triagebox/internal/text"
)

const (
	// maxIdle is how many turns in a row may call no tool.
	maxIdle = 3
	// lastTurns is how many turns before the end the model is told to submit. It may need to mend.
	lastTurns = 3

	submitNow = "Your turns, time or budget are nearly used up. Call submit_advisory now with what you have, as needs_review if you are not sure."
)

// session is a triage with a model.
type session struct {
	*triage
	provider model
	talk     *conversation
	// hurry is when the model is told to submit, or zero.
	hurry time.Time

	turns, idle           int
	input, cached, output int64
	// notes and draft are the model's latest words and submission, in case it does not finish.
	notes     string
	draft     json.RawMessage
	submitted bool
}

func (t *triage) investigate(ctx context.Context) error {
	remote, err := t.gate.tools(ctx)
	if err != nil {
		return err
	}
	s := &session{triage: t, provider: t.provider(&http.Client{Transport: t.gate.transport})}
	s.talk = newConversation(t.systemPrompt(), append(t.localTools(), remote...), t.task, t.window-t.maxOutput())
	working := ctx
	if !t.deadline.IsZero() {
		// Stop in time to submit what there is.
		left := time.Until(t.deadline)
		s.hurry = t.deadline.Add(-left / 4)
		var cancel context.CancelFunc
		working, cancel = context.WithDeadline(ctx, t.deadline.Add(-min(max(left/10, 2*time.Second), left/2, 2*time.Minute)))
		defer cancel()
	}
	t.say("Asking %s, for at most %d turns.", t.model, t.maxTurns)
	why, err := s.loop(working)
	t.say("Used %d turns, %d tokens in (%d of them cached) and %d out.", s.turns, s.input, s.cached, s.output)
	if err = cmp.Or(ctx.Err(), err); err != nil || s.submitted {
		return err
	}
	return t.submitOwn(ctx, t.unfinished(why, s.draft, s.notes))
}

// loop runs until the model has submitted, or else says why it has not.
func (s *session) loop(ctx context.Context) (why string, err error) {
	for !s.submitted {
		switch {
		case s.turns == s.maxTurns:
			return fmt.Sprintf("the model used all %d turns, which `agent.max_turns` sets", s.maxTurns), nil
		case s.idle == maxIdle:
			return "the model stopped calling tools", nil
		}
		r, err := s.ask(ctx)
		if err != nil {
			return s.stopped(ctx, err)
		}
		s.take(r)
		if s.talk.add(s.answer(ctx, r)) {
			s.say("Shortened the conversation to fit the model's window.")
		}
	}
	return "", nil
}

// stopped tells running out from being broken. An advisory would hide the latter from the admin.
func (s *session) stopped(ctx context.Context, err error) (why string, _ error) {
	switch kind := classify(err); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "the job's time ran out", nil
	case kind == overBudget:
		if !strings.Contains(err.Error(), "request_budget") {
			s.lastWord(ctx)
		}
		return fmt.Sprintf("the job's budget ran out (%v)", err), nil
	case kind == badKey:
		return "", fmt.Errorf("the model's key was refused (%w): check inference.key_file with `triagebox doctor`", err)
	case s.turns == 0:
		return "", fmt.Errorf("the model gave no answer (%w): check [inference] with `triagebox doctor`", err)
	}
	return fmt.Sprintf("the model stopped answering (%v)", err), nil
}

// lastWord asks for a draft with a much shorter prompt, which what is left of a budget may pay for.
func (s *session) lastWord(ctx context.Context) {
	if len(s.talk.history) == 0 {
		return
	}
	s.talk.history[len(s.talk.history)-1].notice = submitNow
	if !s.talk.shrink(4) {
		return
	}
	s.say("The budget is nearly spent. Asking for what the model has.")
	r, err := s.provider.ask(ctx, s.talk)
	if err != nil {
		return
	}
	s.take(r)
	for _, c := range r.calls {
		if c.name == inside.ToolSubmitAdvisory && c.fault == "" {
			s.draft = c.arguments
		}
	}
}

// take counts a reply, and makes it fit to go back into the history.
func (s *session) take(r *reply) {
	s.turns++
	s.input, s.cached, s.output = s.input+r.input, s.cached+r.cached, s.output+r.output
	s.talk.calibrate(r.input)
	if strings.TrimSpace(r.text) != "" {
		s.notes = r.text
		s.say("[%d] %s", s.turns, r.text)
	} else if len(r.calls) == 0 {
		r.text = "(no reply)"
	}
	for i := range r.calls {
		if id := r.calls[i].id; id == "" || slices.ContainsFunc(r.calls[:i], func(c call) bool { return c.id == id }) {
			r.calls[i].id = fmt.Sprintf("call_%d_%d", s.turns, i)
		}
	}
	if n := len(r.calls); n > 0 && r.truncated {
		r.calls[n-1].fault = "your reply reached the output limit, so this call was not made; send it again, shorter"
	}
	if s.idle++; len(r.calls) > 0 {
		s.idle = 0
	}
}

func (s *session) answer(ctx context.Context, r *reply) exchange {
	e := exchange{reply: r, results: make([]result, len(r.calls))}
	for i, c := range r.calls {
		if s.submitted {
			break
		}
		s.say("[%d] %s %s", s.turns, c.name, text.Line(string(c.arguments), 160))
		out, err := s.call(ctx, c)
		if err != nil {
			s.say("[%d] %s failed: %v", s.turns, c.name, err)
			out = "Error: " + err.Error()
		}
		e.results[i] = result{shorten(cmp.Or(strings.TrimRight(out, " \t\r\n"), "(no output)"), s.talk.resultSize()), err != nil}
	}
	switch left := s.maxTurns - s.turns; {
	case left <= lastTurns || !s.hurry.IsZero() && time.Now().After(s.hurry):
		e.notice = submitNow
	case len(r.calls) == 0 && r.truncated:
		e.notice = "Your reply reached the output limit. Think and write less, and go on with a tool call."
	case len(r.calls) == 0:
		e.notice = "Nobody reads plain replies. Go on with a tool call, or finish with submit_advisory."
	}
	return e
}

func (s *session) call(ctx context.Context, c call) (string, error) {
	i := slices.IndexFunc(s.talk.tools, func(t tool) bool { return t.name == c.name })
	switch {
	case c.fault != "":
		return "", errors.New(c.fault)
	case i < 0:
		var names []string
		for _, t := range s.talk.tools {
			names = append(names, t.name)
		}
		return "", fmt.Errorf("there is no tool %q; the tools are %s", c.name, strings.Join(names, ", "))
	}
	out, err := s.talk.tools[i].run(ctx, c.arguments)
	if c.name == inside.ToolSubmitAdvisory {
		s.draft = c.arguments
		s.submitted = err == nil || isFinal(err)
		if err == nil {
			s.say("The gate accepted the advisory. The host sets the final verdict.")
		}
	}
	return out, err
}
