package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"triagebox/e2e/testmodel"
)

const twoFindings = `{"version": "2.1.0", "runs": [{"tool": {"driver": {}}, "results": [{"message": {"text": "First"}}, {"message": {"text": "Second"}}]}]}`

// batch is the arguments of a batch whose sandboxes run script, and then submit.
func (h *host) batch(script string, reports ...string) []string {
	args := []string{"triage", "--source", h.source, "--out", "out"}
	for _, path := range reports {
		args = append(args, "--report", path)
	}
	return append(args, "--", "sh", "-ec", script+"\n"+submit("Looked at."))
}

func (h *host) out(id string) results { return results{h, filepath.Join(h.dir, "out", id)} }

// titles lists each directory of a batch's results, with the title in its dossier.
func (h *host) titles() string {
	entries, err := os.ReadDir(h.out("").dir)
	must(h.t, err)
	var all []string
	for _, entry := range entries {
		if h.out(entry.Name()).has("advisory.json") {
			d := h.out(entry.Name()).dossier()
			all = append(all, d.Report.ID+"="+d.Report.Title)
			if d.Report.ID != entry.Name() {
				h.t.Errorf("%s holds the results of %s", entry.Name(), d.Report.ID)
			}
		}
	}
	return strings.Join(all, " ")
}

func TestABatchGivesEachReportAJob(t *testing.T) {
	t.Parallel()
	// The first call is answered only once a second job is running.
	var calls, running, peak atomic.Int32
	both := make(chan struct{})
	model := testmodel.Start(t, testmodel.Always(func(testmodel.Request) testmodel.Turn {
		peak.Store(max(peak.Load(), running.Add(1)))
		defer running.Add(-1)
		if calls.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
		case <-time.After(patience):
			t.Error("no two jobs ran at once")
		}
		return testmodel.Say("hello")
	}))
	h := newHost(t, "max_jobs = 2", model.Policy("anthropic"))
	h.useFlawedProject()
	for name, content := range map[string]string{"a.md": "One", "a.txt": "Two", "broken.json": "{", "scan.sarif": twoFindings, ".DS_Store": "\x00"} {
		h.file("project/reports/"+name, content)
	}
	must(t, os.Symlink(h.policyPath, filepath.Join(h.source, "reports/link.md")))

	got := h.run(h.batch(`echo "others: $(find /src/reports -type f ! -name ".*" | wc -l)"; `+askModel, "project/reports", h.file("b.md", "Three"), "b.md")...)
	got.expect(t, 1, "reports: 6, already done: 0", "[scan-2] │ others: 0", "[6/6] ", "broken: FAILED: can't read the report: the report is not valid JSON",
		`link.md" is a link`, "reports that failed: 2")
	if titles := h.titles(); titles != "a=One a-2=Two b=Three scan-1=First scan-2=Second" || peak.Load() > 2 {
		t.Errorf("results: %s; at most %d jobs ran at once", titles, peak.Load())
	}
	_, inbox, _ := strings.Cut(got.log, "[6/6] ")
	contains(t, inbox, "Three", "Second", "broken")
	if a := h.out("scan-2").advisory(); a.Unread != nil {
		t.Errorf("a finding of a batch has unread parts: %v", a.Unread)
	}
}

func TestABatchGoesOnWhereItWas(t *testing.T) {
	t.Parallel()
	h := newHost(t, "max_jobs = 1")
	h.useFlawedProject()
	for _, name := range []string{"a", "b", "c"} {
		h.file("week1/"+name+".md", "About "+name)
	}
	p := start(t, h.command(h.batch(fmt.Sprintf(`if [ $TRIAGE_REPORT_ID = b ]; then %s; fi`, hang), "week1")...), newOutput())
	p.await("hanging")
	h.run(h.batch("", "week1")...).expect(t, 1, "another batch is writing")
	p.signal(syscall.SIGINT)
	p.wait().expect(t, 1, "run the same command again")
	first := h.out("a").dossier().Job

	h.run(h.batch("", "week1")...).expect(t, 0, "already done: 1, to triage: 2")
	if h.out("a").dossier().Job != first {
		t.Error("a finished report was triaged again")
	}

	// An edited report and torn results are done again, and a namesake from elsewhere replaces nothing.
	h.file("week1/b.md", "Edited")
	h.file("week2/a.md", "Namesake")
	must(t, os.Truncate(filepath.Join(h.out("c").dir, "advisory.md"), 1))
	h.run(h.batch("", "week1")...).expect(t, 0, "already done: 1, to triage: 2")
	h.run(h.batch("", "week2")...).expect(t, 0)
	if titles := h.titles(); titles != "a=About a a-2=Namesake b=Edited c=About c" {
		t.Errorf("results: %s", titles)
	}
}

