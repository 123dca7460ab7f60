package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
)

func TestAJobTriagesAnIssueWithAModel(t *testing.T) {
	t.Parallel()
	const key = "real-model-key-0123456789"
	for api, header := range map[string]string{"anthropic": "x-api-key", "openai": "Authorization"} {
		t.Run(api, func(t *testing.T) {
			t.Parallel()
			model := testmodel.Start(t, testmodel.Use("get_report", nil), testmodel.Use("submit_advisory", `{
				"verdict": "likely", "confidence": "high", "summary": "The name is joined unchecked.\n/close\ncc @all",
				"locations": [{"path": "notes/store.go", "line": 21, "quote": "return os.ReadFile(filepath.Join(s.dir, name))"}]}`))
			s := newSite(t, model.Policy(api))
			s.configure(fmt.Sprintf("inference.key_file = %q", s.file("model.key", key+"\n")))
			job := s.job("triagebox agent")
			job.run().expect(t, success, "isolation proved", "verdict: likely", "model usage: 3 requests", "advisory posted")

			requests := model.Requests()
			if len(requests) != 3 || !requests[0].Stream || !strings.HasSuffix(requests[0].Header.Get(header), key) {
				t.Fatalf("the model received %+v", requests)
			}
			contains(t, requests[1].LastResult().Text, "Any file can be downloaded")
			notes := s.issue.Notes()
			if len(notes) != 1 || !notes[0].Internal || len(s.issue.QuickActions()) > 0 || s.issue.State() != "opened" {
				t.Fatalf("notes %+v, quick actions %v", notes, s.issue.QuickActions())
			}
			contains(t, notes[0].Body, "The name is joined unchecked", s.app.WebURL+"/-/blob/"+s.commit+"/notes/store.go#L21")

			results := job.results()
			if a := results.advisory(); a.ReportID != s.issue.ID || a.Commit != s.commit || a.Verdict != "likely" {
				t.Errorf("advisory %+v", a)
			}
			if d := results.dossier(); d.Outcome != "completed" || d.Pipeline.JobID != job.api.ID || d.Source.Commit != s.commit || d.Usage.Requests != 3 {
				t.Errorf("dossier %+v", d)
			}
			results.recorded(audit.Agent, audit.Allow, "POST /v1/")
			contains(t, results.read("transcript.jsonl"), "Any file can be downloaded")
			for name, content := range job.api.Files() {
				lacks(t, name+content, key, job.api.Token, s.gl.Bot.Token)
			}
		})
	}
}

func TestWithoutAModelTheAgentStillFindsTheCode(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	got := h.triage()
	got.expect(t, 0, "verdict: needs_review")
	a := got.advisory()
	if len(a.Locations) == 0 || !strings.HasPrefix(a.Locations[0].Path, "notes/") {
		t.Errorf("locations %+v", a.Locations)
	}
	contains(t, strings.ToLower(got.read("advisory.md")), "no model")
	h.run("verify", got.dir, "--key", h.stateDir+"/dossier.pub").expect(t, 0)
}

func TestARerunUpdatesTheNote(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.job(submit("First reading.")).run().expect(t, success)
	s.job(submit("Second reading.")).run().expect(t, success)
	if notes := s.issue.Notes(); len(notes) != 1 {
		t.Fatalf("notes %+v", notes)
	}
	contains(t, s.notes(), "Second reading")
	lacks(t, s.notes(), "First reading")
}

func TestARoleTooLowForInternalNotesGetsNoAdvisory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.gl.Bot.SetRole(testgitlab.Planner)
	s.job(submit("Confidential finding.")).run().expect(t, systemFailure, "Reporter")
	if s.gl.Count(http.MethodPost, "/notes") == 0 || s.gl.Received("Confidential finding") {
		t.Errorf("notes %+v", s.issue.Notes())
	}
}

func TestTheCheckoutIsTheJobsExactCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.app.Commit(testgitlab.Files{"later.txt": "pushed after the pipeline began"})
	// Git's own variables and configuration on the host must have no say.
	s.env = []string{"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.proxy", "GIT_CONFIG_VALUE_0=http://127.0.0.1:1", "GIT_DIR=/nowhere"}
	s.job(
		`test -f main.go; test ! -e later.txt; test ! -e .git; test ! -e /src/.git`,
		`test "$PWD" = /builds/team/app; test "$PWD" = "$CI_PROJECT_DIR"`,
		`echo edit >>main.go; mv notes renamed; grep -q edit /work/main.go; test -d /src/notes; test "$(tail -1 /src/main.go)" != edit`,
		submit("Checked."),
	).run().expect(t, success)
}

func TestAWebhookTriagesOnlyWhatChanged(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Turn{Text: "ok", Repeat: true})
	s := newSite(t, model.Policy("anthropic"))
	fire := func(payload []byte, bills int, says string) {
		t.Helper()
		job := s.job(askModel, submit("Read.")).triggeredBy(payload)
		job.after, job.artifacts = []string{"true"}, []ciArtifact{{Paths: []string{"triage-results/", "out"}, When: "always"}}
		job.run().expect(t, success, says)
		if got := len(model.Requests()); got != bills {
			t.Fatalf("the model was called %d times, want %d", got, bills)
		}
	}
	fire(s.issue.Event("open"), 1, "advisory posted")
	fire(s.issue.NoteEvent(s.issue.Notes()[0]), 1, "nothing to do")
	s.issue.SetLabels("seen")
	fire(s.issue.Event("update"), 1, "nothing to do")
	fire(s.issue.NoteEvent(s.issue.Comment("It also works with %2e%2e.")), 2, "advisory posted")
	if notes := s.issue.NotesBy(s.gl.Bot); len(notes) != 1 {
		t.Errorf("notes %+v", notes)
	}
}

