package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/e2e/testgitlab"
)

// noGoWords fails the test if a text explains itself with Go's words for an ended context.
func noGoWords(t *testing.T, texts ...string) {
	t.Helper()
	lacks(t, strings.Join(texts, "\n"), "context deadline exceeded", "context canceled", "goroutine ")
}

func TestAStoppedSupervisorHangsNothingAndLosesNoAdvisory(t *testing.T) {
	t.Parallel()
	for _, waiter := range []string{"build_script", "cleanup", "gc"} {
		t.Run(waiter, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			stop := func() { _ = unix.Kill(s.pidOf("triagebox supervisor"), unix.SIGSTOP) }
			script := []string{submit("Survivor."), hang}
			if waiter == "cleanup" {
				script = script[:1]
			}
			r := s.job(script...).runner()
			r.before = func(call string) {
				if call == "cleanup" && waiter == call {
					stop()
				}
			}
			r.start()
			switch waiter {
			case "build_script":
				r.await("hanging")
				stop()
				r.wait().expect(t, systemFailure, "did not answer", "run the job again")
			case "cleanup":
				r.wait().expect(t, success)
			case "gc":
				r.await("hanging").die()
				stop()
				r.signal(unix.SIGKILL)
				s.run("gc").expect(t, 0, "dead_jobs=1")
			}
			s.run("deliver").expect(t, 0)
			if d := s.kept()[0].dossier(); d.Verdict != "needs_review" || len(s.issue.Notes()) != 1 {
				t.Errorf("dossier %+v, notes %s", d, s.notes())
			}
			lacks(t, strings.ToLower(s.notes()), "in progress")
			noGoWords(t, r.wait().log, s.notes())
		})
	}
}

func TestALostJournalIsToldAndFreesTheReport(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(string) error{
		"empty":   func(path string) error { return os.Truncate(path, 0) },
		"zeroed":  func(path string) error { return os.WriteFile(path, make([]byte, 4096), 0o600) },
		"missing": os.Remove,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			r, _ := holdAt(t, s, moment{})
			supervisor := s.pidOf("triagebox supervisor")
			must(t, unix.Kill(supervisor, unix.SIGSTOP)) // so that it doesn't see its client go
			r.die()
			r.signal(unix.SIGKILL)
			must(t, unix.Kill(supervisor, unix.SIGKILL))
			r.wait()
			ended(supervisor, patience)
			must(t, lose(filepath.Join(s.stateDir, "jobs", filepath.Base(s.kept()[0].dir), "journal.json")))

			s.run("gc").expect(t, 0, "journal was lost", "Report "+s.issue.ID+" is told", "dead_jobs=1")
			contains(t, s.notes()+s.kept()[0].dossier().Reason, "journal was lost")
			s.job(submit("Again.")).set("TRIAGE_FORCE", "false").run().expect(t, success, "advisory posted")
			lacks(t, s.run("gc").log, "lost")
		})
	}
}

func TestAJobThatTimesOutInTheQueueLeavesANoteAndARecord(t *testing.T) {
	t.Parallel()
	s := newSite(t, "max_jobs = 1")
	first, _ := s.startTriage("sh", "-c", hang)
	first.await("hanging")
	job := s.job(submit("Never."))
	job.response["runner_info"] = table{"timeout": 6}
	got := job.run()
	got.expect(t, scriptFailure, "while it waited for a place", "max_jobs")
	lacks(t, got.log, "cancelled", "isolation proved")
	s.run("deliver").expect(t, 0)
	records, _ := os.ReadFile(filepath.Join(s.stateDir, "jobs.log"))
	for _, text := range []string{s.notes(), string(records)} {
		contains(t, text, "waited for a place")
	}
	first.signal(unix.SIGTERM)
	first.wait()
}

func TestAJobThatIsStoppedSaysWhatItWaitedFor(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r, release := holdAt(t, s, moment{http.MethodPut, "/notes", false})
	defer release()
	r.cancel().expect(t, canceled, "edit the note on issue", "cancelled, or it hit the runner's get_sources_timeout")
	if d := s.kept()[0].dossier(); d.Outcome != "cancelled" {
		t.Errorf("the job is %s: %s", d.Outcome, d.Reason)
	}
}

func TestAFailedFetchIsNotLeftToTheRunnersOwnAttempts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.gl.Fail(100, http.MethodGet, ".git/", testgitlab.Status(http.StatusNotFound))
	got := s.job(submit("Never.")).set("GET_SOURCES_ATTEMPTS", "2").run()
	got.expect(t, systemFailure, "denied access", "the last attempt")
	contains(t, fmt.Sprint(got.calls), "get_sources build_script")
	lacks(t, got.log+s.notes(), "Never.")
}

