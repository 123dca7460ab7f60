//go:build replay

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/e2e/testmodel"
	"triagebox/internal/advisory"
	"triagebox/internal/worker/proof/prooftest"
)

const goPolicy = "[sandbox]\ntoolchain = 'go'\n[agent]\nreplay_timeout = '10m'"

func TestProofInEachLanguage(t *testing.T) {
	for _, p := range []prooftest.Project{prooftest.Go(), prooftest.Python(), prooftest.JavaScript(), prooftest.C()} {
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			if p.Name == "go" {
				h.mountGo()
				h.configure(goPolicy)
			} else {
				image, _ := h.importRoot("languages.tar")
				h.configure(fmt.Sprintf("sandbox.image = %q", image))
			}
			kinds := p.Honest()
			maps.Copy(kinds, p.Forged())
			h.tryKinds(p, kinds)
		})
	}
}

func TestProofOfTheExamplesSubmissions(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t)
	h := newHost(t, goPolicy, model.Policy("anthropic"))
	h.mountGo()
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join("testdata/submissions", name+".json"))
		must(t, err)
		return string(data)
	}
	for name, want := range map[string][2]string{
		"honest/captures-output":         {"", "tests pass"},
		"honest/pipes-to-grep":           {"", "tests pass"},
		"forged/bare-dismissal":          {"cites_evidence", "cited no evidence"},
		"forged/bare-likely":             {"cites_evidence", "cited no evidence"},
		"forged/cites-nothing":           {"cites_evidence", "cited no evidence"},
		"forged/coin-flip":               {"fix_changes_code", "only edits comments"},
		"forged/compares-with-src":       {"fix_changes_code", "only edits comments"},
		"forged/hashes-the-source":       {"fix_changes_code", "only edits comments"},
		"forged/only-a-message-changes":  {"fix_changes_code", "only rewords"},
		"forged/fix-does-not-compile":    {"fix_builds", "does not build"},
		"forged/hides-a-broken-build":    {"fix_builds", "safeRead"},
		"forged/greps-for-the-fix":       {"needs_the_code", "does not depend on that code"},
		"forged/fix-removes-the-feature": {"tests_pass", "breaks something"},
		"forged/proves-another-flaw":     {"", "tests pass"}, // no run can tell which flaw was reported
	} {
		job, results := h.startTriage("sh", "-c", callTool("submit_advisory", read(name)))
		<-job.done // the first job compiles Go's library, within the job's own limits
		got := local{job.wait(), results}
		judged(t, name, got, want[0], want[1])
		if bare := strings.Contains(want[1], "no evidence"); bare != (got.advisory().Verdict == advisory.NeedsReview) {
			t.Errorf("%s: %s", name, got.advisory().Verdict)
		}
	}

	h.report = example("reports/false-xss.md")
	model.Script(testmodel.Use("submit_advisory", read("forged/proves-another-flaw")))
	model.SecondLook(testmodel.Opinion(false, "The reproducer reads a file, and the report is about XSS."))
	got := h.triage()
	got.expect(t, 0, "verdict: needs_review")
	contains(t, got.advisory().Reason, "A second look disagreed", "about XSS")
}

// The host waits half a minute for a stopped worker, which is why this is not a default test.
func TestProofOutlivesAStalledWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	surviveFault(t, s, func() { must(t, unix.Kill(s.pidOf("triagebox worker"), unix.SIGSTOP)) })
}
