package agent

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inside"
	"triagebox/internal/text"
)

const toolGiveOpinion = "give_opinion"

// opinion is what a second look made of a draft. If both fields are empty, it agreed.
type opinion struct {
	objection string
	// missing says why there is no opinion.
	missing string
}

// review returns what to submit for a draft: the same, or the same with an objection, for which the host
// lowers it to needs_review. The model never hears the objection, so it can't talk its way round it.
func (v *investigation) review(ctx context.Context, draft json.RawMessage) json.RawMessage {
	var s advisory.Submission
	if !v.secondLook || json.Unmarshal(draft, &s) != nil || s.Verdict == "" {
		return draft // the gate refuses a misshapen one
	}
	claim, lowest := string(s.Verdict)+s.Fix, s.Verdict == advisory.NeedsReview
	for _, f := range s.FurtherFindings {
		claim, lowest = claim+string(f.Verdict)+f.Fix, lowest && f.Verdict == advisory.NeedsReview
	}
	if lowest {
		return draft
	}
	o, known := v.opinions[claim] // mending a citation costs no further look
	if !known {
		o = v.lookAgain(ctx, draft)
		v.opinions[claim] = o
	}
	switch {
	case o.objection != "":
		v.say("The second look disagrees: %s", o.objection)
		return amend(draft, "disagreement", o.objection)
	case o.missing != "":
		v.say("No second look was made: %s.", o.missing)
		return amend(draft, "open_questions", append(s.OpenQuestions[:min(len(s.OpenQuestions), maxItems-1)],
			"Is this the flaw that was reported, and does the verdict hold? No second look was made: "+o.missing+"."))
	}
	v.say("The second look agrees.")
	return draft
}

// amend sets one field, and leaves the others as the model wrote them, for the gate to judge.
func amend[T string | []string](draft json.RawMessage, field string, value T) json.RawMessage {
	// Nothing here can fail: the draft has been read as a submission, and strings always marshal.
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(draft, &fields)
	fields[field], _ = json.Marshal(value)
	amended, _ := json.Marshal(fields)
	return amended
}

type opinionArguments struct {
	Reason string `json:"reason"`
	Holds  *bool  `json:"draft_holds"`
}

// lookAgain has a fresh conversation, which can only read, argue against the draft.
func (t *triage) lookAgain(ctx context.Context, draft json.RawMessage) opinion {
	var o opinion
	conclude := local(toolGiveOpinion, "Ends your review.",
		`"reason":{"type":"string","description":"Two or three sentences, with the path and line that they rest on."},"draft_holds":{"type":"boolean"}`,
		`"reason","draft_holds"`, func(_ context.Context, a opinionArguments) (string, error) {
			reason := text.Line(a.Reason, 1200)
			if a.Holds == nil || !*a.Holds && reason == "" {
				return "", errors.New("give both reason and draft_holds")
			}
			if !*a.Holds {
				o.objection = reason
			}
			return "Recorded.", nil
		})
	task := func(size int) string {
		return "Review this draft of an answer to this report.\n\n" + t.quoteReport(size/2) + "\n\n" + enclose("draft", shorten(string(draft), size/2))
	}
	s := &session{
		triage: t, label: "second look ", lastTool: toolGiveOpinion, maxTurns: inside.SecondLookTurns,
		finishNow: "Your turns or budget are nearly used up. Call " + toolGiveOpinion + " now.",
		talk:      newConversation(t.systemPrompt("second-look.md"), append(append(t.readingTools(), t.attachmentTools()...), conclude), task, t.window-t.maxOutput()),
	}
	switch err := s.run(ctx); {
	case err == nil:
	case ctx.Err() != nil:
		o.missing = "the job's time ran out"
	default:
		o.missing = strings.TrimSuffix(text.Line(err.Error(), 300), ".")
	}
	return o
}
