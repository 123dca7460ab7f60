package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/e2e/testgitlab"
)

// moment is a point in a job at which a test can hold it still.
type moment struct {
	// method and path name the request to GitLab that is held, after the script if late is set.
	// Without them the job is held in the script, or in after_script if late is set.
	method, path string
	late         bool
}

// holdAt starts a job and returns once it stands at the moment.
func holdAt(t *testing.T, s *site, m moment) (r *runner, release func()) {
	t.Helper()
	job := s.job(submit("Survivor."))
	job.artifacts = []ciArtifact{{Paths: []string{"main.go"}, When: "always"}}
	if m.path == "" {
		if m.late {
			job.after = []string{hang}
		} else {
			job.script = []string{hang}
		}
		return job.runner().start().await("hanging"), func() {}
	}
	r = job.runner()
	armed := make(chan (<-chan struct{}), 1)
	r.before = func(call string) {
		if call == map[bool]string{false: "get_sources", true: "build_script"}[m.late] {
			var arrived <-chan struct{}
			arrived, release = s.gl.Hold(m.method, m.path)
			armed <- arrived
		}
	}
	r.start()
	var arrived <-chan struct{}
	for {
		select {
		case arrived = <-armed:
		case <-arrived:
			return r, release
		case <-r.done:
			t.Fatal(r.wait().log)
		}
	}
}

func TestKillingAnyProcessAtAnyStageLeavesNothingAndLosesNoAdvisory(t *testing.T) {
	t.Parallel()
	moments := map[string]moment{
		"reading the report": {http.MethodGet, "/issues/", false},
		"fetching source":    {http.MethodGet, ".git/", false},
		"in the script":      {},
		"posting":            {http.MethodPut, "/notes", true},
		"in after_script":    {late: true},
		"uploading":          {http.MethodPost, "/artifacts", true},
	}
	for when, m := range moments {
		for _, victim := range []string{"driver", "supervisor", "worker", "runner and all"} {
			if victim == "worker" && m.late {
				continue // it has already ended
			}
			t.Run(victim+" "+when, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				r, release := holdAt(t, s, m)
				supervisor := s.pidOf("triagebox supervisor")
				switch victim {
				case "driver":
					r.signal(unix.SIGKILL)
				case "runner and all":
					r.die()
					r.signal(unix.SIGKILL)
					must(t, unix.Kill(supervisor, unix.SIGKILL))
					ended(supervisor, patience)
				default:
					pid := s.pidOf("triagebox " + victim)
					must(t, unix.Kill(pid, unix.SIGKILL))
					ended(pid, patience)
				}
				release()
				if got := r.wait(); got.status == success && !m.late {
					t.Errorf("the job passed:\n%s", got.log)
				}
				if victim == "runner and all" {
					s.run("gc").expect(t, 0, "dead_jobs=1")
				}
				s.assertClean()
				s.run("deliver").expect(t, 0)

				d := s.kept()[0].dossier()
				if notes := s.issue.Notes(); len(notes) != 1 || m.late != (d.Verdict != "") {
					t.Errorf("notes %+v, dossier %+v", notes, d)
				}
				contains(t, strings.ToLower(s.notes()), map[bool]string{true: "survivor", false: "not triaged"}[m.late])
			})
		}
	}
}

func TestAJobWhoseRunnerDiedStopsAtItsDeadline(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	job := s.job(submit("In time."), hang)
	job.response["runner_info"] = table{"timeout": 12}
	r := job.runner()
	r.before = func(call string) {
		if call == "cleanup" {
			r.die()
		}
	}
	r.start().await("isolation proved")
	supervisor := s.pidOf("triagebox supervisor")
	if got := r.wait(); got.exitCode != 124 || !ended(supervisor, patience) {
		t.Errorf("exit code %d:\n%s", got.exitCode, got.log)
	}
	contains(t, s.kept()[0].dossier().Reason, "time limit of 12s", "the job's timeout")
	contains(t, s.notes(), "In time.")
}

func TestAJobOutlivesTheReaderOfItsLog(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	out := results{h, t.TempDir()}
	cmd := h.command("triage", "--report", h.report, "--source", h.source, "--out", out.dir)
	gone, stdout, err := os.Pipe()
	must(t, err)
	defer stdout.Close()
	gone.Close()
	cmd.Stdout = stdout
	start(t, cmd, newOutput()).wait().expect(t, 0)
	out.dossier()
}

func TestAClientThatStopsReadingCannotHoldUpACancel(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	p, _ := h.startTriage("sh", "-c", "echo started; yes")
	p.await("started")
	supervisor := h.pidOf("triagebox supervisor")
	p.signal(unix.SIGSTOP)
	must(t, unix.Kill(supervisor, unix.SIGTERM))
	if !ended(supervisor, patience) || h.kept()[0].dossier().Outcome != "cancelled" {
		t.Error("the job was not cancelled")
	}
	p.signal(unix.SIGCONT)
	p.wait().expect(t, 1)
}

