package linear

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/admin/backtest"
	"triagebox/internal/advisory"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/courier/queue"
	"triagebox/internal/host/trackers"
	"triagebox/internal/similar"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

// results is a stream of n advisories, each a proved duplicate of the one before.
func results(n int) []byte {
	var stream bytes.Buffer
	for i := range n {
		title := fmt.Sprintf("=`openPage%d` | <b>reads</b>; any file in 1.2.%[1]d", i)
		data, _ := (&advisory.Advisory{
			ReportID: fmt.Sprint(i), ReportTitle: title, Verdict: advisory.Confirmed, Time: time.Unix(int64(i)*3600, 0),
			Duplicates: []advisory.Duplicate{{ReportID: fmt.Sprint(i - 1), Proved: true}},
			Comparison: &advisory.Comparison{Words: string(similar.WordsOf(title))},
		}).JSON()
		_ = json.NewEncoder(&stream).Encode(couriermsg.Stored{Advisory: data})
	}
	return stream.Bytes()
}

func onQueue(name string, f func([]queue.Item) error) row {
	return row{"queue/" + name, 500, func(tb testing.TB, n int) func() error {
		items, _, err := queue.ReadStored(bytes.NewReader(results(n)), true)
		if err != nil || len(items) != n || !items[0].Answered {
			tb.Fatalf("read %d of %d results: %v", len(items), n, err)
		}
		return func() error { return f(items) }
	}}
}

func inboxAs(name string, format couriermsg.InboxFormat) row {
	return onQueue(name, func(items []queue.Item) error { return queue.NewInbox(items, "", time.Now()).Write(io.Discard, format) })
}

// onIssue is a row for a tracker with one issue. The server's time counts too.
func onIssue(name string, usual int, prepare func(tb testing.TB, gl *testgitlab.Server, issue *testgitlab.Issue, t *gitlab.Tracker, n int) func() error) row {
	return row{"note/" + name, usual, func(tb testing.TB, n int) func() error {
		gl := testgitlab.New(tb)
		project := gl.Project("security/reports")
		upstream, loadErr := trackers.Load(testenv.Policy(tb, gl.PolicyTOML("security/triage")+project.TrackerTOML()), tracker.Access{})
		t, err := gitlab.New(upstream)
		if err := errors.Join(loadErr, err); err != nil {
			tb.Fatal(err)
		}
		return prepare(tb, gl, project.Issue("t", "d"), t, n)
	}}
}

func readingCases(s string) error {
	_, err := backtest.ReadCases([]byte(s), backtest.DayFirst)
	return err
}

var queueRows = []row{
	{"queue/results", 500, func(_ testing.TB, n int) func() error {
		stream := results(n)
		return func() error {
			_, _, err := queue.ReadStored(bytes.NewReader(stream), true)
			return err
		}
	}},
	inboxAs("table", ""), inboxAs("json", couriermsg.InboxJSON), inboxAs("csv", couriermsg.InboxCSV), inboxAs("html", couriermsg.InboxHTML),
	onQueue("markdown", func(items []queue.Item) error {
		_, err := io.WriteString(io.Discard, queue.NewInbox(items, "", time.Now()).Markdown())
		return err
	}),
	onQueue("closest", func(items []queue.Item) error {
		_, err := queue.Closest("new", similar.Query{Profile: items[0].Profile, Proved: true}, items, func(string) ([]similar.Candidate, error) {
			return queue.FlawsOf(nil).Candidates(), nil
		})
		return err
	}),
	// Each delivery after the first parses the note, and renders it again.
	onIssue("advisory", 1000, func(tb testing.TB, _ *testgitlab.Server, issue *testgitlab.Issue, t *gitlab.Tracker, n int) func() error {
		d := &tracker.Delivery{Job: "1", ReportID: issue.ID, Time: time.Now(), Verdict: "likely", Markdown: repeated("<!-- triagebox:part @@ -->\n\n<!-- triagebox:end -->\n", n)}
		return func() error { return t.Deliver(tb.Context(), d) }
	}),
	onIssue("command", 5000, func(tb testing.TB, gl *testgitlab.Server, issue *testgitlab.Issue, t *gitlab.Tracker, n int) func() error {
		issue.AddNote(testgitlab.Note{Author: gl.User("reviewer", testgitlab.Reporter), Internal: true, Body: "triagebox: again" + strings.Repeat(" `on`, please", n)})
		return func() error {
			_, err := t.Fetch(tb.Context(), tracker.Request{ID: issue.ID, Job: "1"})
			return err
		}
	}),
	onText("cases/rows", 200, "report;outcome;arrived\n«\"r@@.md\";valid;02.01.2026 3:04 PM\n»", readingCases),
	onText("cases/late-header", 1000, "«a \"title\", @@\n»report\toutcome\nr.md\tvalid\n", readingCases),
	onText("cases/columns", 2000, "«c@@,»report,outcome\n«,»r.md,valid\n", readingCases),
}
