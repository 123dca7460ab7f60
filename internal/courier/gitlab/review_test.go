package gitlab_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/advisory"
	"triagebox/internal/tracker"
)

// say adds a reviewer's internal note.
func (w *world) say(body string) {
	w.issue.AddNote(testgitlab.Note{Author: w.User("reviewer", testgitlab.Reporter), Internal: true, Body: body})
}

// prove delivers a confirmed flaw in each file, and returns its advisory.json.
func (w *world) prove(d *tracker.Delivery, paths ...string) []byte {
	w.t.Helper()
	var findings []advisory.Finding
	for i, path := range paths {
		findings = append(findings, advisory.Finding{
			Verdict: advisory.Confirmed, Summary: "A flaw in " + path, Locations: []advisory.Location{{Path: path, Line: 3 + i}},
			Fix: fmt.Sprint("fix ", i, " by ", d.Job), Reproduction: &advisory.Reproduction{},
		})
	}
	a := advisory.Advisory{Duplicates: []advisory.Duplicate{{ReportID: "another-report"}}}
	a.SetFindings(findings)
	var err error
	d.Advisory, err = a.JSON()
	w.must(err)
	w.finish(d, "confirmed")
	return d.Advisory
}

// start runs a webhook's job as far as its claim.
func (w *world) start(job string) (*tracker.Fetched, *tracker.Delivery) {
	w.t.Helper()
	fetched, err := w.fetch(request{Job: job, Webhook: int64(len(w.Requests()) + 1)})
	w.must(err)
	d := w.delivery(job)
	d.Fingerprint = fetched.Fingerprint
	return fetched, d
}

func (w *world) wantReplies(texts ...string) {
	w.t.Helper()
	replies := w.issue.NotesBy(w.Bot)[1:]
	if len(replies) != len(texts) {
		w.t.Fatalf("got the replies %+v, want %q", replies, texts)
	}
	for i, reply := range replies {
		if !reply.Internal || !strings.Contains(reply.Body, texts[i]) {
			w.t.Errorf("got the reply %+v, want an internal one with %q", reply, texts[i])
		}
	}
}

func TestARequestedRefAndTargetStick(t *testing.T) {
	w := newWorld(t, "")
	asked := w.claim(request{Job: "asked", Target: "lib", TargetAsked: true, Ref: "v1.4", Force: true})
	w.wantSkip(request{Job: "echo", Target: "lib", Webhook: 10}, "another job is triaging")
	w.finish(asked, "likely")
	w.wantSkip(request{Job: "label", Target: "lib", Webhook: 11}, "has not changed")

	// A ref that doesn't exist gives no commit, and does not stick.
	typo := w.claim(request{Job: "typo", Target: "lib", Ref: "v14", Force: true})
	typo.Commit = ""
	w.fail(typo, "no such ref")
	w.issue.Comment("Any update?")
	hints, err := w.tracker().Hints(t.Context(), request{ID: w.issue.ID})
	w.must(err)
	fetched, err := w.fetch(request{Job: "comment", Target: hints.Target, Webhook: 12})
	if w.must(err); hints.Target != "lib" || fetched.Ref != "v1.4" {
		t.Errorf("the rerun is on %s at %q", hints.Target, fetched.Ref)
	}
	fetched, err = w.fetch(request{Job: "other", Target: "app", TargetAsked: true})
	if w.must(err); fetched.Ref != "" {
		t.Errorf("another target got the ref %q", fetched.Ref)
	}
}

func TestAProofStaysUntilARetestShowsItGone(t *testing.T) {
	w := newWorld(t, "daily_cap = 20")
	saved := w.prove(w.claim(request{Job: "proof", Ref: "stable"}), "a.go")
	rerun := func(job string) { w.finish(w.claim(request{Job: job, Force: true}), "not_applicable") }
	retest := func(ref, status string) {
		t.Helper()
		w.say("triagebox: retest " + ref)
		fetched, d := w.start("retest-" + ref + status)
		if fetched.Retest == nil || fetched.Retest.Ref != ref || !bytes.Equal(fetched.Retest.Advisory, saved) {
			t.Fatalf("got %+v", fetched.Retest)
		}
		d.Retest, d.Markdown, d.Commit = &tracker.RetestResult{Ref: ref, Status: status}, "Retested "+ref, ref+status
		d.Advisory = fmt.Appendf(nil, `{"releases": [{"gone": [%t]}]}`, status == "not_affected")
		w.must(errors.Join(w.deliver(d), w.deliver(d)))
	}
	rerun("weak")
	if body := w.note("was proved").Body; strings.Index(body, "Advisory of proof") > strings.Index(body, "Advisory of weak") {
		t.Errorf("the rerun is not below the proof:\n%s", body)
	}
	retest("branch", "not_affected")
	retest("stable", "affected")
	rerun("again")
	w.note("Advisory of proof", "Advisory of again", "!Advisory of weak", "**Retests**")
	retest("stable", "not_affected")
	w.note("Advisory of proof")
	rerun("after")
	w.note("!Advisory of proof", "Advisory of after", "!was proved")
	w.wantReplies("stays on the note", "Retested branch", "Retested stable", "Retested stable")
}

