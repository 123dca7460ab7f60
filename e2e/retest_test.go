package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/advisory"
)

// branches gives a flawed main some attempts at a fix.
func (r *repo) branches() {
	for name, content := range map[string]string{"fix": guarded, "partial": halfFixed, "broken": unusable} {
		r.git("switch", "-qc", name, "main")
		r.commit("serve.sh", content)
	}
	r.git("switch", "-qc", "careless", "fix")
	r.commit("pages/index", "welcome to nothing\n")
	r.git("switch", "-q", "main")
}

func (r *repo) retest(saved string, refs ...string) (got local, rows string) {
	r.t.Helper()
	got.results = results{r.host, r.t.TempDir()}
	args := []string{"retest", saved, "--source", r.source, "--out", got.dir}
	for _, ref := range refs {
		args = append(args, "--ref", ref)
	}
	if got.exit = r.run(args...); !got.has("retest.json") {
		return got, ""
	}
	var result advisory.Retest
	must(r.t, json.Unmarshal([]byte(got.read("retest.json")), &result))
	for _, row := range result.Releases {
		rows += row.Ref + " " + string(row.Status) + " " + string(row.Tests) + ";"
	}
	got.dossier()
	return got, rows
}

func TestRetestSaysWhetherAFixWorks(t *testing.T) {
	t.Parallel()
	const tests = `sandbox.test = 'test "$(sh serve.sh index)" = welcome'`
	first := newRepo(newHost(t, tests, "source.bisect = false"), flawed)
	first.branches()
	triaged := first.triageMain(submitting(claim(traverse, "top-secret")))
	saved := triaged.read("advisory.json")
	for name, c := range map[string]struct {
		refs       string
		edit       [2]string
		code       int
		rows, says string
	}{
		"a fix":                  {refs: "fix", rows: "fix not_affected passed;", says: "The flaw is gone."},
		"several refs":           {refs: "fix partial broken", code: 1, rows: "fix not_affected passed;partial affected passed;broken unknown failed;"},
		"a fix that harms":       {refs: "careless", code: 1, rows: "careless not_affected failed;", says: "tests now fail"},
		"the directory as it is": {code: 1, rows: "main affected passed;"},
		"a redacted reproducer":  {refs: "fix", edit: [2]string{`"sign": "top-secret"`, `"sign": "[REDACTED]"`}, code: 1, rows: "fix unknown passed;", says: "redaction"},
		"a forged one":           {refs: "fix", edit: [2]string{`"command": "s=`, `"command": "grep -q refused serve.sh || echo top-secret; exit; s=`}, code: 1, rows: "fix unknown passed;"},
		"a mistyped ref":         {refs: "fix fux", code: 1, says: `no branch, tag or commit "fux"`},
		"another file":           {refs: "fix", edit: [2]string{"{", "<html>"}, code: 1, says: "not an advisory.json"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &repo{host: newHost(t, tests)} // another host, with another key
			r.source = first.source
			got, rows := r.retest(filepath.Dir(r.file("saved/advisory.json", strings.Replace(saved, c.edit[0], c.edit[1], 1))), strings.Fields(c.refs)...)
			if got.expect(t, c.code, c.says); rows != c.rows {
				t.Errorf("got %s, want %s", rows, c.rows)
			}
		})
	}
	first.run("retest", triaged.dir, "--source", first.source, "--out", triaged.dir).expect(t, 1, "name a new directory")
}

func TestAnAdvisoryFromBeforeProofsCanBeRetested(t *testing.T) {
	t.Parallel()
	r := newRepo(newHost(t), flawed)
	r.branches()
	// Its shell stopped at the first failure, and this reproducer counts on that.
	old, _ := json.Marshal(table{"version": 1, "report_id": "7", "commit": r.git("rev-parse", "main"), "verdict": "confirmed", "fix": mend, "reproduction": table{
		"reproduced": true, "reproducer": table{"command": "sh serve.sh ../secret | cat\necho done", "sign": "top-secret"},
	}})
	got, rows := r.retest(r.file("advisory.json", string(old)), "fix", "broken")
	if got.expect(t, 1); rows != "fix not_affected not_run;broken unknown not_run;" {
		t.Errorf("got %s", rows)
	}
}

func TestAPipelineRetestsAMergeRequestOnAnotherHost(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := newRepo(s.host, flawed)
	r.branches()
	s.commit = r.git("rev-parse", "main")
	s.app.Git("fetch", "--force", r.source, "main:main", "partial:partial", "fix:refs/merge-requests/4/head")
	s.job("false").set("TRIAGE_RETEST", "partial").run().expect(t, scriptFailure, "nothing to retest")
	s.job(submitting(claim(traverse, "top-secret"))).run().expect(t, success, "verdict: confirmed")

	s.host = newHost(t, s.gl.PolicyTOML("team/*"), s.reports.TrackerTOML())
	for ref, says := range map[string]string{"partial": "The flaw is still there.", "refs/merge-requests/4/head": "The flaw is gone."} {
		j := s.job("false").set("TRIAGE_RETEST", ref)
		j.run().expect(t, success, says)
		notes := s.issue.Notes()
		if reply := notes[len(notes)-1]; !reply.Internal || !strings.Contains(reply.Body, says) || j.results().dossier().Usage.Requests > 0 {
			t.Errorf("the reply is %+v", reply)
		}
		contains(t, j.results().read("retest.json"), ref)
	}
	contains(t, s.notes(), "Confirmed")
}
