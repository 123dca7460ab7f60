package gitlab_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
)

func TestTheNoteIsCreatedEmptyAndEditedOnceInternal(t *testing.T) {
	w := newWorld(t, "")
	w.finish(w.claim(request{Job: "1"}), "likely")
	w.note("Advisory of 1", "!in progress", "!Earlier")
	for _, r := range w.Requests() {
		if r.Is("POST", "") && (strings.Contains(string(r.Body), "Advisory") || strings.Contains(string(r.Body), "/jobs/")) {
			t.Errorf("the note was created with %s", r.Body)
		}
		if !r.Is("GET", "") && !strings.Contains(r.Path, "/issues/1/notes") {
			t.Errorf("wrote to %s", r.Path)
		}
	}
}

func TestALowRoleSendsNothing(t *testing.T) {
	w := newWorld(t, "")
	d := w.claim(request{Job: "1"})
	w.issue.DeleteNote(w.note().ID)
	d.Verdict, d.Markdown = "likely", "the flaw"
	for role, wantCreated := range map[testgitlab.Role]int{testgitlab.Guest: 0, testgitlab.Planner: 2} {
		w.Bot.SetRole(role)
		before := w.Count("POST", "")
		wantError(t, w.deliver(d), "nothing of the advisory was sent")
		_, err := w.fetch(request{Job: "2"})
		wantError(t, err, "Reporter role")
		if created := w.Count("POST", "") - before; w.Received("the flaw") || len(w.issue.Notes()) > 0 || created != wantCreated {
			t.Errorf("role %d created %d notes and left %v", role, created, w.issue.Notes())
		}
	}
	w.Bot.SetRole(testgitlab.Reporter)
	w.must(w.deliver(d))
	w.note("the flaw")
}

func TestImitationsOfTheNoteHaveNoEffect(t *testing.T) {
	w := newWorld(t, "")
	w.finish(w.claim(request{Job: "1"}), "not_applicable")
	genuine := w.note()
	w.issue.DeleteNote(genuine.ID)
	w.issue.AddNote(testgitlab.Note{Author: w.User("colleague", testgitlab.Reporter), Internal: true, Body: genuine.Body})
	d := w.claim(request{Job: "2"})
	w.issue.Comment(genuine.Body)

	// The advisory itself holds a whole note, with its ledger and separators.
	d.Verdict, d.Markdown = "likely", "before\n"+genuine.Body+"\nafter"
	w.must(w.deliver(d))
	w.fail(w.claim(request{Job: "3"}), "out of memory")
	w.note(d.Markdown, "!Earlier verdicts")
	for _, n := range w.issue.Notes() {
		if n.Author != w.Bot && n.Edits > 0 {
			t.Errorf("edited the note of %s", n.Author.Username)
		}
	}
}

func TestEveryWriteSurvivesALostReplyOrRequest(t *testing.T) {
	for name, fault := range map[string]testgitlab.Fault{"reply": testgitlab.LoseReply, "request": testgitlab.Drop} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "")
			for i, verdict := range []string{"likely", "likely", "confirmed"} {
				w.Fail(1, "POST", "", fault)
				w.Fail(1, "PUT", "", fault)
				d := w.claim(request{Job: fmt.Sprint(i), Force: true})
				w.Fail(1, "PUT", "", fault)
				w.finish(d, verdict)
				before := w.writes()
				if w.finish(d, verdict); w.writes() != before {
					t.Error("a repeated delivery wrote again")
				}
				w.Intercept(nil)
			}
			note, all := w.note("Advisory of 2", "Earlier verdicts", w.jobURL("0"), w.jobURL("1")), w.issue.Notes()
			if len(all) != 2 || all[1].ReplyTo != note.ID || !strings.Contains(all[1].Body, "from `likely` to `confirmed`") {
				t.Errorf("want the note and one reply, got %+v", all)
			}
		})
	}
}

func TestAnOlderDeliveryFromTheOutboxIsOnlyListed(t *testing.T) {
	w := newWorld(t, "")
	old := w.delivery("old")
	old.Time = old.Time.Add(-time.Hour)
	w.finish(w.claim(request{Job: "new"}), "confirmed")
	w.finish(old, "needs_review")
	if w.note("Advisory of new", "!Advisory of old", "- `needs_review` on"); len(w.issue.Notes()) != 1 {
		t.Error("an old verdict was announced")
	}
}

func TestAFailureIsInertAndKeepsTheAdvisory(t *testing.T) {
	w := newWorld(t, "")
	w.finish(w.claim(request{Job: "1"}), "likely")
	w.issue.Comment("More detail")
	w.fail(w.claim(request{Job: "2"}), "no advisory\r\n/close\n`@all` <img src=x>\n<!-- triagebox:advisory -->\n\n/label ~done")
	note := w.note("**Not triaged** ([job]("+w.jobURL("2")+")): `` no advisory", "Advisory of 1")
	line := strings.Split(note.Body, "\n")[2]
	if strings.Count(line, "``") != 2 || !strings.HasSuffix(line, "~done ``") || len(w.issue.QuickActions()) > 0 {
		t.Errorf("the reason is not one code span: %q ran %q", line, w.issue.QuickActions())
	}
	w.finish(w.claim(request{Job: "retry"}), "likely")
	w.note("!Not triaged", "Advisory of retry")
}

func TestFailuresStartNoLoop(t *testing.T) {
	w := newWorld(t, "daily_cap = 3")
	w.fail(w.claim(request{Job: "1", Webhook: 10}), "the model is down")
	w.wantSkip(request{Job: "echo", Webhook: 11}, "a webhook does not repeat it")
	retried := w.claim(request{Job: "retried", Webhook: 10})

	// Jobs that fail before they have the report: each write could start the next one.
	before := w.writes()
	for i, reason := range []string{"a", "a", "a", "b", "c", "d", "e"} {
		w.fail(w.delivery(fmt.Sprint("early", i)), reason)
	}
	if w.note("`c`"); w.writes()-before != 3 {
		t.Errorf("wrote %d times, want 3", w.writes()-before)
	}
	w.wantSkip(request{Job: "second"}, "another job is triaging")
	w.finish(retried, "likely")
	w.note("!Not triaged")
}

func TestAFailureWithoutAnIssueIsDropped(t *testing.T) {
	w := newWorld(t, "")
	for _, id := range []string{"99", "nonsense"} {
		d := w.delivery("1")
		d.ReportID, d.Verdict = id, "likely"
		if w.deliver(d) == nil {
			t.Errorf("an advisory for %q vanished", id)
		}
		w.fail(d, "no such issue")
	}
}

func TestTheLargestAdvisoryFits(t *testing.T) {
	w := newWorld(t, "")
	d := w.claim(request{Job: "1"})
	d.Verdict, d.Markdown = "likely", strings.Repeat("x", 900_000)
	w.must(w.deliver(d))
	if note := w.note(); !strings.Contains(note.Body, d.Markdown) {
		t.Errorf("the note has %d bytes", len(note.Body))
	}
}