func TestAnEarlierBatchsReportsStayOutOfTheSource(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	for _, week := range []string{"week1", "week2"} {
		h.file("project/reports/"+week+"/"+week+".md", "About "+week)
		h.run(h.batch(`echo "others: $(find /src -name 'week*.md' | wc -l)"`, "project/reports/"+week)...).expect(t, 0, "│ others: 0")
	}
}

func TestOneJobSaysThatAFileHasMoreFindings(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	h.report = h.file("scan.sarif", twoFindings)
	got := h.script(submit("Looked at."))
	got.expect(t, 0, "The file has 2 findings")
	contains(t, got.read("advisory.md"), "The file has 2 findings")
	h.run(append([]string{"triage", "--batch", "--quiet"}, h.batch("echo loud", h.report)[1:]...)...).expect(t, 0, "[2/2] ")
}

func TestAComparisonIgnoresLaterReportsThatAreFinished(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.source = example("week/pastes")
	triage := func(dir, name string) exit {
		h.file(dir+"/"+name+".md", readExample(t, "week/reports/"+name+".md"))
		return h.run("triage", "--source", h.source, "--out", "out", "--report", dir, "--", "sh", "-ec", prepared(t, name))
	}
	lacks(t, triage("week1", "06-japanese").log, "not compared")
	triage("week1", "03-other-words").expect(t, 0, "to triage: 1", "03-other-words is not compared with 06-japanese")
	for _, file := range []string{"advisory.json", "advisory.md", "audit.jsonl"} {
		lacks(t, h.out("03-other-words").read(file), "06-japanese", "earlier report's")
	}
	// From a directory of its own, a report has all results for earlier ones, whatever their names.
	triage("week2", "01-traversal").expect(t, 0, "compared with report 06-japanese: Each report's fix stops")
	if got := rows(h.inbox("out")); strings.Count(got, "duplicate of") != 2 {
		t.Errorf("the inbox is\n%s", got)
	}
}

func TestResultsOfSingleJobsWithOneIDStayApart(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	for _, name := range []string{"a", "b"} {
		h.run("triage", "--source", h.source, "--out", "out/"+name, "--report", h.file(name+"/report.md", "About "+name), "--", "sh", "-ec", submit("Looked at.")).expect(t, 0)
	}
	h.file("c/report.md", "About c")
	h.run(h.batch("", "c")...).expect(t, 0, "About a", "b/report ", "report-2 ")
	h.run("inbox", "c").expect(t, 1, "no results")
}

func TestRootFollowsNoLinkAmongResults(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	h.run(h.batch("", h.file("a.md", "One"), h.file("b.md", "Two"))...).expect(t, 0)
	moved := filepath.Join(h.dir, "private")
	must(t, errors.Join(os.Rename(h.out("a").dir, moved), os.Symlink(moved, h.out("a").dir), syscall.Mkfifo(h.out("c").dir, 0o600)))
	h.run(h.batch("", "a.md", "b.md", h.file("c.md", "Three"), h.file("d.md", "Four"))...).expect(t, 1,
		"already done: 1", "out/a is a file or a link", "out/c is a file or a link", "reports that failed: 2")

	saved := filepath.Join(h.out("b").dir, "advisory.json")
	must(t, errors.Join(os.Remove(saved), os.Symlink(filepath.Join(moved, "advisory.json"), saved)))
	h.run("retest", h.out("b").dir, "--source", h.source, "--out", "retest").expect(t, 1, "or it is a link")
}

func TestABatchKeepsNoResultsOfOtherCode(t *testing.T) {
	t.Parallel()
	h := newHost(t, "gitlab.url = 'http://127.0.0.1:1'\ngitlab.projects = ['team/app']", "[[targets]]\nname = 'app'\nrepository = 'team/app'\nref = 'main'")
	h.useFlawedProject()
	h.commitOn(5)
	h.file("reports/a.md", "One")
	h.file("other/serve.sh", flawed)
	must(t, os.Symlink(h.source, filepath.Join(h.dir, "link")))
	triage := func(flags string) exit {
		return h.run(append(strings.Fields("triage --report reports --out out "+flags), "--", "sh", "-ec", submit("Looked at."))...)
	}
	triage("--source project --ref v6").expect(t, 1, "reports that failed: 1")
	triage("--source project --ref v5").expect(t, 0, "to triage: 1")
	for _, flags := range []string{"--source project --ref main", "--source project", "--source other --ref v5", "--source project --ref v5 --target app"} {
		triage(flags).expect(t, 1, "out/a holds a triage with --source ", "--ref v5, and this batch has --source ")
	}
	triage("--source link --ref v5").expect(t, 0, "already done: 1")

	h.run("triage", "--source", "other", "--out", "out/b", "--report", h.file("reports/b.md", "Two"), "--", "sh", "-ec", submit("Looked at.")).expect(t, 0)
	triage("--source project --ref v5").expect(t, 0, "already done: 2", "don't say which source or ref they are of: 1, such as b")
}
