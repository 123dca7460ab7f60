package gitlab_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/report"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/parse"
)

type request = tracker.Request

func TestFetchGivesWhatTheReporterCanSee(t *testing.T) {
	w := newWorld(t, "")
	poc := w.project.Upload("poc (1).py", []byte("print(1)"))
	w.issue.Edit("Path traversal", "See "+poc+" and again "+poc+", but not "+w.URL+"/other and [x](/uploads/"+strings.Repeat("0", 32)+"/gone.txt)")
	team := w.User("maintainer", testgitlab.Maintainer)
	w.issue.AddNote(testgitlab.Note{Author: team, Internal: true, Body: "private " + w.project.Upload("private.txt", nil)})
	w.issue.AddNote(testgitlab.Note{Author: team, System: true, Body: "changed the description"})
	for i := range 230 {
		w.issue.Comment(fmt.Sprint("comment ", i))
	}
	w.issue.Comment(w.project.Upload("größe.log", []byte("log")) + w.project.Upload("huge.bin", make([]byte, report.MaxFileSize+1)))
	w.finish(w.claim(request{Job: "1"}), "likely")

	w.Fail(1, "GET", "/notes", testgitlab.RateLimit(0))
	w.Fail(1, "GET", "/uploads/", testgitlab.Status(502))
	pauses := 0
	fetched, err := w.fetch(request{Job: "2", Force: true, Log: func(string) { pauses++ }})
	w.must(err)
	r, files, err := parse.Parse(fetched.Raw)
	w.must(err)
	if r.ID != "1" || r.Title != "Path traversal" || r.URL != w.issue.WebURL || len(r.Comments) != 231 || r.Comments[229].Body != "comment 229" || pauses != 2 {
		t.Errorf("got report %q, %q with %d comments, after %d pauses", r.ID, r.Title, len(r.Comments), pauses)
	}
	if len(files) != 2 || string(files[0].Data) != "print(1)" || string(files[1].Data) != "log" {
		t.Errorf("got the files %.40q", files)
	}
	if notices := strings.Join(r.Notices, "\n"); !strings.Contains(notices, "gone.txt") || !strings.Contains(notices, "huge.bin") {
		t.Errorf("got the notices %q", notices)
	}
	if w.Count("", "private.txt")+w.Count("", "/other") > 0 {
		t.Error("fetched an address that is no upload of the report")
	}
}

func TestAFloodStillGivesAReportThatParses(t *testing.T) {
	w := newWorld(t, "")
	for i := range report.MaxComments + 4 {
		body := w.project.Upload(fmt.Sprint(i, ".txt"), []byte("x"))
		if i < 3 {
			body = strings.Repeat("x", 900_000)
		}
		w.issue.Comment(body)
	}
	fetched, err := w.fetch(request{Job: "1"})
	w.must(err)
	r, files, err := parse.Parse(fetched.Raw)
	w.must(err)
	if len(r.Comments) != report.MaxComments || len(files) != report.MaxFiles || !strings.Contains(fmt.Sprint(r.Notices), "Left out 4 of the public comments") {
		t.Errorf("got %d comments, %d files and the notices %q", len(r.Comments), len(files), r.Notices)
	}
}

func TestUploadsInAnObjectStore(t *testing.T) {
	var asked atomic.Int64
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		_, _ = io.WriteString(w, "stored"+r.Header.Get("Private-Token")+r.Header.Get("Authorization"))
	}))
	t.Cleanup(store.Close)
	w := newWorld(t, "")
	w.issue.Comment(w.project.Upload("poc.txt", nil))
	w.Fail(2, "GET", "/uploads/", testgitlab.Redirect(store.URL+"/poc?signature=secret"))
	fetched, err := w.fetch(request{Job: "1"})
	w.must(err)
	if notices := fmt.Sprint(fetched.Raw.Notices); asked.Load() > 0 || !strings.Contains(notices, "tracker.upload_origins") || strings.Contains(notices, "secret") {
		t.Errorf("asked the store %d times, with the notices %s", asked.Load(), notices)
	}
	w.policy.Tracker.UploadOrigins = []string{store.URL}
	fetched, err = w.fetch(request{Job: "2", Force: true})
	w.must(err)
	if files := fetched.Raw.Files; len(files) != 1 || string(files[0].Data) != "stored" {
		t.Errorf("got the files %q", files)
	}
}