func TestTheNextJobRemovesDeadJobsAndSparesLiveOnes(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	dead, _ := h.startTriage("sh", "-c", hang)
	dead.await("hanging")
	supervisor := h.pidOf("triagebox supervisor")
	dead.signal(unix.SIGSTOP) // so that it can't clean up after its supervisor
	live, out := h.startTriage("sh", "-c", hang)
	live.await("hanging")
	must(t, unix.Kill(supervisor, unix.SIGKILL))
	ended(supervisor, patience)
	dead.signal(unix.SIGKILL)

	h.script(submit("Next.")).expect(t, 0)
	h.run("gc").expect(t, 0, "dead_jobs=0", "live_jobs=1")
	h.pidOf("sleep 600")
	live.signal(unix.SIGTERM)
	live.wait().expect(t, 1, "cancelled")
	out.dossier()
}

func TestALocalJobDiesWithItsCommand(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	p, _ := h.startTriage("sh", "-c", hang)
	p.await("hanging")
	supervisor := h.pidOf("triagebox supervisor")
	p.signal(unix.SIGKILL)
	if !ended(supervisor, patience) {
		t.Error("the supervisor lives on")
	}
}

func TestThePolicyCapsConcurrentJobs(t *testing.T) {
	t.Parallel()
	h := newHost(t, "max_jobs = 1")
	first, _ := h.startTriage("sh", "-c", hang)
	first.await("hanging")
	second, _ := h.startTriage("sh", "-c", submit("Second."))
	second.await("max_jobs")
	lacks(t, second.out.String(), "isolation proved")
	first.signal(unix.SIGTERM)
	first.wait()
	second.wait().expect(t, 0, "verdict")
}

func TestTwoInstancesWithEqualJobIDsShareAHost(t *testing.T) {
	t.Parallel()
	one, two := newSite(t), newSite(t)
	two.stateDir = one.stateDir
	two.configure(fmt.Sprintf("state_dir = %q", one.stateDir))
	first, second := one.job("echo one >/tmp/mine; echo one >mine", hang), two.job("test ! -e /tmp/mine; test ! -e mine", submit("Second."))
	if first.api.ID != second.api.ID {
		t.Fatalf("the ids are %d and %d", first.api.ID, second.api.ID)
	}
	running := first.runner().start().await("hanging")
	second.run().expect(t, success)
	one.pidOf("sleep 600")
	running.cancel().expect(t, canceled)
	contains(t, two.notes(), "Second.")
	lacks(t, one.notes(), "Second.")
}

func TestAFullDiskLosesNoAdvisoryAndHeals(t *testing.T) {
	t.Parallel()
	s := newSite(t, `tracker.retry_for = "10ms"`)
	fill, filler := s.smallDisk(), filepath.Join(s.stateDir, "filler")

	for _, at := range []string{"prepare", "get_sources", "build_script"} {
		r := s.job(submit("Despite the disk.")).runner()
		r.before = func(call string) {
			if call == at {
				fill()
			}
		}
		got := r.start().wait()
		if got.status == success {
			contains(t, s.notes(), "Despite the disk.")
		} else {
			contains(t, got.log, "no space left")
		}
		must(t, os.Remove(filler))
		s.run("gc").expect(t, 0)
		s.assertClean()
	}

	// Filled while the tracker is down, the disk must still hold the advisory for later.
	r := s.job(submit("Held back.")).runner()
	r.before = func(call string) {
		if call == "build_script" {
			s.gl.Intercept(func(req testgitlab.Request) testgitlab.Fault {
				if !req.Is("", "/issues/") {
					return nil
				}
				fill()
				return testgitlab.Status(http.StatusBadGateway)
			})
		}
	}
	r.start().wait().expect(t, systemFailure, "triagebox deliver")
	s.gl.Intercept(nil)
	must(t, os.Remove(filler))
	s.run("deliver").expect(t, 0)
	contains(t, s.notes(), "Held back.")
}

func TestTheHostKeepsASummaryAndExpiresOldResults(t *testing.T) {
	t.Parallel()
	h := newHost(t, `retention.max_age = "30d"`)
	h.script(submit("One.")).expect(t, 0)
	old := h.kept()[0]
	h.script("exit 3").expect(t, 3)
	summaries, err := os.ReadFile(filepath.Join(h.stateDir, "jobs.log"))
	must(t, err)
	contains(t, string(summaries), `"outcome":"completed"`, `"verdict":"needs_review"`, `"outcome":"failed"`)

	longAgo := time.Now().AddDate(0, 0, -31)
	must(t, os.Chtimes(old.dir, longAgo, longAgo))
	h.run("gc").expect(t, 0, "expired_results=1")
	if kept := h.kept(); len(kept) != 1 || kept[0].dir == old.dir || strings.Count(string(summaries), "\n") != 2 {
		t.Errorf("kept %v, with the summaries\n%s", kept, summaries)
	}
	h.configure(`retention.max_size = "1KiB"`)
	h.run("gc").expect(t, 0, "expired_results=1")
}
