package gitlab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/advisory"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// errNoIssue marks a delivery that has nowhere to go.
var errNoIssue = errors.New("the advisory has no issue to go to")

// Deliver puts a job's outcome in our note, and replies to the note after a retest, or if the verdict changed.
func (t *Tracker) Deliver(ctx context.Context, d *tracker.Delivery) error {
	err := t.deliver(ctx, d)
	if d.Failure != "" && (errors.Is(err, errNoIssue) || errors.Is(err, errPublic)) {
		return nil // the job's log has the reason, and no later attempt would be of use
	}
	return err
}

func (t *Tracker) deliver(ctx context.Context, d *tracker.Delivery) error {
	if d.Failure == "" && d.Verdict == "" && d.Retest == nil {
		return errors.New("the delivery has neither a verdict nor a failure")
	}
	iid, err := tracker.IssueNumber(d.ReportID)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoIssue, err)
	}
	if t.policy.Tracker.RequireLabel != "" || d.Failure != "" {
		if err := t.checkWritable(ctx, iid); err != nil {
			return err
		}
	}
	var news string
	result, answer := resultOf(d), kept{job: d.Job, markdown: tidy(d.Markdown), packed: pack(d.Advisory)}
	th, err := t.update(ctx, iid, func(l *ledger) (err error) {
		if own := l.find(d.Job); d.Retest != nil || own != nil && own.Retests != "" {
			news, err = l.recordRetest(result, answer.markdown)
		} else {
			l.record(result, answer, time.Now().UTC(), t.policy.Tracker.DailyCap)
			news = l.change(d.Job)
		}
		return err
	})
	if err != nil || news == "" || slices.Contains(th.replies, replyMarker(d.Job)) {
		return err
	}
	return t.reply(ctx, iid, th.note.ID, replyMarker(d.Job)+"\n\n"+news)
}

// tidy changes text as GitLab would, so that it reads back as it was written.
func tidy(markdown string) string { return strings.TrimSpace(strings.ReplaceAll(markdown, "\r", "")) }

func resultOf(d *tracker.Delivery) run {
	r := run{Job: d.Job, URL: d.JobURL, Fingerprint: d.Fingerprint, Started: cmp.Or(d.Time, time.Now()).UTC(), Commit: d.Commit}
	if d.Cost != nil {
		r.Cost = d.Cost.Amount
	}
	switch {
	case d.Failure != "":
		r.Failure = text.Line(d.Failure, maxReason)
	case d.Retest != nil:
		r.Ref, r.Status = text.Line(d.Retest.Ref, 255), cmp.Or(text.Line(d.Retest.Status, 40), "unknown")
		var shown advisory.Retest
		if json.Unmarshal(d.Advisory, &shown) == nil && len(shown.Releases) > 0 {
			r.Gone = shown.Releases[0].Gone
		}
	default:
		var a struct {
			Refusal string `json:"model_refusal"`
		}
		r.Refused = json.Unmarshal(d.Advisory, &a) == nil && a.Refusal != ""
		r.Verdict = d.Verdict
	}
	return r
}

// change returns the reply that a job's verdict calls for, if any.
func (l *ledger) change(job string) string {
	r := l.last(run.hasVerdict)
	if r.Job != job || r.Replaced == "" || r.Replaced == r.Verdict {
		return ""
	}
	if len(l.kept) > 1 {
		return fmt.Sprintf("A later triage says %s at %s%s. The finding that was proved earlier stays on the note.", code(r.Verdict, 40), r.place(), jobLink(r.URL))
	}
	return fmt.Sprintf("The verdict changed from %s to %s%s.", code(r.Replaced, 40), code(r.Verdict, 40), jobLink(r.URL))
}

// recordRetest enters a retest's result, and returns its reply.
func (l *ledger) recordRetest(result run, markdown string) (string, error) {
	r := l.find(result.Job)
	switch {
	case r == nil && result.Failure != "":
		return "", fmt.Errorf("%w: the retest never began", errNoIssue)
	case r == nil: // its claim is lost, and with it which proof it was about
		return markdown, nil
	}
	r.URL, r.Ref, r.Commit = result.URL, cmp.Or(result.Ref, r.Ref), result.Commit
	if r.Status, r.Failure, r.Deadline = result.Status, result.Failure, (time.Time{}); r.Failure != "" {
		return fmt.Sprintf("**Not retested**%s: %s", jobLink(r.URL), code(r.Failure, 2*maxReason)), nil
	}
	if len(result.Gone) == len(r.replays()) {
		r.Gone = result.Gone
	}
	if r.Status == notAffected && (r.Gone == nil || slices.Contains(r.Gone, false)) {
		markdown = "**A proof stays on the note.** This ref isn't known to come after that proof's commit, so it may never have had the flaw.\n\n" + markdown
	}
	if _, _, leftOut := l.retestable(); leftOut > 0 {
		markdown = fmt.Sprintf("**Proofs that were not replayed: %d.** The note holds only their text: run `triagebox retest` on their jobs' artifacts.\n\n%s", leftOut, markdown)
	}
	return markdown, nil
}

func (t *Tracker) checkWritable(ctx context.Context, iid int64) error {
	switch issue, err := t.issue(ctx, iid); {
	case errors.Is(err, errNotFound):
		return fmt.Errorf("%w: %w", errNoIssue, err)
	case err != nil:
		return err
	case t.leaveAlone(issue) != "":
		return fmt.Errorf("%w: %s", errNoIssue, t.leaveAlone(issue))
	}
	return nil
}

// reply answers in the thread of our note, since an edit notifies nobody. GitLab makes a reply to an
// internal note internal, or refuses it: unlike a first note, it never turns public.
func (t *Tracker) reply(ctx context.Context, iid, note int64, body string) error {
	doing := fmt.Sprintf("reply to the note on issue %d", iid)
	options := &api.ListIssueDiscussionsOptions{ListOptions: api.ListOptions{PerPage: pageSize}}
	for range maxPages {
		discussions, response, err := t.client.Discussions.ListIssueDiscussions(t.project, iid, options, api.WithContext(ctx))
		if err != nil {
			return explain(doing, err)
		}
		for _, d := range discussions {
			if len(d.Notes) > 0 && d.Notes[0] != nil && d.Notes[0].ID == note {
				_, _, err := t.client.Discussions.AddIssueDiscussionNote(t.project, iid, d.ID, &api.AddIssueDiscussionNoteOptions{Body: &body}, api.WithContext(ctx))
				return explain(doing, err)
			}
		}
		if options.Page = response.NextPage; options.Page == 0 {
			break
		}
	}
	return &retry.Transient{Err: fmt.Errorf("%s: the note is gone", doing)}
}
