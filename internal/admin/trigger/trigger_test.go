package trigger_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/admin/trigger"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

type world struct {
	*testgitlab.Server
	reports, pipelines *testgitlab.Project
	policy             *policy.Policy
}

func newWorld(t *testing.T) world {
	gl := testgitlab.New(t)
	w := world{Server: gl, reports: gl.Project("security/reports"), pipelines: gl.Project("security/triage")}
	w.policy = testenv.Policy(t, gl.PolicyTOML(w.pipelines.Path)+fmt.Sprintf("trigger_token_file = %q\n", w.pipelines.TriggerTokenFile)+
		w.reports.TrackerTOML()+"[[targets]]\nname = \"app\"\nrepository = \"team/app\"\nref = \"main\"\n")
	return w
}

func (w world) run(t *testing.T, req trigger.Request, want ...string) {
	t.Helper()
	var out strings.Builder
	if err := trigger.Run(t.Context(), w.policy, req, &out); err != nil {
		fmt.Fprintln(&out, "error:", err)
	}
	for _, text := range want {
		if !strings.Contains(out.String(), text) {
			t.Errorf("want %q in:\n%s", text, &out)
		}
	}
}

func TestNamedReports(t *testing.T) {
	w := newWorld(t)
	ids := []string{"\ufeff7,#8\r", w.reports.WebURL + "/-/issues/9#note_1", "007"}
	w.run(t, trigger.Request{IDs: ids, Force: true, Target: "app", SourceRef: "v1.2", PerMinute: 60_000}, "[3/3] report 9: started https://", "Started 3 and skipped 0")
	want := map[string]string{"TRIAGE_REPORT_ID": "8", "TRIAGE_FORCE": "true", "TRIAGE_TARGET": "app", "TRIAGE_REF": "v1.2"}
	if got := w.pipelines.Pipelines(); len(got) != 3 || got[1].Ref != "main" || !maps.Equal(got[1].Variables, want) {
		t.Errorf("got %+v", got)
	}
}

func TestRefusalsStartNothing(t *testing.T) {
	w := newWorld(t)
	one := []string{"1"}
	w.run(t, trigger.Request{}, "error: give either")
	w.run(t, trigger.Request{Label: "unused"}, `No open issue of security/reports has the labels ["unused"]`)
	w.run(t, trigger.Request{IDs: one, Label: "x"}, "error: give either")
	w.run(t, trigger.Request{IDs: []string{"1", "two"}}, "not an issue's number")
	w.run(t, trigger.Request{IDs: one, Target: "ap"}, `its [[targets]] are ["app"]`)
	w.run(t, trigger.Request{IDs: one, SourceRef: "a b"}, "not a valid ref")
	w.policy.GitLab.TriggerTokenFile = w.reports.TriggerTokenFile
	w.run(t, trigger.Request{IDs: one}, "check gitlab.trigger_token_file")
	w.policy.GitLab.TriggerTokenFile = ""
	w.run(t, trigger.Request{IDs: one}, "gitlab.trigger_token_file is missing")
	if got := w.pipelines.Pipelines(); len(got) > 0 {
		t.Errorf("started %+v", got)
	}
}

func TestBacklog(t *testing.T) {
	w := newWorld(t)
	var all []*testgitlab.Issue
	for range 130 {
		all = append(all, w.reports.Issue("Flaw", "text", "security"))
	}
	issues := trackers.Open(w.policy, trackers.Job{})
	for _, issue := range all[:3] {
		fetched, err := issues.Fetch(t.Context(), tracker.Request{ID: issue.ID, Job: "job", Target: "app", Ref: "main"})
		if err == nil && issue.ID != "3" {
			err = issues.Deliver(t.Context(), &tracker.Delivery{Job: "job", ReportID: issue.ID, Fingerprint: fetched.Fingerprint, Verdict: "likely", Markdown: "x"})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	all[1].Comment("news")
	all[3].Close()
	all[4].SetLabels()

	w.run(t, trigger.Request{Label: "security", DryRun: true, Force: true}, "Would start 128 and skipped 0")
	w.Fail(1, "GET", "/issues", testgitlab.RateLimit(0))
	w.Fail(2, "POST", "/trigger", testgitlab.RateLimit(0))
	w.run(t, trigger.Request{Label: "security"}, "429", "report 1: skipped: its advisory is current", "report 2: started",
		"report 3: skipped: a job is triaging it", "[128/128] report 130: started", "Started 126 and skipped 2")
	if got := len(w.pipelines.Pipelines()); got != 126 {
		t.Errorf("started %d pipelines", got)
	}
}

func TestThePipelineRateLimitIsWaitedOut(t *testing.T) {
	w := newWorld(t)
	w.Fail(2, "POST", "/trigger/", testgitlab.Answer(400, `{"message":{"base":["Too many pipelines created in the last minute. Try again later."]}}`))
	w.run(t, trigger.Request{IDs: []string{"1", "2"}}, "Too many pipelines", "trying again in", "Started 2")
}

func TestAProjectWithoutVariablesTakesInputs(t *testing.T) {
	w := newWorld(t)
	w.pipelines.Configure(testgitlab.Settings{NoVariables: true})
	w.run(t, trigger.Request{IDs: []string{"1"}}, "error: ", "Minimum role to use pipeline variables", "--inputs")
	w.run(t, trigger.Request{IDs: []string{"1"}, Inputs: true, Force: true, Target: "app", SourceRef: "v1"}, "Started 1")
	want := map[string]string{"report_id": "1", "force": "true", "target": "app", "ref": "v1"}
	if got := w.pipelines.Pipelines(); len(got) != 1 || !maps.Equal(got[0].Inputs, want) {
		t.Errorf("got %+v", got)
	}
}
