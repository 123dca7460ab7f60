package render

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/secret"
	"triagebox/internal/worker/compose"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/submission"
	"triagebox/templates"
)

var update = flag.Bool("update", false, "rewrite the example advisory in testdata")

const repository = "https://gitlab.example.com/team/notes"

// example is the advisory of a whole job on the example project. Its runs are made up.
func example(t testing.TB) *advisory.Advisory {
	t.Helper()
	raw, err := os.ReadFile("../../../examples/submissions/path-traversal.json")
	must(t, err)
	validate(t, advisory.SubmissionSchema(), raw)
	evidence := []byte(`{"summary":"Saving checks the name.","locations":[{"path":"notes/store.go","line":26}],"output":"ok"}`)
	validate(t, advisory.EvidenceSchema(), evidence)
	source := os.DirFS("../../../examples/notes-server")
	receiver := submission.NewReceiver(source, "7")
	must(t, errors.Join(receiver.AddEvidence(evidence), receiver.Submit(raw)))
	in := receiver.Accepted()
	run := func(_ context.Context, r replay.Request) replay.Result {
		result := replay.Result{Phase: replay.Command, Completed: true, Output: "\x1b[32mok\x1b[0m\n"}
		if strings.Contains(r.Purpose, "pristine") || strings.Contains(r.Purpose, "new lines as comments") {
			result.ExitCode, result.MarkerSeen, result.Output = 1, true, "--- FAIL: TestDownloadStaysInside\n    READ OUTSIDE THE NOTES DIRECTORY\n"
		}
		return result
	}
	proved := proof.Prove(t.Context(), run, proof.Project{Source: source, Build: "go build ./...", Test: "go test ./..."}, *in.Submission.Reproducer, in.Fixes[0])
	a := compose.Advisory(in, compose.Facts{Proofs: map[int]proof.Outcome{0: proved}})
	a.ReportID, a.ReportTitle, a.Ref, a.Commit, a.Repository = "7", "Path traversal in the note download", "main", strings.Repeat("4f", 20), repository
	a.JobURL, a.Model, a.Reviewer, a.Time = repository+"/-/jobs/1", "scripted", "@security", time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	a.Notices = []string{"The report holds an HTML comment."}
	a.Refused, a.RefusedTotal = compose.Attempts([]audit.Record{
		{Boundary: audit.Network, Target: "tcp 203.0.113.9:80", Reason: "only the gate is reachable", Count: 2},
		{Boundary: audit.Network, Target: "tcp 203.0.113.9:80", Reason: "only the gate is reachable"},
		{Boundary: audit.Network, Target: "udp 203.0.113.9:123", Origin: audit.Probe},
		{Boundary: audit.Results, Target: "tool submit_advisory", Reason: submission.NewReceiver(source, "7").Submit([]byte("{}")).Error()},
	})
	return compose.Redact(a, secret.Set{})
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

// outputs returns the files, having held the two that have a schema to it.
func outputs(t *testing.T, a *advisory.Advisory) (files map[string][]byte, results []*sarif.Result) {
	t.Helper()
	files, err := Files(a)
	must(t, err)
	validate(t, templates.Must("advisory.schema.json"), files["advisory.json"])
	parsed, err := sarif.FromBytes(files["advisory.sarif"])
	must(t, err)
	must(t, parsed.Validate())
	return files, parsed.Runs[0].Results
}

func TestTheExampleAdvisory(t *testing.T) {
	files, _ := outputs(t, example(t))
	for _, name := range []string{"advisory.md", "advisory.sarif"} {
		if *update {
			must(t, os.WriteFile("testdata/"+name, files[name], 0o644))
		}
		if want, err := os.ReadFile("testdata/" + name); err != nil || !bytes.Equal(files[name], want) {
			t.Errorf("testdata/%s is out of date: run go test ./internal/worker/render -update, and read the diff", name)
		}
	}
}

func TestTheNoteClaimsOnlyWhatWasChecked(t *testing.T) {
	for name, c := range map[string]struct {
		change      func(*advisory.Advisory)
		says, never string
	}{
		"no quotation":      {func(a *advisory.Advisory) { a.Checks.Quotations = 0 }, "Each file and line exists", "quotation"},
		"a local directory": {func(a *advisory.Advisory) { a.Repository = "" }, "with any changes made since its commit", "Source: commit"},
		"a redacted fix":    {func(a *advisory.Advisory) { a.Fix += "+" + secret.Mask + "\n" }, "may not apply as shown", "it applies"},
		"a failed proof":    {func(a *advisory.Advisory) { a.Proof[3].Status = advisory.Failed }, "whose proof failed", "Suggested fix"},
		"a fix in reverse":  {func(a *advisory.Advisory) { a.Fix, a.RejectedDiff = "", a.Fix }, "do not apply it", "Suggested fix"},
		"an unproved score": {func(a *advisory.Advisory) { a.Verdict = advisory.Likely }, "high, if it is real", "**CVSS"},
		"a lowered verdict": {func(a *advisory.Advisory) { a.Verdict = advisory.NeedsReview }, "it may claim too much", "apply it."},
		"a dependency":      {func(a *advisory.Advisory) { a.Locations[0].Path, a.Locations[0].Dependency = "lib/x.js", true }, "`lib/x.js:21` (in a dependency)", "/lib/x.js"},
		"a reply to paste":  {func(a *advisory.Advisory) { a.DraftReply = "Hi @kim,\n\nsee v1.2_b." }, " Hi @kim,\n \n see v1.2_b.\n", "`@kim`"},
	} {
		a := example(t)
		c.change(a)
		if page := Markdown(a); !strings.Contains(page, c.says) || strings.Contains(page, c.never) {
			t.Errorf("%s: want %q and no %q in:\n%s", name, c.says, c.never, page)
		}
	}
}

func TestSARIFHoldsWhatGitLabImports(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*advisory.Advisory)
		results int
	}{
		"a long summary":    {func(a *advisory.Advisory) { a.Summary = strings.Repeat("{é", 2000) }, 1},
		"a long first path": {func(a *advisory.Advisory) { a.Locations[0].Path = strings.Repeat("d/", 1100) + "f" }, 1},
		"two findings":      {func(a *advisory.Advisory) { a.FurtherFindings = a.Findings() }, 2},
		"no location":       {func(a *advisory.Advisory) { a.Locations, a.DataFlow = nil, nil }, 0},
		"only a dependency": {func(a *advisory.Advisory) { a.Locations[0].Dependency, a.DataFlow = true, nil }, 0},
		"a dismissal":       {func(a *advisory.Advisory) { a.Verdict = advisory.NotApplicable }, 0},
		"no verdict":        {func(a *advisory.Advisory) { a.Verdict = advisory.NeedsReview }, 0},
		"already fixed":     {func(a *advisory.Advisory) { a.Disposition = advisory.AlreadyFixed }, 0},
	} {
		a := example(t)
		c.change(a)
		_, results := outputs(t, a)
		if len(results) != c.results {
			t.Errorf("%s: %d results", name, len(results))
		}
		for _, r := range results {
			if len(*r.Message.Text) > maxSARIFText || len(r.Locations) != 1 || len(*r.Locations[0].PhysicalLocation.ArtifactLocation.URI) > maxSARIFText {
				t.Errorf("%s: %+v", name, r)
			}
		}
	}
}

