package trackers_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"triagebox/internal/advisory"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/trackers"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

func open(t *testing.T, names ...string) (trackers.Tracker, string) {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("text of "+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return trackers.Open(testenv.Policy(t, fmt.Sprintf("[tracker]\nkind = \"file\"\ndir = %q\n", dir)), trackers.Job{}), dir
}

func TestFetch(t *testing.T) {
	reports, dir := open(t, "1.md", "1.2.eml", "1.advisory.md", "twice.md", "twice.txt")
	if err := os.Symlink("1.md", filepath.Join(dir, "link.md")); err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]string{
		"1": "text of 1.md", "1.2": "text of 1.2.eml",
		"twice": "keep one", "1.advisory": "no such report", "link": "no such report", "../1": "no such report", "1.md": "no extension",
	} {
		fetched, err := reports.Fetch(t.Context(), tracker.Request{ID: id})
		got := fmt.Sprint(err)
		if err == nil {
			got = string(fetched.Raw.Data)
		}
		if !strings.Contains(got, want) || errors.Is(err, tracker.ErrNoReport) != strings.HasPrefix(want, "no ") {
			t.Errorf("%q gave %q, want %q", id, got, want)
		}
	}
}

// proving is an advisory.json that confirms a flaw in each file that the Markdown names, as in "a.go:3".
func proving(markdown string) []byte {
	var findings []advisory.Finding
	for word := range strings.FieldsSeq(markdown) {
		if path, line, isPlace := strings.Cut(word, ".go:"); isPlace {
			n, _ := strconv.Atoi(line)
			findings = append(findings, advisory.Finding{
				Verdict: advisory.Confirmed, Locations: []advisory.Location{{Path: path, Line: n}}, Reproduction: &advisory.Reproduction{},
			})
		}
	}
	a := advisory.Advisory{ReportTitle: markdown}
	a.SetFindings(append(findings, advisory.Finding{Verdict: advisory.Likely}))
	data, _ := a.JSON()
	return data
}

func TestDeliver(t *testing.T) {
	reports, dir := open(t, "1.md")
	start := time.Now()
	for i, step := range []struct {
		id, markdown, failure string
		minute                time.Duration
		want                  string
	}{
		{"1", "first", "", 1, "md=first"},
		{"1", "", "no runc", 3, "failed=Not triaged: no runc md=first"},
		{"1", "second", "", 4, "md=second"},
		{"1", "late", "", 2, "md=second"},
		{"1", "", "late", 2, "md=second"},
		{"2", "", "no such report", 5, "md=second"},
		{"1", "overtaken a.go:3", "", 3, "later=second md=overtaken a.go:3"},
		{"1", "", "no runc", 6, "failed=Not triaged: no runc later=second md=overtaken a.go:3"},
		{"1", `"verdict":"confirmed"`, "", 7, `later="verdict":"confirmed" md=overtaken a.go:3`},
		{"1", "a.go:3 a.go:9", "", 8, "md=a.go:3 a.go:9"},
		{"1", "a.go:3", "", 9, "later=a.go:3 md=a.go:3 a.go:9"},
		{"1", "a.go:4 a.go:8", "", 10, "md=a.go:4 a.go:8"},
		{"1", "b.go:1 c.go:1", "", 11, "md=a.go:4 a.go:8 proof-job12=b.go:1 c.go:1"},
		{"1", "weak", "", 12, "later=weak md=a.go:4 a.go:8 proof-job12=b.go:1 c.go:1"},
		{"1", "overtaken d.go:1", "", 1, "later=weak md=a.go:4 a.go:8 proof-job12=b.go:1 c.go:1 proof-job14=overtaken d.go:1"},
	} {
		d := &tracker.Delivery{
			Job: fmt.Sprint("job", i), ReportID: step.id, Time: start.Add(step.minute * time.Minute), Failure: step.failure,
			Markdown: step.markdown, Advisory: proving(step.markdown),
		}
		if err := reports.Deliver(t.Context(), d); err != nil {
			t.Fatal(err)
		}
		var got []string
		files := map[string]string{}
		names, _ := filepath.Glob(dir + "/*.advisory.*")
		for _, name := range names {
			data, _ := os.ReadFile(name)
			kind := strings.TrimPrefix(filepath.Base(name), "1.advisory.")
			if files[kind] = string(data); !strings.HasPrefix(kind, "json") {
				got = append(got, kind+"="+strings.TrimSpace(string(data)))
			}
		}
		if strings.Join(got, " ") != step.want || files["json"] != string(proving(files["md"])) {
			t.Errorf("step %d left %q, want %q; the JSON is %s", i, got, step.want, files["json"])
		}
	}
	if fetched, err := reports.Fetch(t.Context(), tracker.Request{ID: "1"}); err != nil || string(fetched.Raw.Data) != "text of 1.md" {
		t.Errorf("beside its advisories, the report is %+v: %v", fetched, err)
	}
}
