package gitlab_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/advisory"
	"triagebox/internal/tracker"
)

// refresh is one errand of a host whose cache is in data. It returns what that host then knows, and its calls.
func (w *world) refresh(data *[]byte, report string) (known string, calls int) {
	w.t.Helper()
	t, before := w.tracker(), len(w.Requests())
	cache := t.OpenCache(*data)
	w.must(t.Refresh(w.t.Context(), cache, report, nil))
	*data = cache.Bytes()
	for _, item := range cache.Items() {
		known += fmt.Sprintf("%s:%s ", item.ID, item.Verdict)
	}
	return known, len(w.Requests()) - before
}

func TestAComparisonsCallsDoNotGrowWithTheBacklog(t *testing.T) {
	w := newWorld(t, "")
	var cache []byte
	var calls []int
	for _, backlog := range []int{5, 250} {
		for range backlog {
			w.project.Issue("Old", "text")
		}
		w.project.Age(time.Hour)
		w.refresh(&cache, "999")
		w.issue = w.project.Issue("New", "text")
		w.finish(w.claim(tracker.Request{Job: "elsewhere"}), "likely")
		known, n := w.refresh(&cache, "999")
		if calls = append(calls, n); !strings.HasSuffix(known, w.issue.ID+":likely ") {
			t.Errorf("another host's verdict is missing from %s", known)
		}
	}
	if calls[0] != calls[1] || calls[0] > 3 {
		t.Errorf("calls: %v", calls)
	}
}

func TestAnEditThatLeavesTheIssuesTimeAloneIsSeen(t *testing.T) {
	w := newWorld(t, "")
	var cache []byte
	want := func(state string) {
		t.Helper()
		if known, _ := w.refresh(&cache, "999"); known != "1:"+state+" " {
			t.Errorf("got %s, want %s", known, state)
		}
	}
	want("untriaged")
	d := w.claim(tracker.Request{Job: "a"})
	want("in_progress")
	w.fail(d, "no model")
	want("failed")
	w.finish(w.claim(tracker.Request{Job: "b"}), "likely")
	want("likely")
}

func TestAReportRanksByTheMostUrgentProofOnItsNote(t *testing.T) {
	w := newWorld(t, "")
	for n, step := range []struct {
		verdict     advisory.Verdict
		score, want float64
		findings    int
	}{{advisory.Confirmed, 3, 3, 1}, {advisory.Likely, 10, 3, 1}, {advisory.Confirmed, 9, 9, 2}, {advisory.Confirmed, 5, 9, 3}} {
		d := w.claim(tracker.Request{Job: fmt.Sprint(n), Force: true})
		d.Advisory, _ = (&advisory.Advisory{
			Verdict: step.verdict, CVSS: &advisory.CVSS{Score: step.score}, Locations: []advisory.Location{{Path: d.Job}}, Reproduction: &advisory.Reproduction{},
		}).JSON()
		w.finish(d, string(step.verdict))
		cache := w.tracker().OpenCache(nil)
		w.must(w.tracker().Refresh(t.Context(), cache, "", nil))
		if got := cache.Items()[0]; got.Verdict != "confirmed" || got.Score != step.want || got.Findings != step.findings {
			t.Errorf("step %d: got %+v", n, got)
		}
	}
}

func TestTheQueueObeysTheLabelAndOutlivesADamagedNote(t *testing.T) {
	w := newWorld(t, "require_label = 'security'\n")
	kept, dropped := w.project.Issue("Kept", "text", "security"), w.project.Issue("Dropped", "text", "security")
	kept.AddNote(testgitlab.Note{Author: w.Bot, Internal: true, Body: "<!-- triagebox:ledger ?? -->"})
	w.project.Age(time.Hour)
	cache := []byte("damaged")
	if known, _ := w.refresh(&cache, "9"); known != "2:failed 3:untriaged " {
		t.Errorf("got %s", known)
	}
	dropped.SetLabels()
	if known, _ := w.refresh(&cache, "9"); known != "2:failed " || w.Count("GET", "/issues/1") > 0 {
		t.Errorf("got %s", known)
	}
}

func TestTheInboxGoesOnlyToAnInternalNoteOnAConfidentialIssue(t *testing.T) {
	w := newWorld(t, "inbox_issue = 1\n")
	refused := func(want string) {
		t.Helper()
		if _, err := w.tracker().KeepInbox(t.Context(), "the queue", nil); err == nil || !strings.Contains(err.Error(), want) || w.Received("the queue") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	w.issue.SetPublic(true)
	refused("not confidential")
	w.issue.SetPublic(false)
	w.Bot.SetRole(testgitlab.Guest)
	refused("Reporter role")
	w.Bot.SetRole(testgitlab.Reporter)

	w.issue.Comment("<!-- triagebox:inbox -->\n\nan imitation")
	for range 2 { // left by two hosts that raced
		w.issue.AddNote(testgitlab.Note{Author: w.Bot, Internal: true, Body: "<!-- triagebox:inbox -->\n\nold"})
	}
	_, err := w.tracker().KeepInbox(t.Context(), "the queue", nil)
	if notes := w.issue.NotesBy(w.Bot); err != nil || len(notes) != 1 || !strings.HasSuffix(notes[0].Body, "the queue") {
		t.Errorf("got %v, %+v", err, notes)
	}
}

func TestARetestCountsTheProofsItCouldNotReplay(t *testing.T) {
	w := newWorld(t, "")
	w.prove(w.claim(request{Job: "saved"}), "a.go")
	long := w.claim(request{Job: "long", Force: true})
	var noise strings.Builder
	for range 60_000 {
		noise.WriteString(rand.Text())
	}
	long.Advisory, _ = (&advisory.Advisory{Verdict: advisory.Confirmed, Summary: noise.String(), Reproduction: &advisory.Reproduction{}}).JSON()
	w.finish(long, "confirmed")
	d := w.claim(request{Job: "retest", Retest: "main"})
	d.Retest, d.Markdown = &tracker.RetestResult{Ref: "main", Status: "not_affected"}, "The flaw is gone."
	d.Advisory = []byte(`{"releases": [{"gone": [true]}]}`)
	w.must(w.deliver(d))
	w.wantReplies("Proofs that were not replayed: 1.")
	w.finish(w.claim(request{Job: "weak", Force: true}), "likely")
	w.note("!Advisory of saved", "Advisory of long")
}

func TestSilenceAloneTakesNoProofOffTheNote(t *testing.T) {
	for _, shown := range []string{"", `{"releases": [{"gone": [false]}]}`, `{"releases": [{"gone": [true, true]}]}`} {
		t.Run(shown, func(t *testing.T) {
			w := newWorld(t, "")
			w.prove(w.claim(request{Job: "proof"}), "a.go")
			d := w.claim(request{Job: "retest", Retest: "main"})
			d.Retest, d.Markdown, d.Advisory = &tracker.RetestResult{Ref: "main", Status: "not_affected"}, "Silent.", []byte(shown)
			w.must(w.deliver(d))
			w.wantReplies("A proof stays on the note.")
			w.finish(w.claim(request{Job: "weak", Force: true}), "likely")
			w.note("Advisory of proof", "Advisory of weak")
		})
	}
}
