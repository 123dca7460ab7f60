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

	"triagebox/internal/inside"
)

const submitNow = "Your turns, time or budget are nearly used up. Call submit_advisory now, with the verdict that your evidence supports."

// investigation is the session that triages the report.
type investigation struct {
	session
	// draft is the model's latest submission, in case none is accepted.
	draft json.RawMessage
	// opinions holds what the second look made of each draft, by what that claims.
	opinions map[string]opinion
}

func (t *triage) newInvestigation(ctx context.Context) (*investigation, error) {
	t.provider = t.newModel(&http.Client{Transport: &t.replies})
	v := &investigation{
		session:  session{triage: t, lastTool: inside.ToolSubmitAdvisory, finishNow: submitNow, maxTurns: t.maxTurns},
		opinions: map[string]opinion{},
	}
	return v, v.prepare(ctx)
}

func (t *triage) investigate(ctx context.Context) error {
	v, err := t.newInvestigation(ctx)
	if err != nil {
		return err
	}
	working := ctx
	if !t.deadline.IsZero() {
		// Stop in time to submit what there is.
		left := time.Until(t.deadline)
		v.hurry = t.deadline.Add(-left / 4)
		var cancel context.CancelFunc
		working, cancel = context.WithDeadline(ctx, t.deadline.Add(-min(max(left/10, 2*time.Second), left/2, 2*time.Minute)))
		defer cancel()
	}
	t.say("Asking %s, for at most %d turns.", t.model, t.maxTurns)
	why, err := v.explain(working, v.run(working))
	t.say("Used %d turns, %d tokens in (%d of them cached) and %d out.", v.turns, t.used.input, t.used.cached, t.used.output)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil || v.done:
		return err
	}
	return t.submitOwn(ctx, t.unfinished(why, v.draft, v.notes))
}

// prepare starts the conversation. job outlasts the time that the model is given.
func (v *investigation) prepare(job context.Context) error {
	tools, err := v.gate.tools(job)
	if err != nil {
		return err
	}
	for i, t := range tools {
		if t.name != inside.ToolCheckAdvisory && t.name != inside.ToolSubmitAdvisory {
			continue
		}
		if tools[i].schema, err = withWorkspaceFields(t.schema, t.name == inside.ToolSubmitAdvisory); err != nil {
			return fmt.Errorf("reading the schema of %s: %w", t.name, err)
		}
		tools[i].run = func(ctx context.Context, arguments json.RawMessage) (result, error) {
			draft, err := v.fromWorkspace(arguments)
			if err != nil {
				return result{}, err
			}
			v.draft = draft
			if t.name == inside.ToolCheckAdvisory {
				return t.run(ctx, draft)
			}
			out, err := t.run(job, v.review(ctx, draft)) // a second look that runs out of time must not lose the draft
			if err == nil {
				v.say("The gate accepted the advisory. The host sets the final verdict.")
			}
			return out, err
		}
	}
	v.talk = newConversation(v.systemPrompt("prompt.md"), slices.Concat(v.localTools(), v.attachmentTools(), tools), v.task(), v.window-v.maxOutput())
	return nil
}

// explain tells running out, which it puts in words, from being broken. An advisory would hide the
// latter from the admin.
func (v *investigation) explain(ctx context.Context, err error) (why string, broken error) {
	switch kind := classify(err); {
	case err == nil:
		return "", nil
	case errors.Is(err, errNoTurns):
		return fmt.Sprintf("the model used all %d turns, which `agent.max_turns` sets", v.maxTurns), nil
	case errors.Is(err, errIdle):
		return err.Error(), nil
	case kind == refused:
		return err.Error() + ". That says nothing about the report, which can be triaged again", nil
	case errors.As(err, new(smallWindow)):
		return "", err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "the job's time ran out", nil
	case kind == overBudget:
		if !strings.Contains(err.Error(), "request_budget") {
			v.lastWord(ctx)
		}
		return fmt.Sprintf("the job's budget ran out (%v)", err), nil
	case kind == badKey:
		return "", fmt.Errorf("the model's key was refused (%w): check inference.key_file with `triagebox doctor`", err)
	case v.turns == 0:
		return "", fmt.Errorf("the model gave no answer (%w): check [inference] with `triagebox doctor`", err)
	}
	return fmt.Sprintf("the model stopped answering (%v)", err), nil
}

// lastWord asks for a draft with a much shorter prompt, which what is left of a budget may pay for.
func (v *investigation) lastWord(ctx context.Context) {
	if len(v.talk.history) == 0 {
		return
	}
	v.talk.history[len(v.talk.history)-1].notice = submitNow
	if !v.talk.shrink(4) {
		return
	}
	v.say("The budget is nearly spent. Asking for what the model has.")
	r, err := v.askOnce(ctx)
	if err != nil {
		return
	}
	v.take(r)
	for _, c := range r.calls {
		if draft, err := v.fromWorkspace(c.arguments); err == nil && c.name == inside.ToolSubmitAdvisory && c.fault == "" {
			v.draft = draft
		}
	}
}