func TestOnlyTheSameFlawReplacesAProof(t *testing.T) {
	w := newWorld(t, "")
	late := w.claim(request{Job: "late"})
	w.finish(w.claim(request{Job: "weak", Force: true}), "likely")
	w.prove(late, "a.go")
	w.note("Advisory of late", "Advisory of weak")
	w.prove(w.claim(request{Job: "other", Force: true}), "b.go")
	w.prove(w.claim(request{Job: "same", Force: true}), "a.go")
	w.note("!Advisory of late", "!Advisory of weak", "Advisory of other", "Advisory of same")
}

func TestOneFindingReplacesNoTwoProofsThatLieClose(t *testing.T) {
	w := newWorld(t, "")
	w.prove(w.claim(request{Job: "both"}), "a.go", "a.go")
	w.prove(w.claim(request{Job: "one", Force: true}), "a.go")
	w.prove(w.claim(request{Job: "the-same", Force: true}), "a.go")
	w.note("Advisory of both", "!Advisory of one", "Advisory of the-same")
	w.prove(w.claim(request{Job: "two", Force: true}), "a.go", "a.go")
	w.note("!Advisory of both", "!Advisory of the-same", "Advisory of two")
}

func TestAFullNoteKeepsTheProof(t *testing.T) {
	w := newWorld(t, "")
	for _, verdict := range []string{"confirmed", "likely"} {
		d := w.claim(request{Job: verdict, Force: true})
		d.Verdict, d.Markdown = verdict, "## "+verdict+strings.Repeat("\nline", 170_000)
		for range 20_000 {
			d.Advisory = append(d.Advisory, rand.Text()...)
		}
		w.must(w.deliver(d))
	}
	w.note("## confirmed", "!## likely", "too long for the note")
	_, err := w.fetch(request{Job: "retest", Retest: "main"})
	wantError(t, err, "only the advisory's text")
}

func TestARemarkReachesTheAgentOnce(t *testing.T) {
	w := newWorld(t, "")
	first, d := w.start("first")
	w.prove(d, "a.go")
	w.say("triagebox: The handler is behind a login.")
	w.say("triagebox: ref v2")
	fetched, d := w.start("second")
	r := fetched.Review
	if first.Review != nil || r == nil || fetched.Ref != "v2" || len(r.Remarks) != 1 || r.Remarks[0].Body != "The handler is behind a login." {
		t.Fatalf("got %q and %+v", fetched.Ref, r)
	}
	if !strings.Contains(r.EarlierAdvisory, "A flaw in a.go") || strings.Contains(r.EarlierAdvisory, "another-report") || len(fetched.Raw.Comments) > 0 {
		t.Errorf("the agent would get %s, and the comments %v", r.EarlierAdvisory, fetched.Raw.Comments)
	}
	w.wantSkip(request{Job: "echo", Webhook: 1}, "another job is triaging")
	w.finish(d, "likely")
	w.wantSkip(request{Job: "echo", Webhook: 2}, "has not changed")

	w.issue.Comment("Any update?")
	if later, _ := w.start("later"); later.Ref != "v2" || later.Review == nil || len(later.Review.Remarks) != 1 {
		t.Errorf("a later triage got %q and %+v", later.Ref, later.Review)
	}
}

func TestARefThatEveryPipelineSetsSilencesNoCommand(t *testing.T) {
	w := newWorld(t, "")
	w.prove(w.claim(request{Job: "first", Ref: "stable"}), "a.go")
	for i, c := range []struct{ command, ref string }{{"It needs a login.", "stable"}, {"ref v2", "v2"}} {
		w.say("triagebox: " + c.command)
		fetched, err := w.fetch(request{Job: c.command, Ref: "stable", Webhook: int64(1 + i)})
		if w.must(err); fetched.Ref != c.ref || fetched.Review == nil {
			t.Fatalf("%s: got %q and %+v", c.command, fetched.Ref, fetched.Review)
		}
		w.finish(w.delivery(c.command), "likely")
		w.wantSkip(request{Job: "echo", Ref: "stable", Webhook: 10}, "has not changed")
	}
	w.say("triagebox: retest")
	fetched, err := w.fetch(request{Job: "retest", Ref: "main", Webhook: 11})
	if w.must(err); fetched.Retest == nil || fetched.Retest.Ref != "stable" {
		t.Errorf("got %+v", fetched.Retest)
	}
}

