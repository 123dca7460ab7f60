package outbox_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmcp"
	"triagebox/internal/admin/deliver"

	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/outbox"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

type world struct {
	*testgitlab.Server
	t      *testing.T
	issue  *testgitlab.Issue
	policy *policy.Policy
	box    *outbox.Outbox
}

// newWorld makes one attempt at each delivery.
func newWorld(t *testing.T, tables string) *world {
	t.Parallel()
	w := &world{Server: testgitlab.New(t), t: t}
	reports := w.Project("security/reports")
	w.issue = reports.Issue("Flaw", "text")
	w.policy = testenv.Policy(t, w.PolicyTOML("a/b")+reports.TrackerTOML()+"retry_for = \"1ms\"\n"+tables)
	w.box = outbox.Open(w.policy)
	return w
}

func (w *world) put(id string, calls ...tracker.Call) *outbox.Entry {
	entry, err := w.box.Put(tracker.Delivery{Job: "job", ReportID: id, Verdict: "likely", Markdown: "the advisory", Calls: calls})
	if err != nil {
		w.t.Fatal(err)
	}
	return entry
}

// sendAll checks each entry's state: "delivered", "busy" or part of its problem.
func (w *world) sendAll(want ...string) {
	w.t.Helper()
	got, err := deliver.SendAll(w.t.Context(), w.box, nil)
	ok := err == nil && len(got) == len(want)
	for i := 0; ok && i < len(got); i++ {
		ok = got[i].Delivered == (want[i] == "delivered") && got[i].Busy == (want[i] == "busy") &&
			(got[i].Delivered || got[i].Busy || strings.Contains(got[i].Problem, want[i]))
	}
	if !ok {
		w.t.Errorf("got %+v, %v; want %q", got, err, want)
	}
}

func (w *world) wantPosted() {
	w.t.Helper()
	if notes := w.issue.Notes(); len(notes) != 1 || !strings.Contains(notes[0].Body, "the advisory") || notes[0].Edits != 1 {
		w.t.Errorf("got the notes %+v", notes)
	}
}

