package gitlab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/advisory"
	"triagebox/internal/report"
	"triagebox/internal/text"
)

const (
	// maxCommands bounds the new commands that one job looks at, and maxRemarks those that its agent hears of.
	maxCommands, maxRemarks = 50, 5
	maxEarlier              = 256 << 10
)

// newCommands returns the commands that no job has taken, and whose authors may give them.
func (t *Tracker) newCommands(ctx context.Context, issue *api.Issue, th *thread, job string) (commands []command, err error) {
	roles := map[int64]api.AccessLevelValue{}
	taken := th.ledger.taken(job)
	for _, c := range th.commands {
		if taken[c.note] || len(commands) == maxCommands {
			continue
		}
		role, known := roles[c.author.ID]
		if !known {
			if role, err = t.roleOf(ctx, c.author.ID); err != nil && !errors.Is(err, errNotFound) {
				return nil, err
			}
			roles[c.author.ID] = role
		}
		if mayCommand(c.author, issue, role) {
			commands = append(commands, c)
		}
	}
	return commands, nil
}

// answerAtOnce does what needs no job: it records outcomes, and says why a command can't be followed.
func (t *Tracker) answerAtOnce(ctx context.Context, iid int64, c claim) (*thread, error) {
	var answers []answer
	th, err := t.update(ctx, iid, func(l *ledger) error {
		answers = l.settle(c)
		return nil
	})
	for _, a := range answers {
		if marker := replyMarker(a.key); err == nil && !slices.Contains(th.replies, marker) {
			err = t.reply(ctx, iid, th.note.ID, marker+"\n\n"+a.text)
		}
	}
	return th, err
}

// An answer is a reply to a command. Its key keeps it from being given twice.
type answer struct{ key, text string }

// settle enters each new command that needs no job, and returns the replies that are due. It is safe to repeat.
func (l *ledger) settle(c claim) (answers []answer) {
	l.Followups = slices.DeleteFunc(l.Followups, func(r run) bool { return r.Job == c.Job && r.Retests == "" })
	taken := l.taken(c.Job)
	for _, command := range c.commands {
		if taken[command.note] || l.index(c.Job) >= 0 {
			continue
		}
		to, key := "To "+code(command.author.Username, 100)+": ", fmt.Sprint("note ", command.note)
		if err := l.refuseOverCap(c); err != nil {
			return append(answers, answer{key + " waits", to + err.Error() + ". Your request waits for the next pipeline after that."})
		}
		entry := run{Job: c.Job, URL: c.URL, Started: c.Started, Commands: []int64{command.note}}
		switch _, unproved := l.toRetest(); {
		case command.action == recordOutcome:
			l.Outcome = &outcome{Value: command.outcome, By: text.Line(command.author.Username, 100)}
		case command.action == misunderstood && command.problem == "":
			answers = append(answers, answer{key, usage})
		case command.action == misunderstood:
			answers = append(answers, answer{key, to + command.problem + ". " + usage})
		case command.action == retest && unproved != nil:
			answers = append(answers, answer{key, to + unproved.Error() + "."})
		default:
			continue
		}
		l.Followups = append(l.Followups, entry)
	}
	return answers
}

// review is what the agent is told of the reviewers' remarks, which hold for every later triage. It is nil without any.
func (th *thread) review() *report.Review {
	var review report.Review
	taken, asked := th.ledger.taken(""), false
	for _, c := range th.commands {
		if taken[c.note] && c.action == lookAgain {
			if asked = true; c.remark != "" {
				review.Remarks = append(review.Remarks, report.Comment{Author: c.author.Username, Body: c.remark})
			}
		}
	}
	if !asked {
		return nil
	}
	review.Remarks = review.Remarks[max(len(review.Remarks)-maxRemarks, 0):]
	var earlier []string
	for _, k := range slices.Backward(th.ledger.kept) {
		earlier = append(earlier, k.forAgent())
	}
	review.EarlierAdvisory = text.Clip(strings.TrimSpace(strings.Join(earlier, "\n\n")), maxEarlier)
	return &review
}

// forAgent lists what the agent may see again. So whatever the host learnt of other reports stays out, also
// when the advisory gains a field.
func (k kept) forAgent() string {
	a := k.advisory()
	if a == nil {
		if lower := strings.ToLower(k.markdown); strings.Contains(lower, "duplicate") || strings.Contains(lower, "earlier report") {
			return ""
		}
		return k.markdown // of a version that compared no reports
	}
	data, _ := json.MarshalIndent(struct { // it was JSON a moment ago
		Ref           string             `json:"ref,omitzero"`
		Commit        string             `json:"commit"`
		Findings      []advisory.Finding `json:"findings"`
		OpenQuestions []string           `json:"open_questions,omitzero"`
	}{a.Ref, a.Commit, a.Findings(), a.OpenQuestions}, "", " ")
	return string(data)
}
