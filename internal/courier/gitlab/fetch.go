package gitlab

import (
	"cmp"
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

// Fetch reads an issue with its public comments and uploads, and claims it in our note. It also follows
// the reviewers' new commands.
func (t *Tracker) Fetch(ctx context.Context, req tracker.Request) (*tracker.Fetched, error) {
	issue, err := t.admitted(ctx, req)
	if err != nil {
		return nil, err
	}
	th, c, err := t.prepareClaim(ctx, issue, req)
	if err != nil {
		return nil, err
	}
	wish, err := th.ledger.resolve(c)
	if req.Webhook != 0 && issue.State == "closed" && wish.Commands == nil { // a custom template's payload doesn't say
		return nil, skip("the webhook's event is about a closed issue")
	}
	// A spare note is a sign of a race or a crash: then even a job that skips goes on to tidy up.
	if err = cmp.Or(err, th.ledger.refuse(wish)); err != nil && len(th.strays) == 0 {
		return nil, err
	}
	raw, err := rawReport(issue, th)
	if err != nil {
		return nil, err
	}
	if err := t.addUploads(ctx, &raw, issue.Description, req.Log); err != nil {
		return nil, err
	}
	var own run
	var saved []byte
	th, err = retrying(ctx, t.policy, req.Log, func() (*thread, error) {
		return t.update(ctx, issue.IID, func(l *ledger) (err error) {
			if own, err = l.claim(c); own.Retests != "" {
				_, saved, _ = l.retestable()
			}
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	if own.Retests != "" {
		return &tracker.Fetched{Raw: raw, Ref: own.Ref, Retest: &tracker.Retest{Ref: own.Ref, Advisory: saved}}, nil
	}
	return &tracker.Fetched{Raw: raw, Fingerprint: own.Fingerprint, Ref: own.Ref, Review: th.review()}, nil
}

// admitted reads an issue, and skips one that the policy keeps from jobs.
func (t *Tracker) admitted(ctx context.Context, req tracker.Request) (*api.Issue, error) {
	iid, err := tracker.IssueNumber(req.ID)
	if err != nil {
		return nil, err
	}
	issue, err := retrying(ctx, t.policy, req.Log, func() (*api.Issue, error) { return t.issue(ctx, iid) })
	if err == nil && t.leaveAlone(issue) != "" {
		return nil, skip("%s", t.leaveAlone(issue))
	}
	return issue, err
}

// prepareClaim reads the thread, and answers the commands that need no job.
func (t *Tracker) prepareClaim(ctx context.Context, issue *api.Issue, req tracker.Request) (th *thread, c claim, err error) {
	if th, err = t.readComments(ctx, issue, req.Log); err != nil {
		return nil, c, err
	}
	c = t.newClaim(req, contentDigest(issue, th))
	c.commands, err = retrying(ctx, t.policy, req.Log, func() ([]command, error) { return t.newCommands(ctx, issue, th, req.Job) })
	if err != nil {
		return nil, c, err
	}
	// This changes only our copy, and so tells whether there is anything to write.
	before := len(th.ledger.Followups)
	if answers := th.ledger.settle(c); len(answers) > 0 || len(th.ledger.Followups) > before {
		_, err = retrying(ctx, t.policy, req.Log, func() (*thread, error) { return t.answerAtOnce(ctx, issue.IID, c) })
	}
	return th, c, err
}

func (t *Tracker) readComments(ctx context.Context, issue *api.Issue, log func(string)) (*thread, error) {
	room := report.MaxSize - len(issue.Title) - len(issue.Description)
	return retrying(ctx, t.policy, log, func() (*thread, error) { return t.readThread(ctx, issue.IID, room) })
}

func (t *Tracker) newClaim(req tracker.Request, content string) claim {
	now := time.Now().UTC()
	if req.Deadline.IsZero() {
		req.Deadline = now.Add(defaultClaim)
	}
	c := claim{
		run:     run{Job: req.Job, URL: req.JobURL, Webhook: req.Webhook, Started: now, Deadline: req.Deadline.UTC(), Ref: req.Ref},
		content: content, target: req.Target, retest: req.Retest, force: req.Force, dailyCap: t.policy.Tracker.DailyCap,
	}
	if req.TargetAsked {
		c.Target = req.Target
	}
	return c
}

// contentDigest covers the uploads through their links: GitLab gives each new file a new address.
func contentDigest(issue *api.Issue, th *thread) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%x %q %q", th.digest.Sum(nil), issue.Title, issue.Description))
	return fmt.Sprintf("%x", sum[:16])
}

// sameContent compares two fingerprints without their targets and refs.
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
		raw.Unread = append(raw.Unread, report.Unread{Name: fmt.Sprintf("%d public comments", th.omitted), Reason: "the report has no room for them"})
	}
	return raw, err
}
