// Package gitlab is the tracker whose reports are GitLab issues.
//
// Each issue gets one internal note. Besides the advisory, that note holds the ledger of the jobs
// that took the report, which is all that runner hosts share: it tells them what is triaged, what is
// being triaged, and which result is the newest.
package gitlab

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"triagebox/internal/httpclient"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

const (
	requestTimeout = 2 * time.Minute
	pageSize       = 100
	// maxPages bounds what a flood of comments can make a job read.
	maxPages = 100
)

var errNotFound = errors.New("GitLab has no such thing, or the token in tracker.token_file can't see it")

// Tracker is the issues of tracker.project.
type Tracker struct {
	policy  *policy.Policy
	project string
	http    *http.Client
	client  *api.Client
	user    atomic.Pointer[api.User]
}

// New makes no request.
func New(u couriermsg.Upstream) (t *Tracker, err error) {
	p := u.Policy
	if p.Tracker.Kind != policy.TrackerGitLab {
		return nil, errors.New(`this needs GitLab issues as the tracker: set tracker.kind = "gitlab"`)
	}
	t = &Tracker{policy: p, project: p.Tracker.Project}
	t.client, t.http, err = connect(u, api.AccessTokenAuthSource{Token: u.Token})
	return t, err
}

// connect turns the library's retries off, since it would repeat a write that may have landed.
func connect(u couriermsg.Upstream, auth api.AuthSource) (*api.Client, *http.Client, error) {
	httpClient, err := httpclient.New(u.Settings)
	if err != nil {
		return nil, nil, err
	}
	httpClient.Timeout = requestTimeout
	checked := *httpClient
	checked.Transport = checkedReplies{httpClient.Transport}
	client, err := api.NewAuthSourceClient(auth, api.WithBaseURL(u.Policy.GitLab.URL), api.WithHTTPClient(&checked),
		api.WithoutRetries(), api.WithUserAgent("triagebox"), api.WithURLWarningLogger(slog.New(slog.DiscardHandler)))
	return client, httpClient, err
}

// explain says what failed and how to mend it, and marks what is worth another attempt.
func explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	refusal, answered := errors.AsType[*api.ErrorResponse](err)
	if !answered {
		return explainUnanswered(doing, err)
	}
	switch code := refusal.StatusCode; {
	case code == http.StatusNotFound:
		return fmt.Errorf("%s: %w", doing, errNotFound)
	case code == http.StatusUnauthorized:
		return fmt.Errorf("%s: GitLab refused the token, which may have expired: put a valid one in tracker.token_file", doing)
	case code == http.StatusForbidden:
		return fmt.Errorf("%s: GitLab answered 403: the token in tracker.token_file needs the api scope and the Reporter role", doing)
	case passes(code):
		busy := &retry.Transient{RetryAfter: httpclient.RetryAfter(refusal.Response.Header)}
		if busy.Err = fmt.Errorf("%s: GitLab answered %d %s", doing, code, http.StatusText(code)); busy.RetryAfter > 0 {
			busy.Err = fmt.Errorf("%w, and asks for a pause of %v", busy.Err, busy.RetryAfter.Round(time.Second))
		}
		return busy
	case code < http.StatusBadRequest:
		return fmt.Errorf("%s: GitLab redirects, and redirects are not followed: check gitlab.url and the project's path", doing)
	default:
		return fmt.Errorf("%s: GitLab answered %d: %s", doing, code, text.Line(refusal.Message, 300))
	}
}

func explainUnanswered(doing string, err error) error {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, misshapen := errors.AsType[*json.UnmarshalTypeError](err)
	request, sent := errors.AsType[*url.Error](err)
	switch {
	case misshapen:
		return fmt.Errorf("%s: the reply is not the JSON that GitLab sends: %w", doing, errNotAPI)
	case sent && errors.Is(err, errNotAPI):
		return fmt.Errorf("%s: %w", doing, request.Err)
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("%s: %w", doing, context.Canceled) // root puts the cause in its place
	case untrusted:
		return fmt.Errorf("%s: %w", doing, err)
	case errors.Is(err, context.DeadlineExceeded):
		return &retry.Transient{Err: fmt.Errorf("%s: GitLab did not answer in time (check its load, and any proxy on the way)", doing)}
	}
	return &retry.Transient{Err: fmt.Errorf("%s: cannot reach GitLab (check that it is up, and gitlab.url): %w", doing, err)}
}

// retrying repeats an attempt for as long as tracker.retry_for allows.
func retrying[T any](ctx context.Context, p *policy.Policy, log func(string), attempt func() (T, error)) (result T, err error) {
	err = retry.Plan{For: p.Tracker.RetryFor.Duration, Log: log}.Do(ctx, func() (err error) {
		result, err = attempt()
		return err
	})
	return result, err
}

// self is the token's user, whose id tells our notes from imitations.
func (t *Tracker) self(ctx context.Context) (*api.User, error) {
	if user := t.user.Load(); user != nil {
		return user, nil
	}
	user, _, err := t.client.Users.CurrentUser(api.WithContext(ctx))
	if err != nil {
		return nil, explain("ask whose token this is", err)
	}
	t.user.Store(user)
	return user, nil
}

func (t *Tracker) issue(ctx context.Context, iid int64) (*api.Issue, error) {
	issue, _, err := t.client.Issues.GetIssue(t.project, iid, api.WithContext(ctx))
	if err = explain(fmt.Sprintf("read issue %d of %s", iid, t.project), err); errors.Is(err, errNotFound) {
		return nil, fmt.Errorf("%w: %w; check the issue's number and tracker.project", tracker.ErrNoReport, err)
	}
	return issue, err
}

// leaveAlone says why the policy lets no job read or write an issue, or returns "".
func (t *Tracker) leaveAlone(issue *api.Issue) string {
	switch label := t.policy.Tracker.RequireLabel; {
	case issue.IID == t.policy.Tracker.InboxIssue:
		return fmt.Sprintf("issue %d is no report: it is tracker.inbox_issue", issue.IID)
	case label != "" && !slices.Contains(issue.Labels, label):
		return fmt.Sprintf("issue %d lacks the label %q, which tracker.require_label asks for", issue.IID, label)
	}
	return ""
}

// Hints returns an issue's labels, and the target that our note says was asked for.
func (t *Tracker) Hints(ctx context.Context, req tracker.Request) (hints tracker.Hints, err error) {
	iid, err := tracker.IssueNumber(req.ID)
	if err != nil {
		return hints, err
	}
	issue, err := retrying(ctx, t.policy, req.Log, func() (*api.Issue, error) { return t.issue(ctx, iid) })
	if err != nil {
		return hints, err
	}
	if hints.Labels = issue.Labels; t.leaveAlone(issue) != "" {
		return hints, nil
	}
	th, err := retrying(ctx, t.policy, req.Log, func() (*thread, error) { return t.readThread(ctx, iid, 0) })
	if err == nil {
		hints.Target = th.ledger.asked("", time.Now()).Target
	}
	return hints, err
}
