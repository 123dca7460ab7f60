package gitlab

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/report"
	"triagebox/internal/tracker"
)

// defaultClaim is how long a claim lasts when the job names no deadline.
const defaultClaim = time.Hour

// Fetch reads an issue with its public comments and uploads, and claims it in our note.
func (t *Tracker) Fetch(ctx context.Context, req tracker.Request) (*tracker.Fetched, error) {
	iid, err := tracker.IssueNumber(req.ID)
	if err != nil {
		return nil, err
	}
	issue, err := retrying(ctx, t.policy, req.Log, func() (*api.Issue, error) { return t.issue(ctx, iid) })
	if err != nil {
		return nil, err
	}
	if !t.admits(issue) {
		return nil, &tracker.Skip{Reason: fmt.Sprintf("issue %d lacks the label %q, which tracker.require_label asks for", iid, t.policy.Tracker.RequireLabel)}
	}
	if req.Webhook != 0 && issue.State == "closed" { // a custom template's payload doesn't say
		return nil, &tracker.Skip{Reason: "the webhook's event is about a closed issue"}
	}
	th, err := t.readComments(ctx, issue, req.Log)
	if err != nil {
		return nil, err
	}
	c := t.newClaim(req, fingerprint(issue, th, req.Subject))
	// A spare note is a sign of a race or a crash: then even a job that skips goes on to tidy up.
	if err := th.ledger.refuse(c); err != nil && len(th.strays) == 0 {
		return nil, err
	}
	raw, err := rawReport(issue, th)
	if err != nil {
		return nil, err
	}
	if err := t.addUploads(ctx, &raw, issue.Description, req.Log); err != nil {
		return nil, err
	}
	_, err = retrying(ctx, t.policy, req.Log, func() (*thread, error) {
		return t.update(ctx, iid, func(l *ledger) error { return l.claim(c) })
	})
	if err != nil {
		return nil, err
	}
	return &tracker.Fetched{Raw: raw, Fingerprint: c.Fingerprint}, nil
}

func (t *Tracker) readComments(ctx context.Context, issue *api.Issue, log func(string)) (*thread, error) {
	room := report.MaxSize - len(issue.Title) - len(issue.Description)
	return retrying(ctx, t.policy, log, func() (*thread, error) { return t.readThread(ctx, issue.IID, room) })
}

func (t *Tracker) newClaim(req tracker.Request, fingerprint string) claim {
	now := time.Now().UTC()
	if req.Deadline.IsZero() {
		req.Deadline = now.Add(defaultClaim)
	}
	return claim{
		run:   run{Job: req.Job, URL: req.JobURL, Webhook: req.Webhook, Fingerprint: fingerprint, Started: now, Deadline: req.Deadline.UTC()},
		force: req.Force, dailyCap: t.policy.Tracker.DailyCap,
	}
}

// contentDigest covers the uploads through their links: GitLab gives each new file a new address.
func contentDigest(issue *api.Issue, th *thread) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q %q", th.digest.Sum(nil), issue.Title, issue.Description))
	return fmt.Sprintf("%x", sum[:16])
}

// fingerprint starts with the content's digest, so that Backlog can compare it without a subject.
func fingerprint(issue *api.Issue, th *thread, subject string) string {
	sum := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("%s-%x", contentDigest(issue, th), sum[:8])
}

// sameContent compares two fingerprints without their subjects.
func sameContent(a, b string) bool {
	a, _, _ = strings.Cut(a, "-")
	b, _, _ = strings.Cut(b, "-")
	return a == b
}

// rawReport keeps to what a triage needs: not the assignees, nor the reporter's email address.
func rawReport(issue *api.Issue, th *thread) (report.Raw, error) {
	doc := struct {
		IID         int64    `json:"iid"`
		Title       string   `json:"title"`
		Description string   `json:"description"`
		WebURL      string   `json:"web_url"`
		Author      string   `json:"author,omitzero"`
		Labels      []string `json:"labels,omitempty"`
	}{IID: issue.IID, Title: issue.Title, Description: issue.Description, WebURL: issue.WebURL, Labels: issue.Labels}
	if issue.Author != nil {
		doc.Author = issue.Author.Username
	}
	data, err := json.Marshal(doc)
	raw := report.Raw{ID: strconv.FormatInt(issue.IID, 10), Name: "issue.json", Data: data, Comments: th.comments}
	if th.omitted > 0 {
		raw.Notices = append(raw.Notices, fmt.Sprintf("Left out %d of the public comments: a report holds %d comments and %d MiB of text.",
			th.omitted, report.MaxComments, report.MaxSize>>20))
	}
	return raw, err
}
