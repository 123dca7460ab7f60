package backtest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"triagebox/internal/admin/batch"
	"triagebox/internal/gitref"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/tracker"
)

func (o *Options) log(line string) { joblog.New(o.Log).Printf("%s", line) }

// recorded returns the issues whose outcome a reviewer has recorded.
func (o *Options) recorded(ctx context.Context) (cases []Case, err error) {
	if o.Job.Policy.Tracker.Kind != policy.TrackerGitLab {
		return nil, errors.New("name a CSV of cases: outcomes are recorded only in a GitLab tracker, and the policy has none")
	}
	outcomes, err := trackers.Open(o.Job.Policy, trackers.Job{}).Outcomes(ctx, o.log)
	for _, outcome := range outcomes {
		c := Case{Report: outcome.ReportID, Truth: Invalid, hints: outcome.Hints}
		if outcome.Valid {
			c.Truth = Valid
		}
		cases = append(cases, c)
	}
	return cases, err
}

func (o *Options) mayBeIssue(cell string) bool {
	return o.Job.Policy.Tracker.Kind == policy.TrackerGitLab && (strings.Trim(cell, "#0123456789") == "" || strings.Contains(cell, "://"))
}

// fromTracker reads the issue now, for its date, and again when its job's turn has come. Neither leaves a trace.
func (o *Options) fromTracker(ctx context.Context, c *Case) (j batch.Job, content string, err error) {
	t := trackers.Open(o.Job.Policy, trackers.Job{})
	id, err := t.ReportID(ctx, c.Report, nil)
	if err == nil {
		err = report.CheckID(id)
	}
	if err != nil {
		return j, "", err
	}
	original, err := t.Original(ctx, tracker.Request{ID: id, Log: o.log})
	if err != nil {
		return j, "", err
	}
	// A branch has moved on since, and may hold the fix.
	if c.hints.Labels = original.Labels; c.Arrived.IsZero() && !gitref.IsID(c.Ref) {
		c.Arrived = original.Created
	}
	j = batch.Job{Name: id, Description: o.Job, Read: func(ctx context.Context) (report.Raw, error) {
		original, err := t.Original(ctx, tracker.Request{ID: id})
		original.Raw.AsArrived = true
		return original.Raw, err
	}}
	// With a file named, the job has no tracker to claim the report in or to post to.
	j.Description.ReportFile = fmt.Sprintf("%s#%s", t.Address(), id)
	return j, j.Description.ReportFile, nil
}