func TestOnlyAChangeOrARequestTriagesAgain(t *testing.T) {
	w := newWorld(t, "daily_cap = 6")
	w.finish(w.claim(request{Job: "1"}), "likely")
	w.issue.SetLabels("severity::high")
	w.issue.AddNote(testgitlab.Note{Author: w.User("maintainer", testgitlab.Maintainer), Internal: true, Body: "looking"})
	w.wantSkip(request{Job: "same"}, "has not changed")

	for i, change := range []func(){
		func() { w.issue.Edit("Another title", "See main.go") },
		func() { w.issue.Comment("More detail") },
		func() { w.issue.Edit("Another title", "See main.go "+w.project.Upload("poc", nil)) },
	} {
		change()
		w.finish(w.claim(request{Job: fmt.Sprint("change", i)}), "likely")
		w.wantSkip(request{Job: "same"}, "has not changed")
	}
	w.finish(w.claim(request{Job: "forced", Force: true}), "likely")
	w.finish(w.claim(request{Job: "other-ref", Ref: "v2"}), "likely")
	w.wantSkip(request{Job: "capped", Force: true}, "tracker.daily_cap")
	w.note("Advisory of other-ref", "!Advisory of forced")
}

func TestClaims(t *testing.T) {
	w := newWorld(t, "")
	w.claim(request{Job: "lapsed", Deadline: time.Now().Add(-time.Second)})
	w.claim(request{Job: "dead"})
	w.note("Triage in progress", w.jobURL("dead"))
	w.wantSkip(request{Job: "second"}, "another job is triaging")
	slow := w.claim(request{Job: "slow", Force: true})

	// A comment that arrives during a job is not lost, and that job's late result doesn't replace the fresher one.
	w.issue.Comment("Here is a better proof")
	w.finish(w.claim(request{Job: "fresh"}), "confirmed")
	slow.Time = time.Now()
	w.finish(slow, "not_applicable")
	w.note("Advisory of fresh", "!Advisory of slow", "!in progress", "- `not_applicable` on")
	w.wantSkip(request{Job: "after"}, "has not changed")
}

// barrier holds the first n matching requests until all have come.
func (w *world) barrier(n int, method, part string) {
	var all sync.WaitGroup
	all.Add(n)
	w.Fail(n, method, part, func(rw http.ResponseWriter, r *http.Request, usual http.Handler) {
		all.Done()
		all.Wait()
		usual.ServeHTTP(rw, r)
	})
}

func TestRacingJobsLeaveOneNoteAndOneBill(t *testing.T) {
	w := newWorld(t, "")
	const jobs = 5
	w.barrier(jobs, "POST", "/notes")
	var group sync.WaitGroup
	var winners atomic.Int64
	for i := range jobs {
		group.Go(func() {
			if _, err := w.fetch(request{Job: fmt.Sprint(i)}); err == nil {
				winners.Add(1)
			} else if _, skipped := errors.AsType[*tracker.Skip](err); !skipped {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if w.note("Triage in progress"); winners.Load() != 1 {
		t.Errorf("%d jobs went on", winners.Load())
	}
}

func TestAClaimThatWasOverwrittenYields(t *testing.T) {
	w := newWorld(t, "")
	w.finish(w.claim(request{Job: "first"}), "likely")
	w.issue.Comment("More detail")

	// Both read the note unclaimed. The rival's edit lands second, before the loser reads back.
	rivalRead, land := w.Hold("PUT", "/notes/")
	rival := make(chan error)
	go func() {
		_, err := w.fetch(request{Job: "rival"})
		rival <- err
	}()
	<-rivalRead
	w.Fail(1, "PUT", "/notes/", func(rw http.ResponseWriter, r *http.Request, usual http.Handler) {
		usual.ServeHTTP(rw, r)
		land()
		if err := <-rival; err != nil {
			t.Error(err)
		}
	})
	_, err := w.fetch(request{Job: "loser"})
	wantError(t, err, "another job is triaging")
	w.note(w.jobURL("rival"), "Advisory of first")
}

func TestRequireLabel(t *testing.T) {
	w := newWorld(t, `require_label = "security"`)
	w.wantSkip(request{Job: "1", Force: true}, "tracker.require_label")
	w.fail(w.delivery("1"), "no runc")
	late := w.delivery("2")
	late.Verdict = "likely"
	wantError(t, w.deliver(late), "lacks the label")
	if w.writes()+w.Count("", "/notes") > 0 {
		t.Error("touched the notes of an issue without the label")
	}
	w.issue.SetLabels("security")
	w.finish(w.claim(request{Job: "3"}), "likely")
	w.note("Advisory of 3")
}

func TestOnlyAPersonTriagesAClosedIssue(t *testing.T) {
	w := newWorld(t, "")
	w.issue.Close()
	w.wantSkip(request{Job: "hook", Webhook: 10}, "closed issue")
	w.finish(w.claim(request{Job: "asked"}), "likely")
	w.note("Advisory of asked")
}
