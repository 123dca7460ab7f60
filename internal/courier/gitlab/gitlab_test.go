package gitlab_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

// A world is a GitLab with one issue. Each job in it opens its own tracker, as on a host of its own.
type world struct {
	*testgitlab.Server
	t       *testing.T
	project *testgitlab.Project
	issue   *testgitlab.Issue
	policy  *policy.Policy
}

func newWorld(t *testing.T, trackerKeys string) *world {
	t.Parallel()
	w := &world{Server: testgitlab.New(t), t: t}
	w.project = w.Project("security/reports")
	w.issue = w.project.Issue("Path traversal", "See main.go")
	w.policy = testenv.Policy(t, w.PolicyTOML("security/triage")+w.project.TrackerTOML()+trackerKeys)
	return w
}

func (w *world) tracker() *gitlab.Tracker {
	u, err := trackers.Load(w.policy, tracker.Access{})
	w.must(err)
	t, err := gitlab.New(u)
	if err != nil {
		w.t.Fatal(err)
	}
	return t
}

func (w *world) jobURL(job string) string { return w.URL + "/security/triage/-/jobs/" + job }

func (w *world) fetch(req tracker.Request) (*tracker.Fetched, error) {
	req.ID, req.JobURL = w.issue.ID, w.jobURL(req.Job)
	return w.tracker().Fetch(w.t.Context(), req)
}

// claim fetches, and returns the delivery that the job would go on to fill in.
func (w *world) claim(req tracker.Request) *tracker.Delivery {
	w.t.Helper()
	fetched, err := w.fetch(req)
	if err != nil {
		w.t.Fatalf("job %s: %v", req.Job, err)
	}
	d := w.delivery(req.Job)
	d.Fingerprint = fetched.Fingerprint
	return d
}

func (w *world) delivery(job string) *tracker.Delivery {
	return &tracker.Delivery{Job: job, JobURL: w.jobURL(job), ReportID: w.issue.ID, Time: time.Now(), Commit: strings.Repeat("c", 40)}
}

func (w *world) deliver(d *tracker.Delivery) error {
	t := w.tracker()
	return retry.Plan{For: time.Minute}.Do(w.t.Context(), func() error { return t.Deliver(w.t.Context(), d) })
}

func (w *world) finish(d *tracker.Delivery, verdict string) {
	w.t.Helper()
	d.Verdict, d.Markdown = verdict, "## Advisory of "+d.Job
	w.must(w.deliver(d))
}

func (w *world) fail(d *tracker.Delivery, reason string) {
	w.t.Helper()
	d.Failure = reason
	w.must(w.deliver(d))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// wantSkip also makes sure that nothing was written, since a write fires a webhook.
func (w *world) wantSkip(req tracker.Request, reason string) {
	w.t.Helper()
	before := w.writes()
	_, err := w.fetch(req)
	if skip, ok := errors.AsType[*tracker.Skip](err); !ok || !strings.Contains(skip.Reason, reason) || w.writes() != before {
		w.t.Errorf("job %s got %v and wrote %d times, want a skip with %q", req.Job, err, w.writes()-before, reason)
	}
}

func (w *world) writes() int { return w.Count("", "") - w.Count("GET", "") }

// note returns our only thread's first note, after checking what it holds, and with "!" what it doesn't.
func (w *world) note(texts ...string) testgitlab.Note {
	w.t.Helper()
	var roots []testgitlab.Note
	for _, n := range w.issue.NotesBy(w.Bot) {
		if !n.Internal {
			w.t.Errorf("a note is public: %q", n.Body)
		}
		if n.ReplyTo == 0 {
			roots = append(roots, n)
		}
	}
	if len(roots) != 1 {
		w.t.Fatalf("the issue has %d notes of ours, want 1", len(roots))
	}
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(roots[0].Body, text) == absent {
			w.t.Errorf("absent should be %t for %q in:\n%s", absent, text, roots[0].Body)
		}
	}
	return roots[0]
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func TestErrorsSayWhatToDo(t *testing.T) {
	w := newWorld(t, `retry_for = "1ms"`)
	labels := func(id string) error {
		_, err := w.tracker().Hints(t.Context(), tracker.Request{ID: id})
		return err
	}
	wantError(t, labels("1/notes"), "not an issue's number")
	wantError(t, labels("99"), "read issue 99 of security/reports: GitLab has no such thing")
	w.Fail(1, "", "", testgitlab.Redirect(w.URL+"/moved"))
	wantError(t, labels("1"), "redirects are not followed")
	w.Fail(1, "", "", testgitlab.RateLimit(90))
	if transient, ok := errors.AsType[*retry.Transient](labels("1")); !ok || transient.RetryAfter != 90*time.Second {
		t.Errorf("got %#v, want a pause of 90 s", transient)
	}
	w.Bot.Revoke()
	wantError(t, labels("1"), "put a valid one in tracker.token_file")
	w.Close()
	wantError(t, labels("1"), "cannot reach GitLab")
}

func TestCheckToken(t *testing.T) {
	w := newWorld(t, "")
	check := func() error {
		_, err := w.tracker().CheckToken(t.Context())
		return err
	}
	if token, err := w.tracker().CheckToken(t.Context()); err != nil || token.Username != w.Bot.Username || token.Expires.Year() != 2099 {
		t.Errorf("got %+v, %v", token, err)
	}
	w.Bot.SetRole(testgitlab.Planner)
	wantError(t, check(), "give it the Reporter role")
	w.Bot.SetScopes("read_api")
	wantError(t, check(), "the api scope")
	if w.writes() > 0 {
		t.Error("the check wrote something")
	}
}

func TestLogExposure(t *testing.T) {
	w := newWorld(t, "")
	for settings, want := range map[testgitlab.Settings]string{
		{Visibility: "public", BuildsAccessLevel: "enabled", PublicJobs: true}:   "lets anyone",
		{Visibility: "internal", BuildsAccessLevel: "enabled", PublicJobs: true}: "signed-in",
		{Visibility: "public", BuildsAccessLevel: "private", PublicJobs: true}:   "Guests",
		{Visibility: "private", BuildsAccessLevel: "enabled", PublicJobs: true}:  "Guests",
		{Visibility: "public", BuildsAccessLevel: "enabled"}:                     "",
	} {
		w.project.Configure(settings)
		if got, err := w.tracker().LogExposure(t.Context(), w.project.Path); err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%+v gave %q, %v; want %q", settings, got, err, want)
		}
	}
}

