package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// Outcomes lists the reports, open or closed, whose true outcome a reviewer has recorded, oldest first.
func (t *Tracker) Outcomes(ctx context.Context, log func(string)) (outcomes []tracker.Outcome, err error) {
	issues, err := t.list(ctx, "all", "", log)
	if err != nil {
		return nil, err
	}
	for _, i := range issues {
		th, err := retrying(ctx, t.policy, log, func() (*thread, error) { return t.readThread(ctx, i.issue.IID, 0) })
		if _, down := errors.AsType[*retry.Transient](err); down || ctx.Err() != nil {
			return nil, cmp.Or(err, context.Cause(ctx))
		}
		switch {
		case err != nil:
			log(fmt.Sprintf("left out: %v", err))
		case th.ledger.Outcome != nil:
			outcomes = append(outcomes, tracker.Outcome{
				ReportID: i.ID, Valid: th.ledger.Outcome.Value == valid, Created: created(i.issue),
				URL: i.issue.WebURL, Hints: tracker.Hints{Labels: i.issue.Labels, Target: th.ledger.asked("", time.Now()).Target},
			})
		}
	}
	return outcomes, nil
}

func created(issue *api.Issue) time.Time { return *cmp.Or(issue.CreatedAt, new(time.Time)) }

// Original reads a report without what came later: comments, their uploads and labels. It claims nothing.
func (t *Tracker) Original(ctx context.Context, req tracker.Request) (original tracker.Original, err error) {
	issue, err := t.admitted(ctx, req)
	if err != nil {
		return original, err
	}
	original.Created, original.URL, original.Labels = created(issue), issue.WebURL, issue.Labels
	issue.Labels = nil
	if original.Raw, err = rawReport(issue, &thread{}); err == nil {
		err = t.addUploads(ctx, &original.Raw, issue.Description, req.Log)
	}
	return original, err
}
