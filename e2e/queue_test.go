package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/e2e/testmodel"
	"triagebox/internal/courier/queue"
)

// A turn of the scripted model costs 0.14 at these prices.
const prices = "[[cost.prices]]\nmodel = 'scripted'\ninput = 1000\noutput = 2000"

func readExample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(example(name))
	must(t, err)
	return string(data)
}

// prepared is a shell command that submits the prepared answer to one of the week's reports.
func prepared(t *testing.T, name string) string {
	t.Helper()
	return callTool("submit_advisory", readExample(t, "week/submissions/"+name+".json"))
}

func (h *host) inbox(args ...string) (box queue.Inbox) {
	h.t.Helper()
	out, err := h.command(append([]string{"inbox", "--json"}, args...)...).Output()
	must(h.t, err)
	must(h.t, json.Unmarshal(out, &box))
	return box
}

func rows(box queue.Inbox) string {
	var lines []string
	for _, r := range box.Reports {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s %s %s %s", r.ReportID, r.Answer(), r.Releases(), r.Remark())))
	}
	return strings.Join(lines, "\n")
}

// newWeek returns two hosts of one GitLab, which has the week's project and no report.
func newWeek(t *testing.T, fragments ...string) (hosts [2]*site) {
	t.Helper()
	gl := testgitlab.New(t)
	app, reports := gl.Project("team/pastes"), gl.Project("security/reports")
	app.CommitDir(example("week/pastes"))
	app.Git("tag", "v1.0", app.CommitDir(example("week/v1.0")))
	commit := app.CommitDir(example("week/pastes"))
	app.Git("tag", "v1.1", commit)
	for i := range hosts {
		hosts[i] = &site{host: newHost(t, gl.PolicyTOML("team/*"), reports.TrackerTOML()), gl: gl, app: app, reports: reports, commit: commit}
		hosts[i].configure(fragments...)
	}
	return hosts
}

func (s *site) fileReport(name string, labels ...string) *testgitlab.Issue {
	title, body, _ := strings.Cut(readExample(s.t, "week/reports/"+name+".md"), "\n")
	s.issue = s.reports.Issue(strings.TrimPrefix(title, "# "), body, labels...)
	return s.issue
}

func TestAWeeksInbox(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Turn{Text: "Done.", Repeat: true})
	hosts := newWeek(t, model.Policy("anthropic"), prices, "source.releases = ['v*']\ntracker.inbox_issue = 13")
	names, _ := filepath.Glob(example("week/reports/*.md"))
	var issues []*testgitlab.Issue
	for n, name := range names {
		s, name := hosts[n%2], strings.TrimSuffix(filepath.Base(name), ".md")
		switch issues = append(issues, s.fileReport(name)); name {
		case "11-job-fails":
			s.job(askModel, "exit 3").run()
		case "12-not-started":
		default:
			job := s.job(askModel, prepared(t, name))
			job.run().expect(t, success)
			if name == "06-japanese" {
				contains(t, s.notes(), "the same flaw as report `")
				for _, content := range job.api.Files() { // the other two reports' own words, reproducers and fixes
					lacks(t, content, "leaks the admin token", "outside-42", "basename", "echo refused")
				}
			}
		}
	}
	board := hosts[0].reports.Issue("Inbox", "")
	box := hosts[0].inbox()
	got, _, _ := strings.Cut(rows(box), "the last job failed: ")
	want := `8 confirmed, 3 findings v1.1, v1.0
1 confirmed v1.1, v1.0
3 confirmed v1.1, v1.0 duplicate of 1
6 confirmed v1.1, v1.0 duplicate of 1
4 confirmed v1.1, v1.0
5 confirmed, already fixed v1.0
9 likely  compare with 1, 6, 3
10 needs review, needs information
11 failed  `
	if got != want || !strings.HasSuffix(rows(box), "\n12 untriaged\n2 not applicable, invented\n7 not applicable, out of scope") {
		t.Errorf("the inbox is\n%s", rows(box))
	}
	if other := hosts[1].inbox(); rows(other) != rows(box) || box.Money(box.Reports[0].Cost) != "0.14 USD" || box.Money(box.Reports[8].Cost) != "0.14 USD" {
		t.Errorf("costs %+v, and on the other host:\n%s", box.Reports, rows(other))
	}

	for _, s := range hosts {
		s.run("inbox", "--post").expect(t, 0, "Open reports: 12")
	}
	if notes := board.Notes(); len(notes) != 1 || !notes[0].Internal || notes[0].Edits != 1 || !strings.Contains(notes[0].Body, "└ `3`") {
		t.Errorf("the inbox's issue has %+v", notes)
	}
	for _, issue := range issues {
		if slices.ContainsFunc(issue.Notes(), func(n testgitlab.Note) bool { return !n.Internal }) {
			t.Errorf("the reporter of %s can see a note", issue.ID)
		}
	}
	hosts[0].issue = board
	hosts[0].job("true").run().expect(t, success, "nothing to do", "tracker.inbox_issue")
	if page := os.Getenv("TRIAGEBOX_INBOX_PAGE"); page != "" { // for the README's picture
		out, err := hosts[0].command("inbox", "--html").Output()
		must(t, err)
		must(t, os.WriteFile(page, out, 0o600))
	}
}