func TestOnlyAMissingIssueIsNoReport(t *testing.T) {
	w := newWorld(t, "")
	missing := func(id string) bool {
		_, labels := w.tracker().Hints(t.Context(), tracker.Request{ID: id})
		_, fetch := w.tracker().Fetch(t.Context(), tracker.Request{ID: id, Job: "1"})
		return errors.Is(labels, tracker.ErrNoReport) && errors.Is(fetch, tracker.ErrNoReport)
	}
	if !missing("99") || !missing("nonsense") {
		t.Error("an issue that doesn't exist is not ErrNoReport")
	}
	if w.Bot.Revoke(); missing(w.issue.ID) {
		t.Error("a revoked token is blamed on the report's id")
	}
}

func TestAReplyThatIsNotGitLabsIsNamed(t *testing.T) {
	w := newWorld(t, "")
	for body, want := range map[string]string{
		"null": "not the JSON", "": "not the JSON", "[null]": "not the JSON", "7": "not the JSON", `{"id":"x","iid":[]}`: "not the JSON",
		"\n<!DOCTYPE html><title>Sign in</title>": "is a web page",
	} {
		for _, path := range []string{"/issues/1", "/user", "/notes"} {
			w.Fail(1, "GET", path, testgitlab.Answer(200, body))
			_, err := w.fetch(tracker.Request{Job: "1"})
			wantError(t, err, want)
		}
	}
	w.Fail(1, "GET", "/issues/1", testgitlab.Answer(200, "{}"))
	_, err := w.fetch(tracker.Request{Job: "1"})
	wantError(t, err, "not the JSON")
	w.Fail(1, "GET", "", testgitlab.Answer(404, "<html>"))
	if _, err = w.fetch(tracker.Request{Job: "1"}); errors.Is(err, tracker.ErrNoReport) {
		t.Errorf("a web page is blamed on the report's id: %v", err)
	}

	// An upload may hold anything, and a pause is told.
	var log []string
	w.issue.Comment(w.project.Upload("poc.html", []byte("<script>")))
	w.Fail(1, "GET", "/notes", testgitlab.RateLimit(1))
	fetched, err := w.fetch(tracker.Request{Job: "1", Log: func(line string) { log = append(log, line) }})
	if w.must(err); len(fetched.Raw.Files) != 1 || len(log) != 1 || !strings.Contains(log[0], "429 Too Many Requests, and asks for a pause of 1s") {
		t.Errorf("got the files %q and the log %q", fetched.Raw.Files, log)
	}
}
