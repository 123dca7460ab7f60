package gitlab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// errNoIssue marks a delivery that has nowhere to go.
var errNoIssue = errors.New("the advisory has no issue to go to")

// Deliver puts a job's outcome in our note, and replies to the note if the verdict changed.
func (t *Tracker) Deliver(ctx context.Context, d *tracker.Delivery) error {
	err := t.deliver(ctx, d)
	if d.Failure != "" && (errors.Is(err, errNoIssue) || errors.Is(err, errPublic)) {
		return nil // the job's log has the reason, and no later attempt would be of use
	}
	return err
}

func (t *Tracker) deliver(ctx context.Context, d *tracker.Delivery) error {
	if d.Failure == "" && d.Verdict == "" {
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
	now := time.Now().UTC()
	outcome := run{
		Job: d.Job, URL: d.JobURL, Fingerprint: d.Fingerprint, Started: d.Time.UTC(),
		Verdict: d.Verdict, Commit: d.Commit,
	}
	if d.Time.IsZero() {
		outcome.Started = now
	}
	if d.Failure != "" {
		outcome.Verdict, outcome.Failure = "", text.Line(d.Failure, maxReason)
	}
	th, err := t.update(ctx, iid, func(l *ledger) error {
		l.record(outcome, d.Markdown, now, t.policy.Tracker.DailyCap)
		return nil
	})
	if err != nil {
		return err
	}
	r := th.ledger.last(run.hasVerdict)
	if r.Job != d.Job || r.Replaced == "" || r.Replaced == r.Verdict || slices.Contains(th.replies, replyMarker(r.Job)) {
		return nil
	}
	return t.reply(ctx, iid, th.note.ID, replyBody(r))
}

func (t *Tracker) checkWritable(ctx context.Context, iid int64) error {
	switch issue, err := t.issue(ctx, iid); {
	case errors.Is(err, errNotFound):
		return fmt.Errorf("%w: %w", errNoIssue, err)
	case err != nil:
		return err
	case !t.admits(issue):
		return fmt.Errorf("%w: issue %d lacks the label %q, which tracker.require_label asks for", errNoIssue, iid, t.policy.Tracker.RequireLabel)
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
			if len(d.Notes) > 0 && d.Notes[0].ID == note {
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
