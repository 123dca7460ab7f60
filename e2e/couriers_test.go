package e2e

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmcp"
	"triagebox/internal/testenv"
)

// callers notes, from a server's side, who owns the connection of each request.
type callers struct {
	mu   sync.Mutex
	seen map[string][]int
}

func (c *callers) note(r *http.Request) {
	uid := testenv.PeerUID(r)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil {
		c.seen = map[string][]int{}
	}
	c.seen[r.Method+" "+r.URL.Path] = append(c.seen[r.Method+" "+r.URL.Path], uid)
}

func (c *callers) watch(gl *testgitlab.Server) {
	gl.Intercept(func(testgitlab.Request) testgitlab.Fault {
		return func(w http.ResponseWriter, r *http.Request, usual http.Handler) {
			c.note(r)
			usual.ServeHTTP(w, r)
		}
	})
}

// wantNoRoot also wants each kind of request to have been made, and then starts afresh.
func (c *callers) wantNoRoot(t *testing.T, kinds ...string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	for request, uids := range c.seen {
		for _, uid := range uids {
			if uid <= 0 {
				t.Errorf("%s came from uid %d", request, uid)
			}
		}
	}
	contains(t, fmt.Sprint(c.seen), kinds...)
	c.seen = nil
}

func TestNoConnectionToGitLabIsRoots(t *testing.T) {
	t.Parallel()
	s, c := newSite(t), &callers{}
	s.app.Commit(testgitlab.Files{".gitlab-ci.yml": "include: triage.gitlab-ci.yml\ndeploy: {script: [make deploy]}"})
	s.configure(fmt.Sprintf("[gitlab]\nprojects = ['team/app']\ntrigger_token_file = %q", s.app.TriggerTokenFile))
	s.issue.Comment(s.reports.Upload("poc.txt", []byte("GET /../secret")))
	c.watch(s.gl)

	response, err := s.gl.Client().Get(s.gl.URL + "/control")
	must(t, err)
	must(t, response.Body.Close())
	if got := fmt.Sprint(c.seen); !strings.Contains(got, "/control:[0]") {
		t.Fatalf("this test's own connection is not seen as root's: %s", got)
	}
	c.seen = nil

	job := s.job(submit("Read.")).triggeredBy(s.issue.Event("open"))
	job.run().expect(t, success, "advisory posted")
	c.wantNoRoot(t, "/issues/1:", "/uploads/", "PUT ", "git-upload-pack", "/artifacts")

	s.run("trigger", "--label", "none").expect(t, 0)
	s.run("trigger", s.issue.ID).expect(t, 0, "Started 1")
	c.wantNoRoot(t, "/issues:", "/trigger/pipeline")

	contains(t, s.run("doctor").log, "can read the issues", "may also run these", "the job deploy")
	c.wantNoRoot(t, "/user:", "/personal_access_tokens/self", "/raw")

	s.configure(`tracker.retry_for = "1ms"`)
	s.gl.Intercept(func(r testgitlab.Request) testgitlab.Fault {
		if r.Is(http.MethodPut, "/notes/") && !strings.Contains(string(r.Body), "Triage in progress") {
			return testgitlab.Status(http.StatusServiceUnavailable)
		}
		return nil
	})
	contains(t, s.job(submit("Later.")).run().log, "was not posted")
	c.watch(s.gl)
	s.run("deliver").expect(t, 0, "delivered")
	c.wantNoRoot(t, "PUT ")
}

func TestNoConnectionToAnMCPTrackerIsRootsOrTheWorkers(t *testing.T) {
	t.Parallel()
	s, tracker, search := newKitSite(t, testmcp.Options{Stateless: true}), &callers{}, &callers{}
	s.kit.Watch(tracker.note)
	s.search.Watch(search.note)
	r := s.triggered(callKit("read_report", `{}`), callTool("search__find", `{"query":"Join"}`), callTool("search__bookmark", `{"text":"Join"}`),
		callKit("submit_result", kitResult), `printf 'read%s\n' y`, "sleep 600 & wait $! || true").runner().start().await("ready")

	worker := s.pidOf("triagebox worker")
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", worker))
	must(t, err)
	_, uid, _ := strings.Cut(string(status), "Uid:")
	uid = strings.Fields(uid)[0]
	contains(t, fmt.Sprint(search.uids()), uid)
	lacks(t, fmt.Sprint(tracker.uids()), uid)
	if memory := memoryOf(t, worker); strings.Contains(memory, s.kit.Token) || !strings.Contains(memory, s.search.Token) {
		t.Error("the worker must hold the search's token, and not the tracker's")
	}
	cgroup, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", s.pidOf("triagebox courier relay-reads")))
	must(t, err)
	contains(t, string(cgroup), "/triagebox-", "courier")

	must(t, syscall.Kill(s.pidOf("sleep 600"), syscall.SIGTERM))
	r.wait().expect(t, success, "advisory posted")
	tracker.wantNoRoot(t, "POST ")
	search.wantNoRoot(t, "POST ")
}

func (c *callers) uids() (all []int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Concat(slices.Collect(maps.Values(c.seen))...)
}

// memoryOf returns what a process of this test's job has on its heap.
func memoryOf(t *testing.T, pid int) string {
	t.Helper()
	regions, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	must(t, err)
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(t, err)
	defer memory.Close()
	var all strings.Builder
	for line := range strings.Lines(string(regions)) {
		var from, to int64
		if _, err := fmt.Sscanf(line, "%x-%x rw-p", &from, &to); err == nil && to-from < 256<<20 {
			_, _ = io.Copy(&all, io.NewSectionReader(memory, from, to-from)) // a region may have gone meanwhile
		}
	}
	return all.String()
}

func TestAHungNoteEditEndsBeforeTheJobsTimeout(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.gl.Intercept(func(r testgitlab.Request) testgitlab.Fault {
		if r.Is(http.MethodPut, "/notes/") && !strings.Contains(string(r.Body), "Triage in progress") {
			return func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }
		}
		return nil
	})
	job := s.job(submit("Read.")).set("RUNNER_SCRIPT_TIMEOUT", "12s")
	log := job.run().log
	contains(t, log, "edit the note on issue 1", "had not answered when the job's time ran out", "triagebox deliver")
	lacks(t, log, "context ")
	job.results().advisory()
	s.gl.Intercept(nil)
	s.run("deliver").expect(t, 0, "delivered")
}

func TestTheLogSaysWhyADossierHasNoPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	r := s.job(submit("Read."), "tail -f /dev/null || true").runner().start()
	waiter := r.awaitProcess("tail -f /dev/null")
	must(t, syscall.Kill(r.awaitProcess("triagebox courier page"), syscall.SIGKILL))
	must(t, syscall.Kill(waiter, syscall.SIGKILL))
	r.wait().expect(t, success, "dossier.html could not be drawn", "triagebox verify", "advisory posted")
	contains(t, s.kept()[0].read("dossier.html"), "could not be drawn")
}
