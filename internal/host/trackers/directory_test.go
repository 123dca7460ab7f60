package trackers_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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
		{"1", "overtaken proof", "", 3, `json=confirmed later=second md=overtaken proof`},
		{"1", "", "no runc", 6, `failed=Not triaged: no runc json=confirmed later=second md=overtaken proof`},
		{"1", `"verdict":"confirmed"`, "", 7, `json=confirmed later="verdict":"confirmed" md=overtaken proof`},
		{"1", "proof and proof", "", 8, `json=confirmedconfirmed md=proof and proof`},
		{"1", "one proof", "", 9, `json=confirmedconfirmed later=one proof md=proof and proof`},
		{"1", "proof, proof", "", 10, `json=confirmedconfirmed md=proof, proof`},
	} {
		d := &tracker.Delivery{ReportID: step.id, Time: start.Add(step.minute * time.Minute), Failure: step.failure, Markdown: step.markdown, Advisory: fmt.Appendf(nil, "%q", step.markdown)}
		const finding = `{"verdict": "confirmed"}`
		if n := strings.Count(step.markdown, "proof"); n > 0 {
			d.Advisory = []byte(strings.Repeat(finding, n))
		}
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
		if strings.ReplaceAll(strings.Join(got, " "), finding, "confirmed") != step.want {
			t.Errorf("step %d left %q, want %q", i, got, step.want)
		}
	}
}

func TestAReportSwappedForALinkIsNeverFollowed(t *testing.T) {
	reports, dir := open(t, "1.md")
	secret := filepath.Join(t.TempDir(), "secret")
	if err := errors.Join(os.WriteFile(secret, []byte("secret"), 0o600), os.Symlink(secret, dir+"/other")); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil {
			_ = unix.Renameat2(unix.AT_FDCWD, dir+"/1.md", unix.AT_FDCWD, dir+"/other", unix.RENAME_EXCHANGE)
		}
	})
	// It goes on until the swap has come between the listing and the opening a few times.
	for read, caught := 0, 0; read == 0 || caught < 3; {
		switch fetched, err := reports.Fetch(ctx, tracker.Request{ID: "1"}); {
		case err == nil && string(fetched.Raw.Data) == "secret":
			t.Fatal("the link was followed")
		case err == nil:
			read++
		case strings.Contains(err.Error(), "is a link"):
			caught++
		}
	}
}
