package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"triagebox/internal/text"
)

const (
	// maxIdle is how many turns in a row may call no tool.
	maxIdle = 3
	// lastTurns is how many turns before the end the model is told to finish. It may need to mend.
	lastTurns = 3
)

// session is one conversation with the model. It is done when a call of lastTool succeeds.
type session struct {
	*triage
	talk *conversation
	// label starts its lines in the log.
	label    string
	lastTool string
	// finishNow is what the model is told when little is left of maxTurns or a budget, or at hurry, unless that is zero.
	finishNow string
	maxTurns  int
	hurry     time.Time

	turns, idle int
	// notes are the model's latest words, in case it does not finish.
	notes string
	done  bool
}

// The ways in which a model that answers can fail to finish.
var (
	errNoTurns = errors.New("the model used all its turns")
	errIdle    = errors.New("the model stopped calling tools")
)

// run returns nil once the session is done.
func (s *session) run(ctx context.Context) error {
	for !s.done {
		switch {
		case s.turns == s.maxTurns:
			return errNoTurns
		case s.idle == maxIdle:
			return errIdle
		}
		r, err := s.ask(ctx)
		if err != nil {
			return err
		}
		s.take(r)
		if s.talk.add(s.answer(ctx, r)) {
			s.say("Shortened the conversation to fit the model's window.")
		}
	}
	return nil
}

func (s *session) log(format string, args ...any) {
	s.say("[%s%d] %s", s.label, s.turns, fmt.Sprintf(format, args...))
}

// take counts a reply, and makes it fit to go back into the history.
func (s *session) take(r *reply) {
	s.turns++
	s.talk.calibrate(r.input)
	if strings.TrimSpace(r.text) != "" {
		s.notes = r.text
		s.log("%s", r.text)
	} else if len(r.calls) == 0 {
		r.text = "(no reply)"
	}
	for i := range r.calls {
		if id := r.calls[i].id; id == "" || slices.ContainsFunc(r.calls[:i], func(c call) bool { return c.id == id }) {
			r.calls[i].id = fmt.Sprintf("c%05d%03d", s.turns, i) // Mistral takes only nine letters or digits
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
		if s.done {
			break
		}
		s.log("%s %s", c.name, text.Line(string(c.arguments), 160))
		out, err := s.call(ctx, c)
		if err != nil {
			s.log("%s failed: %v", c.name, err)
			out = result{text: "Error: " + err.Error(), failed: true}
		}
		out.text = shorten(cmp.Or(strings.TrimRight(out.text, " \t\r\n"), "(no output)"), s.talk.resultSize())
		e.results[i] = out
	}
	switch left := s.maxTurns - s.turns; {
	case left <= lastTurns || !s.hurry.IsZero() && time.Now().After(s.hurry) || s.shortOfBudget(e):
		e.notice = s.finishNow
	case len(r.calls) == 0 && r.truncated:
		e.notice = "Your reply reached the output limit. Think and write less, and go on with a tool call."
	case len(r.calls) == 0:
		e.notice = "Nobody reads plain replies. Go on with a tool call, or finish with " + s.lastTool + "."
	}
	return e
}

func (s *session) call(ctx context.Context, c call) (result, error) {
	called := s.talk.tool(c.name)
	switch {
	case c.fault != "":
		return result{}, errors.New(c.fault)
	case called == nil:
		var names []string
		for _, t := range s.talk.tools {
			names = append(names, t.name)
		}
		return result{}, fmt.Errorf("there is no tool %q; the tools are %s", c.name, strings.Join(names, ", "))
	}
	out, err := called.run(ctx, c.arguments)
	s.done = c.name == s.lastTool && (err == nil || isFinal(err))
	return out, err
}