func TestNoOutputHoldsASecret(t *testing.T) {
	const hidden = "plain/secret+value?"
	a := example(t)
	r := a.Reproduction
	for _, field := range []*string{
		&a.ReportTitle, &a.Notices[0], &a.Refused[0].Target, &a.Evidence[0].Output, &a.Summary, &a.Fix, &a.Proof[0].Detail,
		&a.Locations[0].Quote, &a.Claims[0].For[0].Location.Note, &r.Reproducer.Files[0].Content, &a.OpenQuestions[0],
	} {
		*field += hidden
	}
	// Colour inside the secret, at the place where the output is cut.
	r.Before.Output = strings.Repeat(".", 8<<10-12) + "plain/\x1b[1msecret+value?" + strings.Repeat(".", 16<<10)
	a.FurtherFindings = a.Findings()
	files, _ := outputs(t, compose.Redact(a, secret.NewSet(secret.Short, hidden)))
	for name, out := range files {
		if bytes.Contains(out, []byte("plain/s")) || !bytes.Contains(out, []byte(secret.Mask)) {
			t.Errorf("%s is not redacted:\n%.3000s", name, out)
		}
	}
	if !strings.HasSuffix(a.Locations[0].Quote, hidden) || !strings.Contains(r.Before.Output, "\x1b") {
		t.Error("Redact changed its input")
	}
}