func TestAFlawThatReturnsIsCalledThat(t *testing.T) {
	t.Parallel()
	hosts := newWeek(t, "tracker.require_label = 'security'")
	s := hosts[0]
	s.fileReport("01-traversal", "security")
	s.job(prepared(t, "01-traversal")).run().expect(t, success, "verdict: confirmed")
	s.issue.Close()
	s.fileReport("06-japanese", "security")
	s.job(prepared(t, "06-japanese")).run().expect(t, success, "compared with report 1: Each report's fix stops")
	s.issue.SetLabels()

	flawed := readExample(t, "week/pastes/show.sh")
	s.app.Commit(testgitlab.Files{"show.sh": strings.Replace(flawed, "\tcat", "\tcase $name in *..*) return ;; esac\n\tcat", 1)})
	s.commit = s.app.Commit(testgitlab.Files{"show.sh": flawed})
	s.fileReport("03-other-words", "security")
	s.job(prepared(t, "03-other-words")).run().expect(t, success)
	contains(t, s.notes(), "Regression")
	if got := rows(s.inbox()); got != "3 confirmed  the flaw of 1 has returned" {
		t.Errorf("the inbox is\n%s", got)
	}
}

func TestAReleaseThatNeverHadTheFixIsNoRegression(t *testing.T) {
	t.Parallel()
	s := newWeek(t, "source.releases = ['v*']")[0]
	s.fileReport("05-already-fixed")
	s.job(prepared(t, "05-already-fixed")).run().expect(t, success, "verdict: confirmed")
	var unfixed table
	must(t, json.Unmarshal([]byte(readExample(t, "week/submissions/05-already-fixed.json")), &unfixed))
	delete(unfixed, "disposition")
	unfixed["fix"] = "--- a/search.sh\n+++ b/search.sh\n@@ -3 +3 @@\n-eval \"grep -lF -e $1 data/*\" || echo \"nothing found\"\n+grep -lF -e \"$1\" data/* || :\n"

	s.fileReport("05-already-fixed")
	s.job(submitting(unfixed)).set("TRIAGE_REF", "v1.0").run().expect(t, success, "compared with report 1: This report's fix stops its reproducer")
	s.commit = s.app.CommitDir(example("week/v1.0"))
	s.fileReport("05-already-fixed")
	s.job(submitting(unfixed)).run().expect(t, success, "compared with report 1: A regression")
}

