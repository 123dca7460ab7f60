package gitlab

import (
	"context"
	"strconv"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"
)

// Issue is an open issue of a backlog.
type Issue struct {
	ID    string
	issue *api.Issue
}

// Backlog lists the open issues that have the label, and tracker.require_label too, oldest first.
func (t *Tracker) Backlog(ctx context.Context, label string, log func(string)) ([]Issue, error) {
	labels := api.LabelOptions{label}
	if required := t.policy.Tracker.RequireLabel; required != "" && required != label {
		labels = append(labels, required)
	}
	options := &api.ListProjectIssuesOptions{
		ListOptions: api.ListOptions{PerPage: pageSize, Page: 1},
		State:       new("opened"), Labels: &labels, OrderBy: new("created_at"), Sort: new("asc"),
	}
	var backlog []Issue
	seen := map[int64]bool{} // pages shift when an issue changes meanwhile
	for options.Page != 0 {
		issues, err := retrying(ctx, t.policy, log, func() ([]*api.Issue, error) {
			issues, response, err := t.client.Issues.ListProjectIssues(t.project, options, api.WithContext(ctx))
			if err == nil {
				options.Page = response.NextPage
			}
			return issues, explain("list the issues of "+t.project, err)
		})
		if err != nil {
			return nil, err
		}
		for _, issue := range issues {
			if !seen[issue.IID] {
				seen[issue.IID] = true
				backlog = append(backlog, Issue{ID: strconv.FormatInt(issue.IID, 10), issue: issue})
			}
		}
	}
	return backlog, nil
}

// Settled says why an issue needs no pipeline, or returns "" if it needs one.
func (t *Tracker) Settled(ctx context.Context, i Issue, log func(string)) (string, error) {
	th, err := t.readComments(ctx, i.issue, log)
	if err != nil {
		return "", err
	}
	content := contentDigest(i.issue, th)
	if latest := th.ledger.last(run.hadReport); latest.running(time.Now()) && strings.HasPrefix(latest.Fingerprint, content) {
		return "a job is triaging it", nil
	}
	if current := th.ledger.last(run.hasVerdict); strings.HasPrefix(current.Fingerprint, content) {
		return "its advisory is current", nil
	}
	return "", nil
}
