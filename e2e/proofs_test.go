package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
	"triagebox/internal/advisory"
)

// The week's show.sh has two flaws, which these prepared answers prove. The first is the more severe.
const (
	traversal = "01-traversal"
	unescaped = "04-same-function"
)

func TestARetestReplaysEveryProofOnTheNote(t *testing.T) {
	t.Parallel()
	s := newWeek(t, "tracker.daily_cap = 20\nsource.bisect = false")[0]
	show := readExample(t, "week/pastes/show.sh")
	s.app.Git("tag", "older", s.app.Commit(testgitlab.Files{"show.sh": "echo nothing yet\n"}))
	s.commit = s.app.Commit(testgitlab.Files{"show.sh": show})
	s.fileReport(traversal)
	s.job(prepared(t, traversal)).run().expect(t, success, "verdict: confirmed")
	s.job(prepared(t, unescaped)).run().expect(t, success, "verdict: confirmed")
	note := func() string { return s.issue.NotesBy(s.gl.Bot)[0].Body }

	s.reviewerSays("triagebox: retest older", "false").run().expect(t, success, "older: not_affected")
	s.reviewerSays("triagebox: ref older", submit("Not written yet.")).run().expect(t, success)
	contains(t, note(), "anyone can read any file", "into the page unescaped")

	s.commit = s.app.Commit(testgitlab.Files{"show.sh": strings.Replace(show, "\tcat", "\tcase $name in *..*) return ;; esac\n\tcat", 1)})
	s.reviewerSays("triagebox: retest main", "false").run().expect(t, success, "The flaw is still there.")
	contains(t, s.notes(), "finding 1: not affected; finding 2: **affected**")
	s.reviewerSays("triagebox: ref main", submit("A weaker look.")).run().expect(t, success)
	contains(t, note(), "into the page unescaped", "A weaker look")
	lacks(t, note(), "anyone can read any file")
}

func TestABranchThatNeverHadTheFlawTakesNoProofOffTheNote(t *testing.T) {
	t.Parallel()
	s := newWeek(t, "tracker.daily_cap = 20\nsource.bisect = false")[0]
	fork := s.app.Commit(testgitlab.Files{"show.sh": "echo nothing yet\n"})
	s.app.Git("tag", "diverged", s.app.Commit(testgitlab.Files{"other.sh": "echo other\n"}))
	s.app.Git("update-ref", "refs/heads/main", fork)
	s.commit = s.app.Commit(testgitlab.Files{"show.sh": readExample(t, "week/pastes/show.sh")})
	s.fileReport(traversal)
	s.job(prepared(t, traversal)).run().expect(t, success, "verdict: confirmed")

	s.reviewerSays("triagebox: retest diverged", "false").run().expect(t, success, "diverged: not_affected")
	contains(t, s.notes(), "A proof stays on the note.")
	s.reviewerSays("triagebox: ref diverged", submit("Not written here.")).run().expect(t, success)
	contains(t, s.issue.NotesBy(s.gl.Bot)[0].Body, "anyone can read any file", "Not written here")
}

func TestTwoHostsShareANotesSecondProofWhileItHasTheLabel(t *testing.T) {
	t.Parallel()
	hosts := newWeek(t, "tracker.require_label = 'security'\nsource.bisect = false")
	a, b := hosts[0], hosts[1]
	first := a.fileReport(unescaped, "security")
	a.job(prepared(t, unescaped)).run().expect(t, success)
	b.issue = first
	b.reviewerSays("TriageBox: Look at the name too.", prepared(t, traversal)).run().expect(t, success, "verdict: confirmed")
	a.fileReport("03-other-words", "security")
	a.job(prepared(t, "03-other-words")).run().expect(t, success, "compared with report 1: Each of two fixes stops")
	if got := rows(b.inbox()); got != "1 confirmed, 2 findings\n2 confirmed  compare with 1" {
		t.Errorf("the inbox is\n%s", got)
	}

	first.SetLabels()
	b.reviewerSays("triagebox: retest", "false").run().expect(t, success, "lacks the label")
	a.job(prepared(t, "03-other-words")).run().expect(t, success)
	lacks(t, a.notes(), "share a flaw")
	first.SetLabels("security")
	first.Close()
	b.job("false").triggeredBy([]byte(`{"iid": "1"}`)).run().expect(t, success, "The flaw is still there.")
	contains(t, b.notes(), "finding 1: **affected**; finding 2: **affected**")
	a.job("false").triggeredBy([]byte(`{"iid": "1"}`)).run().expect(t, success, "nothing to do")
}