func TestTheRunnersScriptLimitsAreTimeoutsAndNotCancels(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job := s.job(hang).set("RUNNER_SCRIPT_TIMEOUT", "2s").set("RUNNER_AFTER_SCRIPT_TIMEOUT", "1s")
	job.after = []string{hang}
	got := job.run()
	got.expect(t, scriptFailure, "time limit of 2s: raise RUNNER_SCRIPT_TIMEOUT", "time limit of 1s: raise RUNNER_AFTER_SCRIPT_TIMEOUT")
	if d := job.results().dossier(); got.exitCode != 124 || d.Outcome != "failed" {
		t.Errorf("exit code %d, dossier %+v", got.exitCode, d)
	}
}

// service makes a cgroup as systemd would for the runner, and returns the file that lists its processes.
func service(t *testing.T) string {
	t.Helper()
	var dir string
	for _, hierarchy := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/systemd", "/sys/fs/cgroup/unified"} {
		if _, err := os.Stat(hierarchy + "/cgroup.procs"); err == nil {
			dir = fmt.Sprintf("%s/test-runner-%d.service", hierarchy, os.Getpid())
		}
	}
	must(t, os.Mkdir(dir, 0o755))
	t.Cleanup(func() { _ = os.Remove(dir) })
	return dir + "/cgroup.procs"
}

func TestAGracefulRestartOfTheRunnerSparesItsJobs(t *testing.T) {
	t.Parallel()
	members := service(t)
	s := newSite(t)
	wrapper := s.file("in-service", fmt.Sprintf("#!/bin/sh\necho $$ >%s\nexec %s \"$@\"\n", members, s.binary))
	must(t, exec.Command("install", wrapper, wrapper+".sh").Run()) // a file that this process wrote may still be open in a child
	s.binary = wrapper + ".sh"
	quit := func() {
		list, _ := os.ReadFile(members)
		for word := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.Atoi(word)
			_ = unix.Kill(pid, unix.SIGQUIT)
		}
		if len(strings.Fields(string(list))) < 2 {
			t.Errorf("the service holds only %q", list)
		}
	}
	s.gl.Intercept(func(r testgitlab.Request) testgitlab.Fault {
		if r.Is(http.MethodGet, ".git/") || r.Is(http.MethodPut, "/notes") || r.Is(http.MethodPost, "/artifacts") {
			quit()
		}
		return nil
	})
	// Signals 1 to 16 only: whatever started the tests may ignore the C library's own.
	r := s.job("grep SigIgn /proc/self/status | cut -c1-8,21-", hang+" || echo woken by $?", submit("Spared.")).runner().start().await("hanging")
	quit()
	must(t, unix.Kill(s.pidOf("triagebox worker"), unix.SIGQUIT))
	must(t, unix.Kill(s.sleeper(), unix.SIGTERM))
	got := r.wait()
	got.expect(t, success, "SigIgn:\t0000\n", "woken by 143", "advisory posted", "artifacts uploaded")
	noGoWords(t, got.log)
}

// sleeper waits until the command hang has started its sleep.
func (h *host) sleeper() int {
	h.t.Helper()
	for range 200 {
		for _, p := range h.processes() {
			if strings.HasPrefix(p.command, "sleep 600") {
				return p.pid
			}
		}
	}
	return h.pidOf("sleep 600")
}

func TestTheLogNamesTheJobsOwnVariablesAndKnowsTheRunners(t *testing.T) {
	t.Parallel()
	s := newSite(t, `sandbox.variables = ["APP_*"]`)
	job := s.job(`echo "cache=$APP_CACHE"`, submit("Ran.")).set("APP_CACHE", "$CI_BUILDS_DIR/cache").set("GIT_STRATEGY", "none")
	for _, name := range []string{"CI_API_V4_URL", "CI_COMMIT_TITLE", "CI_RUNNER_TAGS", "GITLAB_USER_ID", "CI_MINE", "MINE"} {
		job.set(name, "x")
	}
	job.run().expect(t, success, "cache=/builds/cache", "CI_MINE, GIT_STRATEGY, MINE, 4 of GitLab's own\n", "GIT_STRATEGY is skipped")
}

func TestAKilledOrStoppedCourierHangsNothingAndLosesNoAdvisory(t *testing.T) {
	t.Parallel()
	for errand, m := range map[string]moment{
		"fetch-report": {http.MethodGet, "/issues/", false},
		"deliver":      {http.MethodPut, "/notes", true},
	} {
		for _, signal := range []unix.Signal{unix.SIGKILL, unix.SIGSTOP} {
			t.Run(fmt.Sprint(errand, " ", signal), func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				r, release := holdAt(t, s, m)
				must(t, unix.Kill(s.pidOf("triagebox courier "+errand), signal))
				if signal == unix.SIGSTOP {
					r.cancel()
				}
				release()
				got := r.wait()
				s.run("deliver").expect(t, 0)
				s.kept()[0].dossier()
				contains(t, strings.ToLower(s.notes()), map[bool]string{true: "survivor", false: "not triaged"}[m.late])
				noGoWords(t, got.log, s.notes())
			})
		}
	}
}
