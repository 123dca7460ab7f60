package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
	"triagebox/internal/admin/backtest"
)

// commitOn commits the host's source as it is, on that day of January 2026.
func (h *host) commitOn(day int) {
	cmd := exec.Command("sh", "-ec", "git init -q -b main; git add -A; git -c user.name=a -c user.email=a@example.org commit -qm a; git tag v$0", fmt.Sprint(day))
	cmd.Dir, cmd.Env = h.source, append(os.Environ(), fmt.Sprintf("GIT_COMMITTER_DATE=2026-01-%02dT12:00:00Z", day), "GIT_CONFIG_GLOBAL=/dev/null")
	if out, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("%v: %s", err, out)
	}
}

func (h *host) score() (s backtest.Score) {
	must(h.t, json.Unmarshal([]byte(h.out("").read(backtest.ScoreFile)), &s))
	return s
}

// judgeByTheCode shows all that it can find of a case, and dismisses a report unless it says "real" and the code is not mended.
func judgeByTheCode() []string {
	accepted := dismissal()
	accepted["verdict"] = "likely"
	return []string{"--verbose", "--", "sh", "-ec", "cat /report/report.json; env; find /report /src /releases || true; " + askModel +
		"\nif grep -q unsure /report/report.json; then " + submit("Unsure.") +
		"\nelif grep -q real /report/report.json && ! grep -q mended serve.sh; then " + submitting(accepted) + "\nelse " + submitting(dismissal()) + "\nfi"}
}

func TestABacktestJudgesEachCaseAsOfItsDay(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Always(func(testmodel.Request) testmodel.Turn { return testmodel.Say("hello") }))
	h := newHost(t, model.Policy("anthropic"), "source.releases = ['v*']", "[[cost.prices]]\nmodel = 'scripted'\ninput = 10000\noutput = 0")
	h.useFlawedProject()
	h.commitOn(5)
	h.file("project/serve.sh", flawed+"# mended\n")
	h.file("project/hindsight-fix", "")
	h.commitOn(20)
	h.file("hindsight-true.json", `{"version": 1, "body": "A real flaw in v20", "labels": ["hindsight"], "comments": [{"body": "hindsight"}]}`)
	h.file("terse.md", "It leaks")
	h.file("bold.md", "A real flaw, they say")
	h.file("vague.md", "I am unsure")
	h.file("cases.csv", "Report;Outcome;Arrived\r\nhindsight-true.json;Fixed;20.01.2026\r\nterse.md;valid;06.01.2026\r\n"+
		"bold.md;false positive;07.01.2026\r\nvague.md;invalid;08.01.2026\r\ngone.md;duplicate;\r\n")
	args := append([]string{"backtest", "cases.csv", "--source", h.source, "--out", "out"}, judgeByTheCode()...)

	got := h.run(args...)
	got.expect(t, 0, "1 of 2 valid reports (50.0%)", "9.5% to 90.5%", "1 of 2 invalid reports", "1 of 4 verdicts", "1.000 USD a job, 4.000 USD in all",
		"terse.md: wrongly dismissed", filepath.Join(h.out("terse").dir, "advisory.md"), "bold.md: wrongly accepted as likely", "duplicates: 1")
	for line := range strings.Lines(got.log) {
		if _, seen, bySandbox := strings.Cut(line, "│"); bySandbox {
			lacks(t, seen, "hindsight", "/releases/v20")
		}
	}
	contains(t, h.out("").read(backtest.PageFile), "(terse/advisory.md): wrongly dismissed")
	if first := h.score().Cases[0]; first.Verdict != "likely" || first.Miss || h.out(first.Results).advisory().Releases != nil {
		t.Errorf("the first case gave %+v", first)
	}

	// Only the case whose day changed runs again, and it then meets the fix.
	h.file("cases.csv", "report,outcome,arrived\nhindsight-true.json,valid,2026-01-21\nterse.md,valid,2026-01-06\nbold.md,invalid,2025-01-01\n")
	h.run(args...).expect(t, 1, "already done: 1", "2 of 2 valid reports", "bold.md: failed", "1 of 3 cases failed")

	h.file("cases.csv", "report,outcome,arrived\ngone.md,valid,2026-01-21\nterse.md,valid,\n")
	before := len(model.Requests())
	h.run(args...).expect(t, 1, "line 2: read the report", "line 3: it has neither the day")
	if len(model.Requests()) != before {
		t.Error("a faulty table was paid for")
	}
}

func TestABacktestHidesLeftOutCasesAndReplacesNoTriage(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	h.file("project/past/a.md", "One")
	h.file("project/past/b.md", "The same, and its fix")
	h.file("project/past/cases.csv", "report,outcome\na.md,valid\nb.md,duplicate\n..,unknown\n")
	backtest := func(out string) exit {
		return h.run("backtest", "project/past/cases.csv", "--source", h.source, "--out", out, "--verbose", "--",
			"sh", "-ec", `test -f /src/serve.sh; echo "others: $(find /src -path '*/past/*' | wc -l)"; `+submit("Looked at."))
	}
	backtest("scores").expect(t, 0, "│ others: 0")
	h.run(h.batch("", "project/past/a.md", "project/past/b.md")...).expect(t, 0)
	backtest("out").expect(t, 1, "out/a holds the results of a triage")
	if titles := h.titles(); titles != "a=One b=The same, and its fix" {
		t.Errorf("results: %s", titles)
	}
}

