package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/e2e/testmcp"
	"triagebox/internal/worker/proof/prooftest"
)

// awaitProcess is pidOf for a process that is yet to start.
func (r *runner) awaitProcess(command string) int {
	s, deadline := r.job.s, time.After(patience)
	for {
		all := s.processes()
		if i := slices.IndexFunc(all, func(p jobProcess) bool { return strings.HasPrefix(p.command, command) }); i >= 0 {
			return all[i].pid
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-r.done:
		case <-deadline:
		}
		s.t.Fatalf("no %q started:\n%s", command, r.log)
	}
}

// surviveFault has the fault strike between the word "accepted" and the script's end.
func surviveFault(t *testing.T, s *site, fault func(), thenRun ...string) {
	r := s.job(append([]string{submit("Survivor."), "tail -f /dev/null || true"}, thenRun...)...).runner().start()
	sleeper := r.awaitProcess("tail -f /dev/null")
	fault()
	_ = unix.Kill(sleeper, unix.SIGKILL) // the fault may have ended it
	r.wait().expect(t, systemFailure, "is accepted")
	if kept := s.kept()[0]; kept.dossier().Verdict != "needs_review" || kept.advisory().Summary != "Survivor." || len(kept.audit()) == 0 {
		t.Errorf("the log:\n%s", r.log)
	}
	contains(t, s.notes(), "Survivor.")
}

func TestAnAcceptedSubmissionOutlivesTheWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	surviveFault(t, s, func() { must(t, unix.Kill(s.pidOf("triagebox worker"), unix.SIGKILL)) })
}

func TestAnAcceptedSubmissionOutlivesAStalledWorker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	surviveFault(t, s, func() { must(t, unix.Kill(s.pidOf("triagebox worker"), unix.SIGSTOP)) })
	contains(t, s.kept()[0].dossier().Reason, "did not answer within")
}

func TestAnAcceptedSubmissionOutlivesAFullDisk(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// These calls go on until a record no longer fits in the log's last block.
	surviveFault(t, s, s.smallDisk(), `for i in $(seq 40); do `+callTool("get_report", "{}")+`; done`)
}

func TestAJobCancelledDuringItsReplayDeliversNothing(t *testing.T) {
	t.Parallel()
	p := prooftest.Shell()
	for _, cancelled := range []bool{true, false} {
		s := newKitSite(t, testmcp.Options{})
		s.commit = s.app.Commit(p.Files())
		k := p.Honest()["captures output"]
		if cancelled {
			k.Reproducer.Command = "tail -f /dev/null"
		}
		job := s.triggered(callTool("search__bookmark", `{"text":"Held."}`), sending("submit_advisory", p.Submission(k)))
		r := job.runner().start()
		if !cancelled {
			r.wait().expect(t, success, "verdict: confirmed")
			if !slices.Contains(s.kit.Called(), "submit_result") || len(s.search.Calls()) != 1 {
				t.Errorf("a job that ran to its end sent %v and %v", s.kit.Called(), s.search.Calls())
			}
			continue
		}
		r.awaitProcess("tail -f /dev/null")
		r.cancel().expect(t, canceled)
		s.run("deliver").expect(t, 0)
		kept := s.kept()[0]
		if got := s.kit.Called(); !slices.Equal(got, []string{"read_report"}) || len(s.search.Calls()) > 0 || kept.dossier().Outcome != "cancelled" {
			t.Errorf("the tracker ran %v, and the search %v", got, s.search.Calls())
		}
		contains(t, kept.read("advisory.md"), "The report is right.", "was not posted")
	}
}
