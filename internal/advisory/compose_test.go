package advisory

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"triagebox/internal/audit"
	secrets "triagebox/internal/secret"
	"triagebox/templates"
)

const repository = "https://gitlab.example.com/team/notes"

// example is a whole job on the example project. Its intake has crossed as JSON, as from the worker.
func example(t testing.TB) Facts {
	t.Helper()
	raw, err := os.ReadFile("../../examples/submissions/path-traversal.json")
	must(t, err)
	validate(t, SubmissionSchema(), raw)
	evidence := []byte(`{"summary":"Saving checks the name.","locations":[{"path":"notes/store.go","line":26}],"output":"ok"}`)
	validate(t, EvidenceSchema(), evidence)
	desk := NewDesk(os.DirFS("../../examples/notes-server"), "7")
	must(t, desk.AddEvidence(evidence))
	must(t, desk.Submit(raw))
	crossing, err := json.Marshal(desk.Intake())
	must(t, err)
	f := Facts{
		ReportID: "7", ReportTitle: "Path traversal in the note download", Commit: strings.Repeat("4f", 20), WebURL: repository,
		JobURL: repository + "/-/jobs/1", Model: "scripted", Reviewer: "@security", Time: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Before: &Run{Completed: true, ExitCode: 1, SignSeen: true, Output: "--- FAIL: TestDownloadStaysInside\n    READ OUTSIDE THE NOTES DIRECTORY\n"},
		After:  &Run{Completed: true, Output: "\x1b[32mok\x1b[0m\n"},
		Refused: []audit.Record{
			{Boundary: audit.Network, Target: "tcp 203.0.113.9:80", Reason: "only the gate is reachable", Count: 2},
			{Boundary: audit.Network, Target: "tcp 203.0.113.9:80", Reason: "only the gate is reachable"},
			{Boundary: audit.Network, Target: "udp 203.0.113.9:123", Origin: audit.Probe},
			{Boundary: audit.Results, Target: "tool submit_advisory", Reason: sentBackPrefix + " cvss"},
		},
		Notices: []string{"The report holds an HTML comment."},
	}
	must(t, json.Unmarshal(crossing, &f.Intake))
	return f
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func validate(t testing.TB, schema, document []byte) {
	t.Helper()
	var s jsonschema.Schema
	var value any
	must(t, json.Unmarshal(schema, &s))
	must(t, json.Unmarshal(document, &value))
	resolved, err := s.Resolve(nil)
	must(t, err)
	must(t, resolved.Validate(value))
}

// outputs returns the three files, having held the two that have a schema to it.
func outputs(t *testing.T, a *Advisory) []string {
	t.Helper()
	data, err := a.JSON()
	must(t, err)
	validate(t, templates.Must("advisory.schema.json"), data)
	log, err := a.SARIF()
	must(t, err)
	parsed, err := sarif.FromBytes(log)
	must(t, err)
	must(t, parsed.Validate())
	return []string{string(data), string(log), a.Markdown()}
}

func TestTheExampleAdvisory(t *testing.T) {
	f := example(t)
	if r := f.Intake.Replay(); len(r.Files) != 1 || len(r.Patched) != 1 || strings.Count(string(r.Patched[0].Data), "!validName(name)") != 2 {
		t.Errorf("replay: %+v", r)
	}
	files := outputs(t, Compose(f))
	golden(t, "testdata/advisory.sarif", []byte(files[1]))
	golden(t, "testdata/advisory.md", []byte(files[2]))
	outputs(t, Compose(Facts{}))
}

func TestOnlyAReplayConfirms(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Facts)
		want   Verdict
		reason string
	}{
		"reproduced":         {func(*Facts) {}, Confirmed, "not with the fix"},
		"no reproducer":      {func(f *Facts) { f.Intake.Submission.Reproducer = nil }, Likely, "No reproducer"},
		"not replayed":       {func(f *Facts) { f.Before = nil }, Likely, "not replayed"},
		"no sign":            {func(f *Facts) { f.Before.SignSeen = false }, Likely, "did not appear"},
		"first run cut":      {func(f *Facts) { f.Before.Completed, f.Before.Problem = false, "out of time" }, Likely, "pristine source did not complete: out of time."},
		"no fix":             {func(f *Facts) { f.Intake.Patched = nil }, Likely, "no fix"},
		"one run only":       {func(f *Facts) { f.After = nil }, Likely, "not replayed with the fix"},
		"second run cut":     {func(f *Facts) { f.After.Completed = false }, Likely, "with the fix did not complete"},
		"echo SIGN":          {func(f *Facts) { f.After.SignSeen = true }, Likely, "still appeared"},
		"broken build":       {func(f *Facts) { f.After.ExitCode = 2 }, Likely, "exited with status 2"},
		"hidden build error": {func(f *Facts) { f.After.Output = "FAIL notes [build failed]" }, Likely, "new build error"},
		"never raised":       {func(f *Facts) { f.Intake.Submission.Verdict = Likely }, Likely, "did not call"},
		"self-contradiction": {func(f *Facts) { f.Intake.Submission.Verdict = NotApplicable }, NeedsReview, "its own reproducer"},
		"dismissed":          {func(f *Facts) { f.Intake.Submission.Verdict, f.Before.SignSeen = NotApplicable, false }, NotApplicable, "agent's judgement"},
	} {
		t.Run(name, func(t *testing.T) {
			f := example(t)
			c.change(&f)
			a := Compose(f)
			if a.Verdict != c.want || !strings.Contains(a.Reason, c.reason) {
				t.Errorf("got %s: %s", a.Verdict, a.Reason)
			}
			outputs(t, a)
		})
	}
}

