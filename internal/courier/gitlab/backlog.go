package gitlab

import (
	"cmp"
	"context"
	"net/http"
	"slices"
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
	return t.list(ctx, "opened", label, log)
}

// list takes an empty label for any.
func (t *Tracker) list(ctx context.Context, state, label string, log func(string)) ([]Issue, error) {
	labels := api.LabelOptions(slices.DeleteFunc(slices.Compact([]string{label, t.policy.Tracker.RequireLabel}), func(l string) bool { return l == "" }))
	options := &api.ListProjectIssuesOptions{State: &state, OrderBy: new("created_at"), Sort: new("asc")}
	if len(labels) > 0 {
		options.Labels = &labels
	}
	issues, _, err := t.listIssues(ctx, options, log)
	var backlog []Issue
	for _, issue := range issues {
		if issue.IID != t.policy.Tracker.InboxIssue {
			backlog = append(backlog, Issue{ID: strconv.FormatInt(issue.IID, 10), issue: issue})
		}
	}
	return backlog, err
}

// listIssues also returns GitLab's time when it began, since the two clocks may differ.
func (t *Tracker) listIssues(ctx context.Context, options *api.ListProjectIssuesOptions, log func(string)) (all []*api.Issue, began time.Time, err error) {
	options.ListOptions = api.ListOptions{PerPage: pageSize, Page: 1}
	seen := map[int64]bool{} // pages shift when an issue changes meanwhile
	for options.Page != 0 {
		issues, err := retrying(ctx, t.policy, log, func() ([]*api.Issue, error) {
			issues, response, err := t.client.Issues.ListProjectIssues(t.project, options, api.WithContext(ctx))
			if err == nil {
				date, _ := http.ParseTime(response.Header.Get("Date"))
				began, options.Page = cmp.Or(began, date, time.Now()), response.NextPage
			}
			return issues, explain("list the issues of "+t.project, err)
		})
		if err != nil {
			return nil, began, err
		}
		for _, issue := range issues {
			if issue != nil && !seen[issue.IID] {
				seen[issue.IID], all = true, append(all, issue)
			}
		}
	}
	return all, began, nil
}

// Settled says why an issue needs no pipeline, or returns "" if it needs one.
func (t *Tracker) Settled(ctx context.Context, i Issue, log func(string)) (string, error) {
	th, err := t.readComments(ctx, i.issue, log)
	if err != nil {
		return "", err
	}
	commands, err := retrying(ctx, t.policy, log, func() ([]command, error) { return t.newCommands(ctx, i.issue, th, "") })
	if err != nil || len(commands) > 0 {
		return "", err
	}
	content := contentDigest(i.issue, th)
	if latest := th.ledger.last(run.hadReport); latest.running(time.Now()) && strings.HasPrefix(latest.Fingerprint, content) {
		return "a job is triaging it", nil
	}
	if strings.HasPrefix(th.ledger.current(), content) {
		return "its advisory is current", nil
	}
	return "", nil
}