func TestAnOutageLosesNothing(t *testing.T) {
	w := newWorld(t, "")
	w.SetDown(true)
	entry := w.put("1")
	w.sendAll("busy")
	if err := entry.Send(t.Context(), nil); err == nil {
		t.Fatal("sent to a tracker that is down")
	}
	if list, err := deliver.List(w.box); err != nil || len(list) != 1 || list[0].ReportID != "1" || !strings.Contains(list[0].Problem, "503") {
		t.Errorf("got %+v, %v", list, err)
	}
	err := filepath.WalkDir(filepath.Join(w.policy.StateDir, "outbox"), func(name string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", name, info.Mode())
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
	w.SetDown(false)
	w.sendAll("delivered")
	w.sendAll()
	w.wantPosted()
}

func TestTwoSendersPostOnce(t *testing.T) {
	w := newWorld(t, "")
	w.put("1").Close()
	arrived, release := w.Hold("PUT", "/notes")
	var first sync.WaitGroup
	first.Go(func() { w.sendAll("delivered") })
	<-arrived
	w.sendAll("busy")
	release()
	first.Wait()
	w.wantPosted()
}

func TestWhatCannotBeSentStaysUntilDiscarded(t *testing.T) {
	w := newWorld(t, "")
	damaged, missing := w.put("1"), w.put("99")
	damaged.Close()
	missing.Close()
	dir := filepath.Join(w.policy.StateDir, "outbox")
	old := time.Now().Add(-2 * time.Hour)
	if err := errors.Join(os.WriteFile(filepath.Join(dir, damaged.Name, "delivery.json"), []byte("{"), 0o600),
		os.Rename(filepath.Join(dir, damaged.Name), dir+"/0-damaged"), os.Mkdir(dir+"/crashed", 0o700), os.Chtimes(dir+"/crashed", old, old)); err != nil {
		t.Fatal(err)
	}
	w.sendAll("is damaged", "issue 99")
	for _, name := range []string{"", ".", "..", "/", "../outbox", "unknown"} {
		if deliver.Discard(w.box, name) == nil {
			t.Errorf("discarded %q", name)
		}
	}
	if err := errors.Join(deliver.Discard(w.box, "0-damaged"), deliver.Discard(w.box, missing.Name)); err != nil {
		t.Error(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestALongRetryAfterStopsTheRound(t *testing.T) {
	w := newWorld(t, "")
	w.put("1").Close()
	w.put("1").Close()
	w.Fail(1, "", "", testgitlab.RateLimit(600))
	if w.sendAll("429", "asked for a pause"); w.Count("", "") != 1 {
		t.Errorf("made %d requests", w.Count("", ""))
	}
}

func TestAnEntryGoesOnlyWhereItWasMeantTo(t *testing.T) {
	w := newWorld(t, "")
	w.put("1").Close()
	w.Project("public/other").Issue("Unrelated", "")
	w.policy.Tracker.Project = "public/other"
	if w.sendAll("it was made when the tracker was " + w.URL + "/security/reports"); w.Count("", "") > 0 {
		t.Error("asked the other tracker")
	}
	w.policy.Tracker.Project = "security/reports"
	w.sendAll("delivered")
	w.wantPosted()
}

func TestHeldCallsResumeWhereTheyStopped(t *testing.T) {
	search := testmcp.NewSearch(t, testmcp.Options{})
	w := newWorld(t, search.Policy())
	call := tracker.Call{Server: "search", Tool: "bookmark", Arguments: []byte(`{"text":"main.go"}`)}
	w.put("1", call).Close()
	search.Spoil(testmcp.Fault{Tool: "bookmark", Status: 503})
	w.sendAll("503")
	w.wantPosted()

	w.SetDown(true) // the tracker has its part, and is not asked again
	w.policy.MCP[0].URL += "/other"
	w.sendAll("the MCP server search was " + search.URL)
	w.policy.MCP[0].URL = search.URL
	if w.sendAll("delivered"); len(search.Called()) != 1 {
		t.Errorf("called %q", search.Called())
	}
}

func TestAStoredAdvisoryKeepsItsBytes(t *testing.T) {
	dir := t.TempDir()
	box := outbox.Open(testenv.Policy(t, fmt.Sprintf("[tracker]\nkind = \"file\"\ndir = %q\n", dir)))
	const advisory = "{\n  \"summary\": \"<b>\"\n}\n"
	entry, err := box.Put(tracker.Delivery{ReportID: "r1", Verdict: "likely", Advisory: []byte(advisory)})
	if err != nil {
		t.Fatal(err)
	}
	entry.Close()
	if _, err := deliver.SendAll(t.Context(), box, nil); err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(dir + "/r1.advisory.json"); string(got) != advisory {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTwoHostsAndAFlakyTrackerLeaveOneNoteEach(t *testing.T) {
	w := newWorld(t, "")
	reports, issues := w.Project("security/reports"), []*testgitlab.Issue{w.issue}
	for len(issues) < 200 {
		issues = append(issues, reports.Issue("Flaw", "text"))
	}
	var mu sync.Mutex
	dice, faults := rand.New(rand.NewPCG(1, 2)), []testgitlab.Fault{testgitlab.Drop, testgitlab.LoseReply, testgitlab.RateLimit(0)}
	w.Intercept(func(testgitlab.Request) testgitlab.Fault {
		mu.Lock()
		defer mu.Unlock()
		if n := dice.IntN(30); n < len(faults) {
			return faults[n]
		}
		return nil
	})
	var jobs errgroup.Group
	jobs.SetLimit(32)
	hosts := []*policy.Policy{testenv.Policy(t, w.PolicyTOML("a/b")+reports.TrackerTOML()), testenv.Policy(t, w.PolicyTOML("a/b")+reports.TrackerTOML())}
	for _, issue := range issues {
		for h, host := range hosts { // both hosts get a pipeline for every report
			jobs.Go(func() error {
				return triage(t, host, trackers.Open(host, trackers.Job{}), issue.ID, fmt.Sprint("host", h))
			})
		}
	}
	if err := jobs.Wait(); err != nil {
		t.Fatal(err)
	}
	for _, issue := range issues {
		if notes := issue.Notes(); len(notes) != 1 || !notes[0].Internal || !strings.Contains(notes[0].Body, "advisory "+issue.ID+"\n") || strings.Contains(notes[0].Body, "Earlier") {
			t.Errorf("issue %s has the notes %+v", issue.ID, notes)
		}
	}
}

func triage(t *testing.T, host *policy.Policy, reports tracker.Tracker, id, job string) error {
	fetched, err := reports.Fetch(t.Context(), tracker.Request{ID: id, Job: job})
	if _, skipped := errors.AsType[*tracker.Skip](err); skipped {
		return nil
	}
	if err != nil {
		return err
	}
	entry, err := outbox.Open(host).Put(tracker.Delivery{Job: job, ReportID: id, Fingerprint: fetched.Fingerprint, Verdict: "likely", Markdown: "advisory " + id})
	if err != nil {
		return err
	}
	return entry.Send(t.Context(), nil)
}