func TestScores(t *testing.T) {
	for _, want := range []CVSS{
		{"3.1", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", 9.8, "critical"},
		{"3.1", "CVSS:3.1/AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N", 6.1, "medium"},
		{"3.1", "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N", 0, "none"},
		{"4.0", "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:N/VA:N/SC:N/SI:N/SA:N", 8.7, "high"},
	} {
		if got, err := score(want.Vector); err != nil || *got != want {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
	for _, vector := range []string{"9.8", "CVSS:3.0/AV:N", "CVSS:3.1/AV:N", "CVSS:4.0/", "CVSS:4.0/AV:Z"} {
		_, err := score(vector)
		wantError(t, err, "CVSS:")
	}
}

func TestNoOutputHoldsASecret(t *testing.T) {
	const secret = "plain/secret+value?"
	f := example(t)
	f.Secrets = secrets.NewSet(secrets.Short, secret)
	s := &f.Intake.Submission
	for _, field := range []*string{
		&f.ReportTitle, &f.Notices[0], &f.Refused[0].Target, &f.After.Problem, &f.Intake.Evidence[0].Output, &s.Summary, &s.Fix,
		&s.Locations[0].Quote, &s.Claims[0].For[0].Location.Note, &s.Reproducer.Files[0].Content, &s.OpenQuestions[0],
	} {
		*field += secret
	}
	// Colour inside the secret, at the place where the output is cut.
	f.Before.Output = strings.Repeat(".", maxOutputSize/2-12) + "plain/\x1b[1msecret+value?" + strings.Repeat(".", maxOutputSize)
	for _, out := range outputs(t, Compose(f)) {
		if strings.Contains(out, "plain/s") || !strings.Contains(out, "REDACTED") {
			t.Errorf("not redacted:\n%.3000s", out)
		}
	}
	if !strings.HasSuffix(s.Locations[0].Quote, secret) {
		t.Error("Compose changed its input")
	}
}

func BenchmarkCompose(b *testing.B) {
	f := example(b)
	for b.Loop() {
		a := Compose(f)
		_, _ = a.JSON()
		_, _ = a.SARIF()
		a.Markdown()
	}
}

func TestOnlyCheckedFactsAreCalledVerified(t *testing.T) {
	f := example(t)
	f.WebURL, f.Secrets = "", secrets.NewSet(secrets.Short, "os.ReadFile")
	page := Compose(f).Markdown()
	f.Commit = "sha256:" + strings.Repeat("0", 64)
	page += Compose(f).Markdown()
	for text, want := range map[string]bool{
		"with any changes made since its commit": true, "with the digest": true, "may not apply as shown": true,
		"Source: commit": false, "it applies to the source": false,
	} {
		if strings.Contains(page, text) != want {
			t.Errorf("%q should be there: %t", text, want)
		}
	}
}

func TestAMissingToolIsNoEvidenceAgainstTheFlaw(t *testing.T) {
	f := example(t)
	f.Before, f.After = &Run{Completed: true, ExitCode: 127, Output: "sh: go: not found"}, nil
	if a := Compose(f); a.Verdict != Likely || !strings.Contains(a.Reason, "image may lack") {
		t.Errorf("got %s: %s", a.Verdict, a.Reason)
	}
}