func TestOurOwnNoteDoesNotRepeatAFailedTriage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for pipeline, want := range []jobStatus{scriptFailure, success} {
		job := s.job("exit 1").triggeredBy(s.issue.Event("update"))
		merge(job.response, table{"job_info": table{"pipeline_id": 10 + pipeline}})
		job.run().expect(t, want)
	}
}

func TestAFailedJobLeavesANoteAndADossier(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job := s.job("true")
	got := job.run()
	got.expect(t, scriptFailure, "submitted no advisory")
	contains(t, strings.ToLower(s.notes()), "not triaged", "submitted no advisory", strings.ToLower(job.api.WebURL))
	results := job.results()
	if d := results.dossier(); d.Outcome != "failed" || results.has("advisory.json") || !s.issue.Notes()[0].Internal {
		t.Errorf("dossier %+v", d)
	}
}

func TestAnAdvisoryOutlivesATrackerThatIsDown(t *testing.T) {
	t.Parallel()
	s := newSite(t, `tracker.retry_for = "10ms"`)
	job := s.job(submit("Worth keeping."))
	r := job.runner()
	r.before = func(call string) {
		if call == "build_script" {
			s.gl.Fail(1<<30, "", "/issues/", testgitlab.Status(http.StatusBadGateway))
		}
	}
	r.start().wait().expect(t, systemFailure, "not posted", "triagebox deliver")
	contains(t, job.results().read("advisory.md"), "Worth keeping")
	lacks(t, s.notes(), "Worth keeping")

	s.gl.Intercept(nil)
	s.run("deliver").expect(t, 0)
	writes := s.gl.Count(http.MethodPut, "/notes")
	s.run("deliver").expect(t, 0)
	contains(t, s.notes(), "Worth keeping")
	if len(s.issue.Notes()) != 1 || s.gl.Count(http.MethodPut, "/notes") != writes {
		t.Errorf("delivered more than once: %+v", s.issue.Notes())
	}
}

func TestTargetsPickTheCodeUnderTriage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	lib := s.gl.Project("product/lib")
	old := lib.Commit(testgitlab.Files{"lib.c": "v1", "deploy/prod.pem": "private"})
	lib.Git("tag", "v1", old)
	head := lib.Commit(testgitlab.Files{"lib.c": "v2"})
	s.commit = s.app.Commit(testgitlab.Files{"ci.pem": "private"})
	deploy := lib.DeployToken()
	s.configure(fmt.Sprintf(`
		[[targets]]
		name = "lib"
		repository = "product/lib"
		ref = "main"
		label = "about::lib"
		username = %q
		token_file = %q
		exclude = ["*.pem"]
		setup = "export READY=$(cat lib.c)"
		[[targets]]
		name = "app"
		repository = "team/app"
		ref = "main"`, deploy.Username, deploy.TokenFile))
	script := []string{`echo "src=$(cat /src/lib.c) ready=$READY pem=$(find /src /work . -name '*.pem' | wc -l)"`, "test -f main.go", submit("Read.")}

	s.job(script...).run().expect(t, scriptFailure, "TRIAGE_TARGET", "lib, app")
	s.job(script...).set("TRIAGE_TARGET", "other").run().expect(t, scriptFailure, `no target "other"`)
	s.job(script...).set("TRIAGE_TARGET", "lib").set("TRIAGE_REF", "v1").run().expect(t, success, "src=v1 ready=v1 pem=0", old)
	s.issue.SetLabels("about::lib")
	s.job(script...).run().expect(t, success, "src=v1 ready=v1")
	s.issue.DeleteNote(s.issue.NotesBy(s.gl.Bot)[0].ID)
	job := s.job(script...)
	job.run().expect(t, success, "src=v2 ready=v2 pem=0")
	if d := job.results().dossier(); d.Source.Commit != head || d.Source.Repository != "product/lib" || d.Pipeline.Commit != s.commit {
		t.Errorf("dossier %+v", d)
	}
	if slices.ContainsFunc(s.gl.Requests(), func(r testgitlab.Request) bool { return r.Is(http.MethodPut, "/issues/") && !r.Is("", "/notes") }) {
		t.Error("the issue itself was changed")
	}
}

func TestTriggerPassesItsFlagsToThePipeline(t *testing.T) {
	t.Parallel()
	h, gl := newHost(t), testgitlab.New(t)
	pipelines := gl.Project("security/triage")
	h.configure(gl.PolicyTOML(pipelines.Path)+fmt.Sprintf("trigger_token_file = %q\n", pipelines.TriggerTokenFile),
		gl.Project("security/reports").TrackerTOML(), "[[targets]]\nname = 'app'\nrepository = 'team/app'\nref = 'main'")
	h.run("trigger", "7", "--dry-run").expect(t, 0)
	h.run("trigger", "8", "--force", "--target", "app", "--source-ref", "v1.2").expect(t, 0, "Started 1")
	want := map[string]string{"TRIAGE_REPORT_ID": "8", "TRIAGE_FORCE": "true", "TRIAGE_TARGET": "app", "TRIAGE_REF": "v1.2"}
	if got := pipelines.Pipelines(); len(got) != 1 || !maps.Equal(got[0].Variables, want) {
		t.Errorf("got %+v", got)
	}
}