func TestABacktestOfTheTrackerLeavesNoTrace(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Always(func(testmodel.Request) testmodel.Turn { return testmodel.Say("hello") }))
	s := newSite(t, model.Policy("anthropic"))
	pages := s.gl.Project("product/pages")
	then := pages.Commit(testgitlab.Files{"serve.sh": flawed})
	pages.GitInput(fmt.Appendf(nil, "commit refs/heads/main\ncommitter A <a@example.org> %d +0000\ndata 0\nfrom %s\nM 100644 inline hindsight\ndata 0\n",
		time.Now().Add(time.Hour).Unix(), then), "fast-import", "--quiet")
	deploy := pages.DeployToken()
	s.configure(fmt.Sprintf("[[targets]]\nname = 'pages'\nrepository = 'product/pages'\nref = 'main'\nusername = %q\ntoken_file = %q", deploy.Username, deploy.TokenFile))
	s.issue.Edit("Pages can be read", "It leaks.")
	s.issue.Comment("In hindsight it was real.")
	s.issue.SetLabels("hindsight")
	s.reports.Issue("No outcome yet", "A real flaw.")
	s.issue.AddNote(testgitlab.Note{Author: s.gl.User("reviewer", testgitlab.Reporter), Body: "triagebox: outcome valid", Internal: true})
	s.job(submit("Looked at.")).run().expect(t, success)
	s.issue.Close()
	before := len(s.gl.Requests())

	got := s.run(append([]string{"backtest", "--out", "out"}, judgeByTheCode()...)...)
	got.expect(t, 0, "It leaks.", "1 of 1 valid reports", "1: wrongly dismissed")
	lacks(t, got.log, "hindsight", "No outcome yet")
	if cases := s.score().Cases; len(cases) != 1 || cases[0].Commit != then {
		t.Errorf("got %+v, want the commit %s", cases, then)
	}
	s.file("cases.csv", "issue,outcome,ref\n#2,invalid,main\n")
	args := append([]string{"backtest", "cases.csv", "--out", "out"}, judgeByTheCode()...)
	s.run(args...).expect(t, 0, "1 of 1 invalid reports", "at "+then)
	s.file("cases.csv", "issue,outcome\n#2,invalid\n2,invalid\n")
	s.run(args...).expect(t, 1, "line 3: it is the case of line 2 again")
	for _, r := range s.gl.Requests()[before:] {
		if r.Method != http.MethodGet && !strings.HasSuffix(r.Path, "/git-upload-pack") {
			t.Errorf("the backtest sent %s %s", r.Method, r.Path)
		}
	}
}

func TestABacktestSaysThatABranchWithNoDateMayHoldTheFix(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	h.commitOn(5)
	id, err := exec.Command("git", "-C", h.source, "rev-parse", "--short", "main").Output()
	must(t, err)
	for _, name := range []string{"a", "b", "c", "d"} {
		h.file(name+".md", "About "+name)
	}
	h.file("cases.csv", "report,outcome,arrived,source_dir,commit\na.md,valid,,,main\nb.md,valid,,project,main\nc.md,valid,2026-01-06,,main\nd.md,valid,,,"+string(id))
	const remark = "Cases with a branch or tag, and no date: 2."
	h.run("backtest", "cases.csv", "--source", h.source, "--out", "out", "--", "sh", "-ec", submit("Looked at.")).expect(t, 0, remark)
	contains(t, h.out("").read(backtest.PageFile), remark)
}

func TestABacktestReplacesNoTriageThatIsNamedLikeACase(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	h.run(h.batch("", filepath.Dir(h.file("past/case-1.md", "One")))...).expect(t, 0)
	h.file("cases.csv", "report,outcome\npast/case-1.md,valid\n")
	h.run("backtest", "cases.csv", "--source", h.source, "--out", "out", "--", "sh", "-ec", submit("Looked at.")).expect(t, 1, "holds the results of a triage")
}

func TestABatchAndABacktestShareNoDirectory(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useFlawedProject()
	h.file("past/a.md", "One")
	h.file("cases.csv", "report,outcome\npast/a.md,valid\n")
	backtestArgs := []string{"backtest", "cases.csv", "--source", h.source, "--out", "out", "--", "sh", "-ec", submit("Looked at.")}
	batchArgs := h.batch("", filepath.Dir(h.file("new/case-0123456789.md", "Two")))
	h.run(backtestArgs...).expect(t, 0)
	must(t, os.Remove(filepath.Join(h.out("").dir, backtest.ScoreFile))) // as after an interrupt
	h.run(batchArgs...).expect(t, 1, "holds a backtest's case")
	h.run(backtestArgs...).expect(t, 0, "already done: 1")

	must(t, os.RemoveAll(h.out("").dir))
	h.run(batchArgs...).expect(t, 0)
	h.run(backtestArgs...).expect(t, 1, "holds the results of a triage")
	h.run(batchArgs...).expect(t, 0, "already done: 1")
}
