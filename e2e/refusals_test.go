package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"triagebox/e2e/testgitlab"
)

func TestAJobThatAsksForTooMuchIsRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		policy   string
		response table
		variable [2]string
		says     []string
	}{
		"services":      {response: table{"services": []table{{"name": "redis:7"}}}, says: []string{"services:", "`setup`"}},
		"run":           {response: table{"run": `[{"name":"x","script":"id"}]`}, says: []string{"run:", "`script`"}},
		"hooks":         {response: table{"hooks": []table{{"name": "pre_get_sources_script", "script": []string{"id"}}}}, says: []string{"hooks:"}},
		"secrets":       {response: table{"secrets": table{"DB": table{"vault": table{}}}}, says: []string{"secrets:"}},
		"release":       {response: table{"steps": []table{{"name": "release", "script": []string{"x"}}}}, says: []string{"release:"}},
		"other project": {policy: `gitlab.projects = ["security/*"]`, variable: [2]string{"CI_PROJECT_PATH", "security/triage"}, says: []string{`"team/app"`, "gitlab.projects"}},
		"empty list":    {policy: `gitlab.projects = []`, says: []string{"gitlab.projects"}},
		"unprotected": {
			policy: `gitlab.require_protected_ref = true`, response: table{"git_info": table{"protected": false}},
			variable: [2]string{"CI_COMMIT_REF_PROTECTED", "true"}, says: []string{"not protected"},
		},
		"no report id":   {variable: [2]string{"TRIAGE_REPORT_ID", ""}, says: []string{"set the variable TRIAGE_REPORT_ID"}},
		"path as the id": {variable: [2]string{"TRIAGE_REPORT_ID", "1/../2"}, says: []string{"TRIAGE_REPORT_ID"}},
		"token as id":    {variable: [2]string{"TRIAGE_REPORT_ID", "$CI_JOB_TOKEN"}, says: []string{"holds a secret"}},
		"unlisted image": {response: table{"image": table{"name": "debian:12"}}, says: []string{`"debian:12"`, "sandbox.images"}},
		"secret path":    {response: table{"artifacts": []table{{"paths": []string{"./$CI_JOB_TOKEN"}}}}, says: []string{"an artifact's path"}},
		"bad policy":     {policy: `sandbox.memroy = "1GiB"`, says: []string{"policy.toml:", `did you mean "sandbox.memory"`}},
		"no runc":        {policy: `sandbox.runtime_path = "/nowhere/runc"`, says: []string{"apt-get install runc"}},
		"missing image":  {policy: `sandbox.image = "go"`, says: []string{"triagebox image import"}},
		"missing key":    {policy: "[inference]\napi='openai'\nurl='http://127.0.0.1:1'\nmodels=['m']\nkey_file='/nowhere/key'", says: []string{"/nowhere/key"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, c.policy)
			job := s.job(submit("Ran."))
			merge(job.response, c.response)
			if c.variable[0] != "" {
				job.set(c.variable[0], c.variable[1])
			}
			got := job.run()
			got.expect(t, scriptFailure, c.says...)
			lacks(t, got.log, job.api.Token)
			if strings.Count(got.log, "ERROR") != 1 || got.calls[len(got.calls)-1] != "cleanup" || len(got.calls) > 3 {
				t.Errorf("want one message and no retry, got %v:\n%s", got.calls, got.log)
			}
			if s.gl.Count("", ".git/") > 0 {
				t.Error("the source was fetched")
			}
		})
	}
}

func TestAMistypedReportOrRefIsNoSystemFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.job(submit("Ran.")).set("TRIAGE_REPORT_ID", "999").run().expect(t, scriptFailure, "999")
	s.job(submit("Ran.")).set("TRIAGE_REF", "no-such-tag").run().expect(t, scriptFailure, "no-such-tag")
}

