package queue

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/similar"
)

func today() time.Time { return time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC) }

func same(id string) []advisory.Duplicate { return []advisory.Duplicate{{ReportID: id, Proved: true}} }

func order(box *Inbox) string {
	var ids []string
	for _, r := range box.Reports {
		ids = append(ids, strings.TrimSuffix(r.ReportID+"<"+r.DuplicateOf, "<"))
	}
	return strings.Join(ids, " ")
}

func TestAGroupRanksByItsMostUrgentMember(t *testing.T) {
	box := NewInbox([]Item{
		{ID: "dismissed", Verdict: "not_applicable"},
		{ID: "copy-first-by-name", Verdict: "confirmed", Score: 9, Duplicates: same("low")},
		{ID: "low", Verdict: "confirmed", Score: 3},
		{ID: "medium", Verdict: "confirmed", Score: 6, Later: []string{"overtook"}},
		{ID: "overtook", Verdict: "confirmed", Score: 6},
		{ID: "closed", Verdict: "confirmed", Score: 10, Closed: true},
		{ID: "fixed", Verdict: "confirmed", Disposition: "already_fixed", Score: 10},
		{ID: "backport", Verdict: "confirmed", Disposition: "already_fixed", Affected: []string{"v1"}},
		{ID: "new", Verdict: Untriaged},
		{ID: "failed", Verdict: Failed},
		{ID: "unproved", Verdict: "likely", Score: 9.8, Duplicates: []advisory.Duplicate{{ReportID: "low"}}},
		{ID: "late", Verdict: "confirmed", Score: 1, Duplicates: same("closed")},
	}, "", today())
	want := "low copy-first-by-name<low medium overtook<medium late<closed backport unproved failed new fixed dismissed"
	if got := order(box); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWeeksCountClosedReportsAndLeaveNoGap(t *testing.T) {
	box := NewInbox([]Item{
		{ID: "1", Closed: true, Jobs: []Job{{today().Add(-2 * week), Failed, 1}, {today(), "likely", 2}}},
		{ID: "2", Jobs: []Job{{today(), "likely", 0.5}}},
	}, "EUR", today())
	if w := box.Weeks; len(w) != 3 || w[0].Cost != 1 || w[1].Cost != 0 || w[2].Cost != 2.5 || w[2].Verdicts["likely"] != 2 || w[2].Start.Weekday() != time.Monday {
		t.Errorf("got %+v", w)
	}
}

func write(t *testing.T, box *Inbox, format couriermsg.InboxFormat) string {
	t.Helper()
	var out strings.Builder
	if err := box.Write(&out, format); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAReportersTitleStaysText(t *testing.T) {
	const title = "=1+1 `#7` @all | <script>x</script>\n/close \x1b[2J\\"
	box := NewInbox([]Item{{ID: "007", Title: title, Verdict: Failed, Failure: title, URL: "javascript:x", Affected: []string{"1.10"}}}, "", today())

	rows, err := csv.NewReader(strings.NewReader(write(t, box, couriermsg.InboxCSV))).ReadAll()
	if err != nil || len(rows) != 2 || rows[1][0] != "'007" || !strings.HasPrefix(rows[1][1], "'=1+1") || rows[1][7] != "'1.10" {
		t.Errorf("CSV: %q, %v", rows, err)
	}
	if page := write(t, box, couriermsg.InboxHTML); strings.Contains(page, "<script") || strings.Contains(page, "javascript:") || !strings.Contains(page, "&lt;script") {
		t.Errorf("page: %s", page)
	}
	if table := write(t, box, ""); strings.Count(table, "\n") != 2 || strings.Contains(table, "\x1b") {
		t.Errorf("table: %q", table)
	}
	if outside := regexp.MustCompile("`` [^|\n]* ``|`[^`|\n]*`").ReplaceAllString(box.Markdown(), ""); strings.ContainsAny(outside, "#@<`/") || strings.Contains(outside, "007") {
		t.Errorf("outside the note's code spans: %s", outside)
	}
}

func TestACellStaysText(t *testing.T) {
	for _, s := range []string{"SEP-12", "1 March", "1e5", "TRUE", "$500", "(5)", "9 pm", "2026-01-14"} {
		if got := cell(s); got != "'"+s {
			t.Errorf("got %q", got)
		}
	}
	for _, s := range []string{"412", "SEC-12", "v1.0", "May leak 2 tokens"} {
		if got := cell(s); got != s {
			t.Errorf("got %q", got)
		}
	}
}

func stream(reports ...couriermsg.Stored) *bytes.Buffer {
	var in bytes.Buffer
	for _, s := range reports {
		_ = json.NewEncoder(&in).Encode(s)
	}
	return &in
}

func answered(verdict advisory.Verdict, at time.Time) []byte {
	data, _ := (&advisory.Advisory{ReportID: "a", Verdict: verdict, Time: at, Cost: &audit.Cost{Amount: 1, Currency: "EUR"}}).JSON()
	return data
}

func TestOneDamagedResultSpoilsOnlyItselfAndARerunCountsOnce(t *testing.T) {
	items, _, err := ReadStored(stream(
		couriermsg.Stored{ID: "job-b", Advisory: answered(advisory.Likely, today())},
		couriermsg.Stored{ID: "job-c", Advisory: answered(advisory.NotApplicable, today().Add(-time.Hour))},
		couriermsg.Stored{ID: "torn", Advisory: []byte(`{"verd`)}, couriermsg.Stored{ID: "null", Advisory: []byte("null")},
		couriermsg.Stored{ID: "no-answer", Dossier: []byte("{}")}, couriermsg.Stored{ID: "new"},
	), false)
	box := NewInbox(items, "", today())
	if got := order(box); err != nil || got != "a torn null no-answer new" || box.Reports[0].Verdict != "likely" || box.Money(box.Reports[0].Cost) != "2.00 EUR" {
		t.Errorf("got %s, %v: %+v", got, err, box.Reports)
	}
}

func TestAWeakerRerunHidesNoProof(t *testing.T) {
	proof := couriermsg.Stored{ID: "job-b", Advisory: answered(advisory.Confirmed, today())}
	rerun := couriermsg.Stored{ID: "job-c", Advisory: answered(advisory.NotApplicable, today().Add(time.Hour))}
	for _, in := range []*bytes.Buffer{stream(proof, rerun), stream(rerun, proof)} {
		if items, _, err := ReadStored(in, true); err != nil || len(items) != 1 || items[0].Verdict != "confirmed" || items[0].Cost != 2 {
			t.Errorf("got %+v, %v", items, err)
		}
	}
}

func TestTheInboxAndTheNoteAgreeOnTheNextStep(t *testing.T) {
	for want, item := range map[string]Item{
		"Pass it to the dependency's makers":        {Verdict: "likely", Disposition: "dependency"},
		"Read the report yourself":                  {Verdict: "of a later release", Disposition: "invented"},
		"Tell the reporter that it is fixed":        {Verdict: "confirmed", Disposition: "already_fixed"},
		"Backport the fix to the affected releases": {Verdict: "confirmed", Disposition: "already_fixed", Affected: []string{"v1"}},
		"Start its triage":                          {Verdict: Untriaged},
	} {
		if got := NewInbox([]Item{item}, "", today()).Reports[0].NextStep; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAProofUnderAWeakerFirstReportIsNotJustADuplicate(t *testing.T) {
	for first, want := range map[string]string{"confirmed": "Answer it as a duplicate", "needs_review": "Review the fix and release it"} {
		box := NewInbox([]Item{{ID: "1", Verdict: first}, {ID: "2", Verdict: "confirmed", Duplicates: same("1")}}, "", today())
		if got := box.Reports[1].NextStep; got != want {
			t.Errorf("under %s: got %q", first, got)
		}
	}
}

func TestNamesakesHideNoReport(t *testing.T) {
	titled := func(name, title string) couriermsg.Stored {
		data, _ := (&advisory.Advisory{ReportID: "report", ReportTitle: title, Verdict: advisory.Likely}).JSON()
		return couriermsg.Stored{ID: name, Advisory: data}
	}
	items, candidates, err := ReadStored(stream(titled("a", "One"), titled("b", "One"), titled("report", "Two"), titled("z", "Two")), true)
	if got := order(NewInbox(items, "", today())); err != nil || got != "a/report report" || items[1].Title != "Two" || len(candidates) != 2 {
		t.Errorf("got %s, %v: %+v", got, err, items)
	}
}

func TestCandidatesAreOnTheRepositoryAndCopiesCrowdOutNoProof(t *testing.T) {
	words := similar.Profile{Words: similar.WordsOf("ReadNote opens any name")}
	item := func(id, verdict, repository string) Item {
		return Item{ID: id, Answered: true, Verdict: verdict, Repository: repository, Profile: words}
	}
	all := []Item{item("elsewhere", "confirmed", "other"), {ID: "unanswered", Profile: words}}
	for i := range 7 {
		all = append(all, item(fmt.Sprint("copy", i), "likely", "ours"))
	}
	all = append(all, item("proved", "confirmed", "ours"), item("self", "confirmed", "ours"), item("after", "likely", "ours"), item("overtook", "confirmed", "ours"))
	picked, err := Closest("self", similar.Query{Profile: words, Repository: "ours", Proved: true}, all, func(id string) ([]similar.Candidate, error) {
		if id == "copy1" {
			return nil, nil
		}
		return FlawsOf(nil).Candidates(), nil
	})
	var got []string
	for _, c := range picked {
		got = append(got, c.ReportID+map[bool]string{true: "(later)"}[c.Later])
	}
	if want := "copy0 copy2 copy3 copy4 proved overtook(later)"; err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}

func TestAFurtherFindingIsFoundByItsPlaceInALongQueue(t *testing.T) {
	flawsIn := func(id, title string, paths ...string) *advisory.Advisory {
		a := &advisory.Advisory{ReportID: id, ReportTitle: title}
		var findings []advisory.Finding
		for _, path := range paths {
			findings = append(findings, advisory.Finding{
				Verdict: advisory.Confirmed, CWE: []string{"CWE-22"}, Locations: []advisory.Location{{Path: path, Line: 9}}, Reproduction: &advisory.Reproduction{},
			})
		}
		a.SetFindings(findings)
		return a
	}
	// Each is the files of a report's findings. A semicolon starts a rerun.
	for _, c := range [][2]string{{"shared", "theirs shared"}, {"ours shared", "shared"}, {"ours shared", "theirs shared"}, {"shared", "theirs;shared"}} {
		var all []*advisory.Advisory
		for i := range 20 {
			all = append(all, flawsIn(fmt.Sprint(i), fmt.Sprintf("Traversal in upload%d", i), fmt.Sprint(i)))
		}
		for i := range 6 * strings.Count(c[0], "ours") { // reports of our top finding are closer still
			all = append(all, flawsIn(fmt.Sprint("copy", i), "Traversal", "ours"))
		}
		for paths := range strings.SplitSeq(c[1], ";") {
			all = append(all, flawsIn("wanted", "Audit", strings.Fields(paths)...))
		}
		var results []couriermsg.Stored
		for _, a := range all {
			data, _ := a.JSON()
			results = append(results, couriermsg.Stored{ID: a.ReportID, Advisory: data})
		}
		items, candidates, _ := ReadStored(stream(results...), true)
		query := similar.Query{Profile: similar.ProfileOf(flawsIn("new", "Traversal", strings.Fields(c[0])...)), Proved: true}
		picked, err := Closest("new", query, items, func(id string) ([]similar.Candidate, error) { return candidates[id], nil })
		if err != nil || !slices.ContainsFunc(picked, func(c similar.Candidate) bool { return c.ReportID == "wanted" }) {
			t.Errorf("%q: it is not among the %d candidates: %v", c, len(picked), err)
		}
	}
}

func TestAnotherProofsDuplicateIsNamedAndJoinsNoGroup(t *testing.T) {
	proving := func(id, path string, duplicates []advisory.Duplicate) couriermsg.Stored {
		data, _ := (&advisory.Advisory{
			ReportID: id, Verdict: advisory.Confirmed, Locations: []advisory.Location{{Path: path}}, Reproduction: &advisory.Reproduction{}, Duplicates: duplicates,
		}).JSON()
		return couriermsg.Stored{ID: id, Time: today(), Advisory: data}
	}
	items, _, err := ReadStored(stream(proving("1", "a", nil), proving("2", "b", nil), proving("2", "a", same("1")), proving("2", "a", same("1"))), false)
	if r := NewInbox(items, "", today()).Reports[1]; err != nil || r.Findings != 2 || r.Remark() != "compare with 1" {
		t.Errorf("got %+v, %v", r, err)
	}
}
