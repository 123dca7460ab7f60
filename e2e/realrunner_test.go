//go:build runner

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/templates"
)

// Further endings that the runner's own code reports.
const (
	timedOut    jobStatus = "job_execution_timeout"
	jobCanceled jobStatus = "job_canceled"
)

// realJob is a job under GitLab Runner's own code.
type realJob struct {
	*process
	result string
}

// underRunner starts the job with our template as the runner's settings. Each pair of edits changes that.
func (j *ciJob) underRunner(edits ...string) realJob {
	t, program := j.s.t, os.Getenv("TRIAGEBOX_REAL_RUNNER")
	t.Helper()
	if program == "" {
		t.Fatal("run this with `make test-runner`, which builds the runner's code")
	}
	dir := j.runner().dir
	edits = append(edits, `executor = "custom"`, fmt.Sprintf("executor = 'custom'\nurl = %q", j.s.gl.URL),
		"/usr/bin/triagebox", j.s.binary, "/etc/triagebox/policy.toml", j.s.policyPath)
	config := strings.NewReplacer(edits...).Replace(string(templates.Must("runner.toml")))
	must(t, os.WriteFile(filepath.Join(dir, "config.toml"), []byte(config), 0o600))
	cmd := exec.Command(program, "config.toml", "response.json", "result.json")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir}
	return realJob{start(t, cmd, newOutput()), filepath.Join(dir, "result.json")}
}

// outcome has the log as GitLab would get it, within the runner's limit.
func (r realJob) outcome() outcome {
	r.t.Helper()
	r.wait().expect(r.t, 0)
	var told struct {
		Status   jobStatus
		ExitCode int
		Log      string
	}
	data, err := os.ReadFile(r.result)
	must(r.t, err)
	must(r.t, json.Unmarshal(data, &told))
	for line := range strings.Lines(told.Log) {
		if strings.Contains(line, " triagebox: ") { // the runner's own lines use them
			noGoWords(r.t, line)
		}
	}
	return outcome{status: told.Status, exitCode: told.ExitCode, log: told.Log}
}

func TestRealRunnerRunsAWholeJobWithArtifacts(t *testing.T) {
	s := newSite(t, `sandbox.variables = ["APP_*"]`)
	earlier := s.gl.Job(s.app)
	earlier.SetArtifacts(map[string]string{"built.txt": "built"})
	job := s.job("cp built.txt copy.txt", `echo "$APP_DIR" >dir.txt`, "triagebox agent").set("APP_DIR", "$CI_BUILDS_DIR/x")
	job.after, job.dependencies = []string{"echo $CI_JOB_STATUS >status.txt"}, []*testgitlab.Job{earlier}
	job.artifacts = []ciArtifact{{Paths: []string{"*.txt"}}}
	job.underRunner().outcome().expect(t, success, "Using Custom executor with driver triagebox", "isolation proved", "advisory posted")
	for name, want := range map[string]string{"copy.txt": "built", "dir.txt": "/builds/x\n", "status.txt": "success\n"} {
		if got := job.api.Files()[name]; got != want {
			t.Errorf("%s holds %q, want %q", name, got, want)
		}
	}
	contains(t, s.notes(), "store.go")
	job.results().dossier()
}

func TestRealRunnerGetsEachExitCode(t *testing.T) {
	for name, c := range map[string]struct {
		script, policy string
		status         jobStatus
		code           int
		log            string
	}{
		"the script's":   {"exit 42", "", scriptFailure, 42, "exit code 42"},
		"no advisory":    {"true", "", scriptFailure, 1, "submitted no advisory"},
		"a refusal":      {"true", `gitlab.projects = ["other/*"]`, scriptFailure, 1, "doesn't accept jobs"},
		"the policy's":   {hang, `sandbox.timeout = "8s"`, scriptFailure, 124, "sandbox.timeout"},
		"a host's fault": {"true", `state_dir = "/dev/null/state"`, systemFailure, 0, "state_dir"},
	} {
		t.Run(name, func(t *testing.T) {
			got := newSite(t, c.policy).job(c.script).underRunner().outcome()
			if got.expect(t, c.status, c.log); got.exitCode != c.code {
				t.Errorf("exit code %d, want %d:\n%s", got.exitCode, c.code, got.log)
			}
		})
	}
}

func TestRealRunnerReportsADeadSupervisorAsItsOwnFault(t *testing.T) {
	s := newSite(t)
	job := s.job(hang)
	r := job.underRunner()
	r.await("hanging")
	must(t, syscall.Kill(s.pidOf("triagebox supervisor"), syscall.SIGSTOP))
	r.outcome().expect(t, systemFailure, "did not answer")
	job.results().dossier()
}

func TestRealRunnerCancelsAndAborts(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"cancel": syscall.SIGUSR1, "abort": syscall.SIGTERM} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			job := s.job(submit("Withheld."), hang)
			job.after = []string{"echo status=$CI_JOB_STATUS"}
			r := job.underRunner()
			r.await("hanging")
			must(t, r.cmd.Process.Signal(signal))
			got := r.outcome()
			got.expect(t, jobCanceled)
			if ran := strings.Contains(got.log, "status=canceled"); ran != (name == "cancel") || job.results().dossier().Outcome != "cancelled" {
				t.Errorf("after_script ran: %t\n%s", ran, got.log)
			}
			contains(t, s.notes(), "cancelled")
			lacks(t, s.notes(), "Withheld.")
		})
	}
}