func TestAnOlderRunnerNamesTheProjectInItsCloneURL(t *testing.T) {
	t.Parallel()
	job := newSite(t).job(`echo "project=$CI_PROJECT_PATH"`, submit("Ran."))
	merge(job.response, table{"job_info": table{"project_full_path": ""}})
	job.run().expect(t, success, "project=team/app")
}

func TestWhatIsSkippedIsAnnounced(t *testing.T) {
	t.Parallel()
	job := newSite(t).job(submit("Ran."))
	job.response["cache"] = []table{{"key": "k", "paths": []string{"out"}}}
	job.artifacts = []ciArtifact{{Type: "junit", Paths: []string{"report.xml"}, When: "always"}}
	job.run().expect(t, success, "cache is skipped: nothing carries over", "artifacts:reports:junit is skipped")
	job.results().dossier()
}

func TestAnUnreachableGitLabIsASystemFailure(t *testing.T) {
	t.Parallel()
	s := newSite(t, `tracker.retry_for = "10ms"`)
	job := s.job(submit("Ran."))
	job.artifacts = []ciArtifact{{Paths: []string{"out"}, When: "on_failure"}}
	s.gl.Close()
	got := job.run()
	got.expect(t, systemFailure, "gitlab.url")
	if !slices.Contains(got.calls, "upload_artifacts_on_failure") || s.kept()[0].dossier().Outcome != "failed" {
		t.Errorf("calls %v", got.calls)
	}
}

func TestTheSourceIsTriedAsOftenAsTheJobAsks(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.gl.Fail(1, http.MethodGet, ".git/", testgitlab.Status(http.StatusNotFound))
	s.job(submit("Ran.")).set("GET_SOURCES_ATTEMPTS", "2").run().expect(t, success, "trying again")
}

func TestAHostFaultThatMayPassIsTriedThreeTimes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	blocker := s.file("state", "a file where the state directory belongs")
	r := s.job(submit("Ran.")).runner()
	attempts := 0
	r.before = func(call string) {
		if call == "config" {
			if attempts++; attempts == 3 {
				_ = os.Remove(blocker)
			}
		}
	}
	got := r.start().wait()
	got.expect(t, success, "check state_dir")
	if want := []string{"config", "prepare", "cleanup", "config", "prepare", "cleanup", "config", "prepare"}; !slices.Equal(got.calls[:8], want) {
		t.Errorf("calls %v", got.calls)
	}
}

func TestWithoutRootTheMessageSaysWhatToDo(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	// The user must be able to reach the binary, wherever the checkout is.
	binary, err := os.Open(h.binary)
	must(t, err)
	defer binary.Close()
	cmd := exec.Command("/proc/self/fd/3", "triage", "--report", "/etc/passwd", "--source", "/etc", "--out", filepath.Join(h.dir, "out"))
	cmd.Dir, cmd.ExtraFiles = "/", []*os.File{binary}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	start(t, cmd, newOutput()).wait().expect(t, 1, "needs root", "sudo")
}

func TestAStageCalledByHandSaysSo(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.run("prepare").expect(t, 2, "JOB_RESPONSE_FILE is not set", "triagebox triage")
	h.run("cleanup").expect(t, 0) // as after a failed config
	h.env = []string{"TRIAGEBOX_JOB=" + h.dir}
	h.run("cleanup").expect(t, 2, "is not a job's directory")
}

func TestTriageKeepsItsOutputDirectoryVerifiable(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	out := results{h, filepath.Join(h.dir, "out")}
	args := []string{"triage", "--report", h.report, "--source", h.source, "--out", out.dir}
	h.run(args...).expect(t, 0)
	h.run(append(args, "--", "sh", "-c", "exit 9")...).expect(t, 9)
	if out.dossier().Outcome != "failed" || out.has("advisory.md") {
		t.Error("the earlier advisory is still there")
	}
	h.run("triage", "--report", h.report, "--source", t.TempDir(), "--out", out.dir).expect(t, 1, "the source holds no files")
	h.file("out/mine.txt", "keep")
	h.run(args...).expect(t, 1, "mine.txt", "empty directory")
}