func TestAReportOfAnothersFurtherFindingIsLinkedToIt(t *testing.T) {
	t.Parallel()
	var three struct {
		Further []table `json:"further_findings"`
	}
	must(t, json.Unmarshal([]byte(readExample(t, "week/submissions/08-three-flaws.json")), &three))
	s := newWeek(t)[0]
	alone := func(finding table) {
		finding["confidence"] = "high"
		s.issue = s.reports.Issue("Something else", "In other words.")
		s.job(submitting(finding)).run().expect(t, success, "verdict: confirmed")
	}
	alone(three.Further[0])
	s.fileReport("08-three-flaws")
	s.job(prepared(t, "08-three-flaws")).run().expect(t, success, "compared with report 1: Each of two fixes stops")
	alone(three.Further[1])
	contains(t, s.notes(), "So the reports share a flaw")
	if got := rows(s.inbox()); got != "2 confirmed, 3 findings  compare with 1\n1 confirmed\n3 confirmed  compare with 2" {
		t.Errorf("the inbox is\n%s", got)
	}
}

func TestADirectoryOfReportsHasDuplicatesAndAnInbox(t *testing.T) {
	t.Parallel()
	s := newWeek(t)[0]
	dir := filepath.Dir(s.file("reports/c.md", "# Not started"))
	s.settings["tracker"], s.issue = table{"kind": "file", "dir": dir}, &testgitlab.Issue{}
	s.configure()
	for _, name := range []string{"01-traversal", "03-other-words"} {
		s.file("reports/"+name+".md", readExample(t, "week/reports/"+name+".md"))
		s.issue.ID = name
		s.job(prepared(t, name)).run().expect(t, success)
	}
	const want = "01-traversal confirmed\n03-other-words confirmed  duplicate of 01-traversal"
	if got := rows(s.inbox()); got != want+"\nc untriaged" {
		t.Errorf("the inbox is\n%s", got)
	}
	if got := rows(s.inbox(filepath.Join(s.stateDir, "results"))); got != want {
		t.Errorf("the inbox of the host's results is\n%s", got)
	}
	s.run("inbox", "--post").expect(t, 1, "tracker.inbox_issue")
	s.run("inbox", "nowhere").expect(t, 1, "can't read the results")
}

func TestAMonthlyBudgetWarnsAndThenStopsJobs(t *testing.T) {
	t.Parallel()
	model := testmodel.Start(t, testmodel.Turn{Text: "Done.", Repeat: true})
	s := newWeek(t, model.Policy("anthropic"), prices, "[cost]\nmonthly_budget = 0.25\nwarn_at = 0.5")[0]
	triage := func() (*ciJob, outcome) {
		s.fileReport("01-traversal")
		job := s.job(askModel, prepared(t, "09-german"))
		return job, job.run()
	}
	first, ended := triage()
	ended.expect(t, success, "cost: 0.14 USD")
	lacks(t, s.notes(), "monthly budget")
	if a, p := first.results().advisory(), first.results().dossier(); a.Cost == nil || a.Cost.Amount != 0.14 || p.Cost == nil || *p.Cost != *a.Cost {
		t.Errorf("the advisory has %+v, and the dossier %+v", a.Cost, p.Cost)
	}
	record, err := os.ReadFile(filepath.Join(s.stateDir, "jobs.log"))
	must(t, err)
	contains(t, string(record), `"cost":0.14`, `"model":"scripted"`, `"input_tokens":100`, `"output_tokens":20`, `"severity":"high"`, `"title":"Path traversal`)

	_, ended = triage()
	ended.expect(t, success, "spent 0.14 of its monthly budget")
	contains(t, s.notes(), "monthly budget")
	_, ended = triage()
	ended.expect(t, scriptFailure, "spent 0.28 of its monthly budget of 0.25 USD")
	contains(t, s.notes(), "Not triaged", "cost.monthly_budget")
	if calls := len(model.Requests()); calls != 2 {
		t.Errorf("the model was called %d times", calls)
	}
}