func TestRealRunnerLosesNothingToAnyTimeout(t *testing.T) {
	const deaf = "trap '' TERM; " + hang
	for name, c := range map[string]struct {
		seconds              int
		variable, inSettings string
		script, after, log   string
		status               jobStatus
	}{
		"the job's":           {30, "", "", hang, "true", "raise the job's timeout", scriptFailure},
		"a slow after_script": {30, "", "", "true", deaf, "to leave time for the upload", success},
		"both":                {30, "", "", hang, hang, "to leave time for the upload", scriptFailure},
		"the script's":        {600, "RUNNER_SCRIPT_TIMEOUT", "", hang, "true", "raise RUNNER_SCRIPT_TIMEOUT", scriptFailure},
		"after_script's":      {600, "RUNNER_AFTER_SCRIPT_TIMEOUT", "", "true", deaf, "raise RUNNER_AFTER_SCRIPT_TIMEOUT", success},
		"the runner's own":    {600, "", `environment = ["RUNNER_SCRIPT_TIMEOUT=15s"]`, hang, "true", "raise RUNNER_SCRIPT_TIMEOUT", scriptFailure},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			job := s.job(submit("In time."), c.script)
			if c.variable != "" {
				job.set(c.variable, "15s")
			}
			job.after, job.artifacts = []string{c.after}, []ciArtifact{{Paths: []string{"triage-results/"}, When: "always"}}
			job.response["runner_info"] = table{"timeout": c.seconds}
			got := job.underRunner("[[runners]]", "[[runners]]\n"+c.inSettings).outcome()
			got.expect(t, c.status, c.log)
			lacks(t, got.log, "cancelled")
			contains(t, s.notes(), "In time.")
			contains(t, job.results().advisory().Summary, "In time.")
		})
	}
}

func TestRealRunnerHearsOfATimeoutInTheQueue(t *testing.T) {
	s := newSite(t, "max_jobs = 1")
	first, _ := s.startTriage("sh", "-c", hang)
	first.await("hanging")
	job := s.job("true")
	job.response["runner_info"] = table{"timeout": 12}
	job.underRunner().outcome().expect(t, scriptFailure, "waited for a place")
	contains(t, s.notes(), "waited for a place")
	contains(t, job.results().dossier().Reason, "waited for a place")
	first.signal(syscall.SIGTERM)
	first.wait()
}

func TestRealRunnerStopsASlowFetchAndNothingIsLeft(t *testing.T) {
	s := newSite(t)
	_, release := s.gl.Hold(http.MethodGet, ".git/")
	defer release()
	s.job("true").underRunner("[[runners]]", "[[runners]]\nget_sources_timeout = '5s'").outcome().expect(t, timedOut)
	contains(t, s.notes(), "Not triaged", "or it hit the runner's get_sources_timeout")
}

func TestRealRunnerStopsASlowPrepare(t *testing.T) {
	s := newSite(t, "max_jobs = 1")
	first, _ := s.startTriage("sh", "-c", hang)
	first.await("hanging")
	s.job("true").underRunner("[[runners]]", "[[runners]]\nprepare_timeout = '5s'").outcome().expect(t, timedOut, "or it hit the runner's prepare_timeout")
	first.signal(syscall.SIGTERM)
	first.wait()
}

func TestRealRunnerKeepsTheVerdictInAFloodedLog(t *testing.T) {
	s := newSite(t)
	s.job("seq 1 250000", submit("Heard.")).underRunner().outcome().expect(t, success, "log limit", "verdict: needs_review", "advisory posted")
}

func TestRealRunnerMakesNoAttemptOfItsOwn(t *testing.T) {
	for name, c := range map[string]struct{ path, variable, inSettings string }{
		"the source":                   {".git/", "GET_SOURCES_ATTEMPTS", ""},
		"the source, by its own count": {".git/", "", `environment = ["GET_SOURCES_ATTEMPTS=2"]`},
		"earlier artifacts":            {"/artifacts", "ARTIFACT_DOWNLOAD_ATTEMPTS", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.gl.Fail(100, http.MethodGet, c.path, testgitlab.Status(http.StatusNotFound))
			job := s.job(submit("Never."))
			job.dependencies = []*testgitlab.Job{s.gl.Job(s.app)}
			if c.variable != "" {
				job.set(c.variable, "2")
			}
			got := job.underRunner("[[runners]]", "[[runners]]\n"+c.inSettings).outcome()
			if tries := s.gl.Count(http.MethodGet, c.path); got.status == success || tries != 2 || job.results().dossier().Outcome != "failed" {
				t.Errorf("%s after %d attempts:\n%s", got.status, tries, got.log)
			}
			lacks(t, got.log, "Retrying", "Never.")
			contains(t, s.notes(), "Not triaged")
		})
	}
}