func TestWhoMayCommand(t *testing.T) {
	w := newWorld(t, "")
	w.Outsider.SetRole(testgitlab.Maintainer)
	lead := w.User("lead", testgitlab.Maintainer)
	w.issue.AddNote(testgitlab.Note{Author: lead, Body: "triagebox: ref public"})
	fetched, d := w.start("first")
	if w.finish(d, "likely"); fetched.Ref != "" || fetched.Review != nil {
		t.Errorf("a public comment gave %+v", fetched)
	}
	gone := w.User("gone", testgitlab.Maintainer)
	gone.Revoke()
	for _, author := range []*testgitlab.User{
		w.Outsider, gone, w.User("planner", testgitlab.Planner), w.User("project_7_bot_a1", testgitlab.Maintainer),
	} {
		w.issue.AddNote(testgitlab.Note{Author: author, Internal: true, Body: "triagebox: again"})
		w.wantSkip(request{Job: author.Username, Webhook: 1}, "has not changed")
	}
	w.issue.AddNote(testgitlab.Note{Author: lead, Internal: true, System: true, Body: "triagebox: again"})
	w.issue.AddNote(testgitlab.Note{Author: w.Bot, Internal: true, Body: "triagebox: again"})
	w.wantSkip(request{Job: "ours", Webhook: 1}, "has not changed")
	w.issue.AddNote(testgitlab.Note{Author: lead, Internal: true, Body: "triagebox: again"})
	w.start("allowed")
}

func TestCommandsThatNeedNoJobAreAnsweredAndCounted(t *testing.T) {
	w := newWorld(t, "daily_cap = 4")
	w.finish(w.claim(request{Job: "first"}), "likely")
	w.issue.Close()
	for i, body := range []string{"triagebox: outcome valid", "triagebox: outcome `/close`", "triagebox: retest", "triagebox: look again"} {
		w.say(body)
		_, err := w.fetch(request{Job: fmt.Sprint(i), Webhook: 1})
		if _, skipped := errors.AsType[*tracker.Skip](err); !skipped {
			t.Fatalf("%s: %v", body, err)
		}
		if i < 3 {
			w.wantSkip(request{Job: "echo", Webhook: 2}, "closed issue")
		}
	}
	w.wantSkip(request{Job: "echo", Webhook: 2}, "tracker.daily_cap")
	w.note("**Outcome:** `valid`, recorded by `reviewer`", "Advisory of first")
	w.wantReplies("takes `valid` or `invalid`", "no confirmed finding", "which is its cap")
	w.policy.Tracker.DailyCap++
	w.start("waited")

	w.project.Issue("No outcome", "")
	outcomes, err := w.tracker().Outcomes(t.Context(), func(line string) { t.Error(line) })
	if w.must(err); len(outcomes) != 1 || outcomes[0].ReportID != w.issue.ID || !outcomes[0].Valid {
		t.Errorf("got the outcomes %+v", outcomes)
	}
}

func TestAFailedCommandStartsNoLoop(t *testing.T) {
	w := newWorld(t, "")
	w.say("triagebox: ref nowhere")
	fetched, d := w.start("typo")
	if d.Commit = ""; fetched.Ref != "nowhere" {
		t.Errorf("got the ref %q", fetched.Ref)
	}
	w.fail(d, "no such ref")
	w.wantSkip(request{Job: "echo", Webhook: 1000}, "someone asked")

	w.prove(w.claim(request{Job: "proof", Force: true}), "a.go")
	w.say("triagebox: retest nowhere")
	_, d = w.start("retest")
	w.fail(d, "no such ref")
	w.wantSkip(request{Job: "echo", Webhook: 1001}, "has not changed")
	w.note("!Not triaged")
	w.wantReplies("**Not retested**")
}

func TestTheOriginalHasNothingThatCameLater(t *testing.T) {
	w := newWorld(t, "")
	w.issue.SetLabels("valid")
	w.issue.Comment("Thanks for the fix " + w.project.Upload("fix.patch", []byte("x")))
	o, err := w.tracker().Original(t.Context(), request{ID: w.issue.ID})
	w.must(err)
	if data := string(o.Raw.Data); !strings.Contains(data, "See main.go") || strings.Contains(data, "valid") || len(o.Raw.Comments)+len(o.Raw.Files)+w.writes() > 0 {
		t.Errorf("got %s in %+v, and wrote %d times", data, o, w.writes())
	}
}

func TestAModelsRefusalIsNotACurrentAdvisory(t *testing.T) {
	w := newWorld(t, "")
	_, d := w.start("refused")
	d.Advisory = []byte(`{"verdict":"needs_review","model_refusal":"cyber"}`)
	w.finish(d, "needs_review")
	w.wantSkip(request{Job: "echo", Webhook: 1000}, "a webhook does not repeat it")
	w.claim(request{Job: "triggered"})
}
