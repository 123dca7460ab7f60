package file_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"triagebox/internal/courier/file"
	"triagebox/internal/testenv"
	"triagebox/internal/tracker"
)

func open(t *testing.T, names ...string) (*file.Tracker, string) {
	dir := t.TempDir()
	for _, name := range names {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("text of "+name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reports, err := file.New(testenv.Policy(t, fmt.Sprintf("[tracker]\nkind = \"file\"\ndir = %q\n", dir)))
	if err != nil {
		t.Fatal(err)
	}
	return reports, dir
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

func TestDeliver(t *testing.T) {
	reports, dir := open(t, "1.md")
	start := time.Now()
	for i, step := range []struct {
		id, markdown, failure string
		minute                time.Duration
		want                  string
	}{
		{"1", "first", "", 1, `json="first" md=first`},
		{"1", "", "no runc", 3, `failed=Not triaged: no runc json="first" md=first`},
		{"1", "second", "", 4, `json="second" md=second`},
		{"1", "late", "", 2, `json="second" md=second`},
		{"1", "", "late", 2, `json="second" md=second`},
		{"2", "", "no such report", 5, `json="second" md=second`},
	} {
		d := &tracker.Delivery{ReportID: step.id, Time: start.Add(step.minute * time.Minute), Failure: step.failure, Markdown: step.markdown, Advisory: fmt.Appendf(nil, "%q", step.markdown)}
		if err := reports.Deliver(t.Context(), d); err != nil {
			t.Fatal(err)
		}
		var got []string
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if data, _ := os.ReadFile(filepath.Join(dir, entry.Name())); entry.Name() != "1.md" {
				got = append(got, strings.TrimPrefix(entry.Name(), "1.advisory.")+"="+strings.TrimSpace(string(data)))
			}
		}
		if strings.Join(got, " ") != step.want {
			t.Errorf("step %d left %q, want %q", i, got, step.want)
		}
	}
}