func TestTheInboxOfFilesHasEveryProofAndEveryCost(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Turn{Text: "Done.", Repeat: true})
	s := newWeek(t, model.Policy("anthropic"), prices)[0]
	dir := filepath.Dir(s.file("reports/a.md", "# Two flaws"))
	s.settings["tracker"], s.issue = table{"kind": "file", "dir": dir}, &testgitlab.Issue{}
	s.configure()
	s.issue.ID = "a"
	for _, script := range []string{prepared(t, unescaped), prepared(t, traversal), prepared(t, traversal), submit("A weaker look."), "exit 3"} {
		s.job(askModel, script).run()
	}
	want := func(answer string, args ...string) {
		t.Helper()
		box := s.inbox(args...)
		if r := box.Reports[0]; fmt.Sprintf("%s, %s, %s", r.Answer(), r.Severity, box.Money(r.Cost)) != answer {
			t.Errorf("inbox %s: got %+v, want %s", args, r, answer)
		}
	}
	want("confirmed, 2 findings, high, 0.70 USD")
	want("confirmed, 2 findings, high, 0.70 USD", filepath.Join(s.stateDir, "results"))

	s.file("reports/b.md", "# Something else")
	s.issue.ID = "b"
	s.job(prepared(t, "03-other-words")).run().expect(t, success, "compared with report a: Each of two fixes stops")

	proofs, _ := filepath.Glob(dir + "/a.advisory.proof-*")
	for _, name := range proofs {
		must(t, errors.Join(os.Remove(name), os.Remove(strings.Replace(name, ".proof-", ".json-", 1))))
	}
	must(t, os.Remove(dir+"/b.md"))
	want("confirmed, medium, 0.70 USD")
}

func TestOnlyAHistoryShowsThatAFixIsIncomplete(t *testing.T) {
	t.Parallel()
	// The first report's reproducer is silent on this code, which may be from before its flaw or after its fix.
	show := readExample(t, "week/pastes/show.sh")
	other := strings.Replace(show, "\tcat", "\tcase $name in ../*) return ;; esac\n\tcat", 1)
	second := strings.NewReplacer("../admin", "./../admin", `"line": 7`, `"line": 8`,
		`@@ -6,2 +6,3 @@\n \techo \"<h1>$title</h1>\"\n`, `@@ -8,1 +8,2 @@\n`).Replace(prepared(t, traversal))

	s := newWeek(t, "source.bisect = false")[0]
	s.fileReport(traversal)
	s.job(prepared(t, traversal)).run().expect(t, success, "verdict: confirmed")
	s.commit = s.app.Commit(testgitlab.Files{"show.sh": other})
	s.fileReport("03-other-words")
	s.job(second).run().expect(t, success, "verdict: confirmed")
	contains(t, s.notes(), "Incomplete fix")

	h := newHost(t)
	h.source = filepath.Join(h.dir, "unpacked")
	must(t, os.CopyFS(h.source, os.DirFS(example("week/pastes"))))
	h.run(h.batch(prepared(t, traversal)+"; exit", filepath.Dir(h.file("one/a.md", "One")))...).expect(t, 0, "verdict: confirmed")
	h.file("unpacked/show.sh", other)
	h.run(h.batch(second+"; exit", filepath.Dir(h.file("two/b.md", "Two")))...).expect(t, 0, "verdict: confirmed")
	if got := h.out("b").advisory().Duplicates; len(got) != 1 || got[0].Relation != advisory.Possible {
		t.Errorf("got %+v", got)
	}
}

func TestTheAgentsStockSummaryLinksNoReports(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	reports := t.TempDir()
	for name, report := range map[string]string{"a.md": "Cheap wombat toys", "b.md": "Lovely giraffe posters", "c.md": "Cheap wombat toys!"} {
		must(t, os.WriteFile(filepath.Join(reports, name), []byte(report), 0o644))
	}
	h.run("triage", "--source", h.source, "--out", "out", "--report", reports).expect(t, 0)
	if b, c := h.out("b").advisory().Duplicates, h.out("c").advisory().Duplicates; len(b) != 0 || len(c) != 1 || c[0].ReportID != "a" {
		t.Errorf("another text has %+v, and a copy %+v", b, c)
	}
}
