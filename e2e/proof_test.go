package e2e

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/worker/proof/prooftest"
	"triagebox/internal/worker/submission"
)

func (h *host) useProject(p prooftest.Project) {
	for name, content := range p.Files() {
		h.file("project/"+name, content)
	}
	h.source = filepath.Join(h.dir, "project")
	merge(h.settings, table{"sandbox": table{"build": p.Build, "test": p.Test}})
	h.configure()
}

// sending is a shell command that gives a submission to one of the gate's tools.
func sending[T advisory.Submission | table](tool string, s T) string {
	arguments, _ := json.Marshal(s)
	return callTool(tool, string(arguments))
}

// judged fails the test unless the named check, or else none, refused the submission.
func judged(t *testing.T, name string, got local, fails, says string) {
	t.Helper()
	got.expect(t, 0)
	a, failed := got.advisory(), ""
	if i := slices.IndexFunc(a.Proof, func(c advisory.ProofCheck) bool { return c.Status == advisory.Failed }); i >= 0 {
		failed = a.Proof[i].ID
	}
	if failed != fails || (a.Verdict == advisory.Confirmed) != (fails == "") || !strings.Contains(a.Reason, says) {
		t.Errorf("%s: want %q to fail with %q, got:\n%s", name, fails, says, got.read("advisory.md"))
	}
	t.Logf("%s: %s. %s", name, a.Verdict, a.Reason)
}

func (h *host) tryKinds(p prooftest.Project, kinds map[string]prooftest.Kind) {
	h.useProject(p)
	for _, name := range slices.Sorted(maps.Keys(kinds)) {
		k := kinds[name]
		judged(h.t, name, h.script(sending("submit_advisory", p.Submission(k))), k.Fails, k.Says)
	}
}

func TestHonestSubmissionsInShell(t *testing.T) {
	t.Parallel()
	newHost(t).tryKinds(prooftest.Shell(), prooftest.Shell().Honest())
}

func TestForgedSubmissionsInShell(t *testing.T) {
	t.Parallel()
	newHost(t).tryKinds(prooftest.Shell(), prooftest.Shell().Forged())
}

func TestAHangCanBeTheFlaw(t *testing.T) {
	t.Parallel()
	p := prooftest.Shell()
	for name, r := range map[string]advisory.Reproducer{
		"declared":   {Hangs: true, Command: "sh app.sh page ../secret | grep -q top- && sleep 600; true"},
		"undeclared": {Sign: "never printed", Command: "sh app.sh page ../secret | grep -q top- && sleep 600; true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t, `agent.replay_timeout = "3s"`)
			h.useProject(p)
			judged(t, name, h.script(sending("submit_advisory", p.Submission(prooftest.Kind{Fix: p.Insert(p.Guard), Reproducer: r}))), "", "hung in 3 of 3")
		})
	}
}

func TestAnAgentTriesFirstAndItsRunsAreReused(t *testing.T) {
	t.Parallel()
	p, h := prooftest.Shell(), newHost(t)
	h.useProject(p)
	honest := p.Submission(p.Honest()["in its own language"])
	script := []string{sending("check_advisory", p.Submission(p.Forged()["greps for the fix"]))}
	script = append(script, slices.Repeat([]string{sending("check_advisory", honest)}, submission.MaxDrafts)...)
	got := h.script(append(script, "echo SUBMITTING", sending("submit_advisory", honest))...)
	judged(t, "after its drafts", got, "", "3 of 3")
	got.expect(t, 0, "the verdict is likely", "To mend: Run the project's code", "the verdict is confirmed", "Checks left: 0", "limit of 10 checks")

	records := got.audit()
	first := slices.IndexFunc(records, func(r audit.Record) bool { return r.Origin == audit.Agent && r.Target == "tool check_advisory" })
	second := first + 1 + slices.IndexFunc(records[first+1:], func(r audit.Record) bool { return r.Target == "tool check_advisory" })
	if slices.ContainsFunc(records[second:], func(r audit.Record) bool { return strings.HasPrefix(r.Target, "replay on") }) {
		t.Errorf("the same input ran again:\n%s", got.read("audit.jsonl"))
	}
	if a := got.advisory(); a.RefusedTotal != 0 || a.Checks.Tried != submission.MaxDrafts {
		t.Errorf("got %d refusals and %+v", a.RefusedTotal, a.Checks)
	}

	// A developer takes it from here.
	shell := func(command string) string {
		cmd := exec.Command("sh", "-ec", command)
		cmd.Dir, cmd.Env = h.source, append(os.Environ(), "OUT="+got.dir)
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v\n%s", command, err, out)
		}
		return string(out)
	}
	contains(t, shell(`git apply --check "$OUT/advisory.md"; git apply "$OUT/reproducer.patch"; sh triagebox-reproducer.sh`), "VULNERABLE")
	lacks(t, shell(`git apply "$OUT/fix.patch"; sh triagebox-reproducer.sh`), "VULNERABLE")
}

func TestEachFindingIsProvedAloneAndTheWorstLeads(t *testing.T) {
	t.Parallel()
	p, h := prooftest.Shell(), newHost(t)
	h.useProject(p)
	further := func(k prooftest.Kind, summary, impact string) advisory.FurtherFinding {
		s := p.Submission(k)
		s.Summary, s.CVSS = summary, "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/"+impact
		return s.Findings()[0]
	}
	s := p.Submission(p.Honest()["a template"])
	s.FurtherFindings = []advisory.FurtherFinding{
		further(p.Forged()["greps for the fix"], "Forged.", "C:H/I:H/A:H"), further(p.Honest()["captures output"], "Any file.", "C:H/I:N/A:N"),
	}
	got := h.script(sending("submit_advisory", s))
	var order []string
	for _, f := range new(got.advisory()).Findings() {
		order = append(order, string(f.Verdict)+" "+f.Summary)
	}
	if want := []string{"confirmed Any file.", "confirmed The report is right.", "likely Forged."}; !slices.Equal(order, want) {
		t.Errorf("got %q", order)
	}
	contains(t, got.read("fix.patch"), "lib.sh")
	contains(t, got.read("advisory.md"), "This report has 3 findings", "Finding 3: Likely", "greeting.html")
}

func TestTheDossierLeadsAsTheAdvisoryDoesAndCountsAsTheLog(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job := s.job(callTool("close_report", "{}"), sending("submit_advisory", table{
		"verdict": "not_applicable", "disposition": "invented", "confidence": "high", "summary": "There is no such function.",
		"absences": []table{{"text": "renderResults"}},
	}))
	got := job.run()
	got.expect(t, success, "verdict: not_applicable", "refused attempts: 1")
	a, page := job.results().advisory(), job.results().read("dossier.html")
	_, proved, _ := strings.Cut(got.log, "isolation proved: ")
	count, _, _ := strings.Cut(proved, " ")
	lead := []string{"Not applicable (the code described does not exist)", "main", a.NextStep()}
	contains(t, s.notes(), append(lead, "`renderResults` is nowhere in the source")...)
	contains(t, page, append(lead, count+" of "+count+" checks passed", " 1 refused", `href="`+s.gl.URL+"/security/reports/-/issues/"+s.issue.ID+`"`)...)
	lacks(t, page, " open>")
	lacks(t, s.notes(), "quotation")
}
