package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/e2e/testgitlab"
)

// smallDisk puts the state directory on a disk of its own, which fill leaves full.
func (s *site) smallDisk() (fill func()) {
	must(s.t, os.Mkdir(s.stateDir, 0o700))
	must(s.t, unix.Mount("tmpfs", s.stateDir, "tmpfs", 0, "size=32m"))
	s.t.Cleanup(func() { s.assertClean(); _ = unix.Unmount(s.stateDir, unix.MNT_DETACH) })
	return func() { _ = os.WriteFile(filepath.Join(s.stateDir, "filler"), make([]byte, 32<<20), 0o600) }
}

// holdAfterTheProof starts a job that confirms a flaw. It returns once that stands in a run on the release
// v1, or else in its search for duplicates.
func holdAfterTheProof(s *site, inReleases bool) (r *runner, release func()) {
	history := newRepo(s.host, flawed)
	if inReleases { // its tree is fetched after the fault
		history.chore("v0")
	}
	history.commit("old", "", "v1")
	history.git("rm", "-q", "old")
	s.commit = history.chore()
	s.app.Git("fetch", "--force", history.source, "refs/*:refs/*")
	s.configure(listed, "source.bisect = false")
	if inReleases {
		const slowOnV1 = `out=$(` + traverse + `); echo "$out"; case $out in top-*) test ! -e old || tail -f /dev/null || true;; esac`
		r = s.job(submitting(claim(slowOnV1, "top-secret"))).runner().start()
		waiter := r.awaitProcess("tail -f /dev/null")
		return r, func() { _ = unix.Kill(waiter, unix.SIGKILL) }
	}
	arrived, released := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	s.gl.Intercept(func(req testgitlab.Request) testgitlab.Fault {
		if req.Method == http.MethodGet && strings.HasSuffix(req.Path, "/issues") {
			arrive()
			<-released
		}
		return nil
	})
	r = s.job(submitting(claim(traverse, "top-secret"))).runner().start()
	select {
	case <-arrived:
	case <-r.done:
		s.t.Fatal(r.wait().log)
	}
	return r, func() { close(released) }
}

func TestAFaultAmongTheReleasesOrDuplicatesLosesNoProof(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		inReleases bool
		// Without a victim, the disk fills.
		victim string
		signal unix.Signal
		status jobStatus
	}{
		"releases, killed worker":        {true, "worker", unix.SIGKILL, systemFailure},
		"releases, stopped supervisor":   {true, "supervisor", unix.SIGSTOP, systemFailure},
		"releases, full disk":            {inReleases: true},
		"duplicates, killed supervisor":  {false, "supervisor", unix.SIGKILL, systemFailure},
		"duplicates, killed courier":     {false, "courier queue", unix.SIGKILL, success},
		"duplicates, stopped supervisor": {false, "supervisor", unix.SIGSTOP, systemFailure},
		"duplicates, full disk":          {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			fill := s.smallDisk()
			r, release := holdAfterTheProof(s, c.inReleases)
			if c.victim == "" {
				fill()
			} else {
				must(t, unix.Kill(s.pidOf("triagebox "+c.victim), c.signal))
			}
			release()
			got, kept := r.wait(), s.kept()[0]
			switch d := kept.dossier(); {
			case c.victim != "":
				got.expect(t, c.status)
			case d.Outcome == "completed": // the audit log's last block had room for the remaining records
				got.expect(t, success, "advisory posted")
			default:
				got.expect(t, systemFailure, "no space left")
				contains(t, d.Reason, "no space left")
			}
			a, table := kept.advisory(), statuses(kept.advisory().Releases)
			if kept.dossier().Verdict != "confirmed" || len(s.issue.Notes()) != 1 || strings.Contains(table, "not_affected") ||
				!c.inReleases && table != "v1 affected/works" {
				t.Errorf("%s with the releases %q:\n%s", a.Verdict, table, got.log)
			}
			contains(t, s.notes(), "Any file can be read.")
			switch c.status {
			case systemFailure:
				contains(t, s.notes(), "The job stopped early")
			case success:
				contains(t, s.notes(), "Comparison with earlier reports: not run")
			}
			noGoWords(t, got.log, s.notes())
		})
	}
}

func TestASupervisorThatDiesAfterACancelDeliversNoAdvisory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r, _ := holdAfterTheProof(s, true)
	must(t, unix.Kill(s.pidOf("triagebox supervisor"), unix.SIGSTOP)) // so it dies before it can act on the cancel
	r.cancel().expect(t, canceled)
	s.run("deliver").expect(t, 0)
	if d := s.kept()[0].dossier(); d.Outcome != "cancelled" || d.Verdict != "confirmed" {
		t.Errorf("the dossier says %s and %s", d.Outcome, d.Verdict)
	}
	contains(t, s.notes(), "Not triaged", "cancelled")
	lacks(t, s.notes(), "Any file can be read.")
}
