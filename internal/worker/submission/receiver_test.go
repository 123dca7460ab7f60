package submission

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"triagebox/internal/advisory"
)

const minimal = `{"verdict":"needs_review","confidence":"low","summary":"Unclear."}`

func source() fstest.MapFS {
	return fstest.MapFS{
		"app/read.sh": {Data: []byte("#!/bin/sh\nname=$1\n\n\tcat \"notes/$name\"\nexit 0\n")},
		"windows.txt": {Data: []byte("\uFEFFone\r\ntwo\r\nthree")},
		"binary":      {Data: []byte("a\x00b\n")},
		"link":        {Data: []byte("app/read.sh"), Mode: fs.ModeSymlink},
		"door":        {Data: []byte("app"), Mode: fs.ModeSymlink},
		".git/config": {Data: []byte("[core]\n")},
	}
}

// with adds fields to a valid submission.
func with(fields string) []byte {
	return []byte(`{"verdict":"confirmed","confidence":"high","summary":"It reads any file.",` + fields + `}`)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func TestMisshapenSubmissionsAreNeverAccepted(t *testing.T) {
	for name, c := range map[string]struct{ raw, want string }{
		"extra field":    {string(with(`"severity":"critical"`)), `"severity": unknown field`},
		"nested extra":   {string(with(`"locations":[{"path":"app/read.sh","line":1,"url":"x"}]`)), `"locations/0/url": unknown field`},
		"case variant":   {string(with(`"Verdict":"likely"`)), "unknown field"},
		"repeated key":   {string(with(`"verdict":"likely"`)), "repeated key"},
		"other report":   {string(with(`"report_id":"8"`)), "another report"},
		"wrong type":     {string(with(`"cwe":"CWE-22"`)), `"cwe": must be a JSON array`},
		"no object":      {`[]`, "one JSON object"},
		"null":           {`null`, "summary: is missing"},
		"trailing value": {minimal + minimal, "one JSON object"},
		"bad verdict":    {`{"verdict":"yes","confidence":"low","summary":"x"}`, "verdict: must be one of"},
		"long string":    {string(with(`"draft_reply":"` + strings.Repeat("é", 4001) + `"`)), "4001 characters"},
		"long list":      {string(with(`"preconditions":["a"` + strings.Repeat(`,"a"`, 20) + `]`)), "21 items"},
		"oversized":      {string(with(`"fix":"` + strings.Repeat("x", maxWriteSize) + `"`)), "the limit is 262144"},
		"line zero":      {string(with(`"locations":[{"path":"app/read.sh"}]`)), "line: must be 1 or more"},
	} {
		t.Run(name, func(t *testing.T) {
			receiver := NewReceiver(source(), "7")
			for range maxSentBack + 2 {
				wantError(t, receiver.Submit([]byte(c.raw)), c.want)
			}
			if receiver.Accepted() != nil {
				t.Fatal("something was accepted")
			}
			if err := receiver.Submit(with(`"report_id":"7"`)); err != nil {
				t.Fatalf("a good submission after it: %v", err)
			}
		})
	}
}

func TestCitations(t *testing.T) {
	for _, c := range []struct {
		cited, want advisory.Location
		wrong       string
	}{
		{cited: advisory.Location{Path: "/src/app/read.sh", Line: 4, Quote: `cat  "notes/`}, want: advisory.Location{Path: "app/read.sh", Line: 4, Quote: "\tcat \"notes/$name\""}},
		{cited: advisory.Location{Path: "./app/read.sh", Line: 2}, want: advisory.Location{Path: "app/read.sh", Line: 2, Quote: "name=$1"}},
		{cited: advisory.Location{Path: "windows.txt", Line: 1, Quote: "one\ntwo\n"}, want: advisory.Location{Path: "windows.txt", Line: 1, EndLine: 2, Quote: "one\ntwo"}},
		{cited: advisory.Location{Path: "windows.txt", Line: 3, EndLine: 3}, want: advisory.Location{Path: "windows.txt", Line: 3, Quote: "three"}},
		{cited: advisory.Location{Path: "app/read.sh", Line: 2, Quote: "exit 0"}, wrong: "starts at line 5"},
		{cited: advisory.Location{Path: "app/read.sh", Line: 2, Quote: "eval $name"}, wrong: "nowhere in that file"},
		{cited: advisory.Location{Path: "app/read.sh", Line: 6}, wrong: "has 5 lines"},
		{cited: advisory.Location{Path: "app/read.sh", Line: 4, EndLine: 2}, wrong: "before line 4"},
		{cited: advisory.Location{Path: "app/gone.sh", Line: 1}, wrong: "does not exist"},
		{cited: advisory.Location{Path: "app", Line: 1}, wrong: "not a regular file"},
		{cited: advisory.Location{Path: "link", Line: 1}, wrong: "not a regular file"},
		{cited: advisory.Location{Path: "door/read.sh", Line: 1}, wrong: "not a directory"},
		{cited: advisory.Location{Path: "binary", Line: 1}, wrong: "not a text file"},
		{cited: advisory.Location{Path: ".git/config", Line: 1}, wrong: "inside .git"},
		{cited: advisory.Location{Path: "app/../windows.txt", Line: 1}, wrong: "no . or .."},
		{cited: advisory.Location{Path: "/windows.txt", Line: 1}, wrong: "from the source's root"},
	} {
		got, err := (&checker{src: source()}).cite(c.cited)
		if c.wrong != "" {
			wantError(t, err, c.wrong)
		} else if err != nil || got != c.want {
			t.Errorf("%+v: got %+v, %v", c.cited, got, err)
		}
	}
}

func TestLinksOnDiskAreNotFollowed(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	err := errors.Join(os.WriteFile(filepath.Join(outside, "decoy"), []byte("decoy\n"), 0o600),
		os.Symlink(outside, filepath.Join(dir, "out")), os.Symlink(filepath.Join(outside, "decoy"), filepath.Join(dir, "file")))
	if err != nil {
		t.Fatal(err)
	}
	err = NewReceiver(os.DirFS(dir), "7").Submit(with(`"locations":[{"path":"out/decoy","line":1},{"path":"file","line":1}]`))
	wantError(t, err, "locations[0]", "locations[1]")
}

func TestAStubbornAgentEndsInReviewWithoutItsInventions(t *testing.T) {
	receiver := NewReceiver(source(), "7")
	raw := with(`"locations":[{"path":"app/read.sh","line":99},{"path":"app/read.sh","line":4}],"cwe":["22","CWE-22"],"cvss":"9.8",
		"claims":[{"claim":"c","status":"holds","for":[{"text":"t","location":{"path":"gone","line":1}}]}],
		"fix":"--- a/gone\n+++ b/gone\n@@\n-a\n+b\n","reproducer":{"command":"true","sign":"x"}`)
	for range maxSentBack {
		wantError(t, receiver.Submit(raw), "locations[0]", "cwe:", "cvss:", "claims[0].for[0].location", "fix:", "reproducer.sign")
	}
	if err := receiver.Submit(raw); err != nil {
		t.Fatal(err)
	}
	in := receiver.Accepted()
	if len(in.Checks.Removed) != 6 || in.Checks.SentBack != maxSentBack {
		t.Errorf("got %+v", in)
	}
	if s := in.Submission; len(s.Locations) != 1 || len(s.CWE) != 1 || s.CVSS != "" || s.Fix != "" || s.Reproducer != nil || s.Claims[0].For[0].Location != nil {
		t.Errorf("a false part was kept: %+v", s)
	}
}

func TestReproducerOnlyAddsFiles(t *testing.T) {
	const addsPoC = `"fix":"--- /dev/null\n+++ b/poc.sh\n@@ -0,0 +1 @@\n+exit 0\n",`
	for _, c := range []struct{ fix, paths, want string }{
		{"", "app/read.sh", "already in the source"},
		{"", "/work/app", "already in the source"},
		{"", "link", "already in the source"},
		{"", "door/poc.sh", "not a directory"},
		{"", "../poc.sh", "no . or .."},
		{"", "poc ./poc/main.sh", "clashes"},
		{addsPoC, "poc.sh", "the fix may not touch"},
	} {
		var files []string
		for path := range strings.FieldsSeq(c.paths) {
			files = append(files, fmt.Sprintf(`{"path":%q,"content":"x"}`, path))
		}
		raw := with(c.fix + `"reproducer":{"command":"true","sign":"SIGN","files":[` + strings.Join(files, ",") + `]}`)
		wantError(t, NewReceiver(source(), "7").Submit(raw), c.want)
	}
}

func TestAcceptanceIsFinal(t *testing.T) {
	receiver := NewReceiver(source(), "7")
	evidence := []byte(`{"summary":"Unquoted.","locations":[{"path":"app/read.sh","line":2}]}`)
	if err := errors.Join(receiver.AddEvidence(evidence), receiver.AddEvidence(evidence)); err != nil {
		t.Fatal(err)
	}
	wantError(t, receiver.AddEvidence([]byte(`{"summary":"x","report_id":"8"}`)), "another report")
	wantError(t, receiver.AddEvidence([]byte(`{"summary":"x","locations":[{"path":"gone","line":2}]}`)), "does not exist")

	var wg sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		wg.Go(func() { errs[i] = receiver.Submit(with(fmt.Sprintf(`"draft_reply":"%d"`, i))) })
	}
	wg.Wait()
	winner := receiver.Accepted().Submission.DraftReply
	for i, err := range errs {
		if won := fmt.Sprint(i) == winner; won != (err == nil) || !won && !errors.Is(err, advisory.ErrFinal) {
			t.Errorf("submission %d got %v, and %s won", i, err, winner)
		}
	}
	if err := receiver.Submit(with(` "report_id": "7", "draft_reply": "` + winner + `"`)); err != nil {
		t.Errorf("the same submission again: %v", err)
	}
	for _, err := range []error{receiver.AddEvidence(evidence), receiver.Submit([]byte("{")), receiver.SubmitExternal("x")} {
		if !errors.Is(err, advisory.ErrFinal) {
			t.Errorf("a write after the end got %v", err)
		}
	}
	if n := len(receiver.Accepted().Evidence); n != 1 {
		t.Errorf("%d pieces of evidence", n)
	}
}

func TestExternalResultsNeedReview(t *testing.T) {
	receiver := NewReceiver(source(), "7")
	if err := errors.Join(receiver.SubmitExternal("Real."), receiver.SubmitExternal("Real.")); err != nil {
		t.Fatal(err)
	}
	wantError(t, receiver.Submit([]byte(minimal)), "final")
	if a := receiver.Accepted(); !a.External || a.Submission.Verdict != advisory.NeedsReview || a.Submission.Summary != "Real." {
		t.Errorf("got %+v", a)
	}
}

func TestEvidenceIsBounded(t *testing.T) {
	receiver := NewReceiver(source(), "7")
	for i := range maxEvidence + 1 {
		if err := receiver.AddEvidence(fmt.Appendf(nil, `{"summary":"%d"}`, i)); (err == nil) != (i < maxEvidence) {
			t.Fatalf("piece %d: %v", i, err)
		}
	}
}

// FuzzSubmit holds that whatever is accepted passes the checks again.
func FuzzSubmit(f *testing.F) {
	f.Add([]byte(minimal))
	f.Add(with(`"locations":[{"path":"app/read.sh","line":2,"end_line":4,"quote":"name=$1"}],"cvss":"CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"`))
	f.Add(with(`"fix":"--- a/app/read.sh\n+++ b/app/read.sh\n@@ -2 +2 @@\n-name=$1\n+name=x\n","reproducer":{"command":"sh p","sign":"SIGN","files":[{"path":"p","content":"x"}]}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		receiver := NewReceiver(source(), "7")
		if receiver.Submit(raw) != nil {
			return
		}
		again, err := json.Marshal(receiver.Accepted().Submission)
		if err == nil {
			err = NewReceiver(source(), "7").Submit(again)
		}
		if err != nil {
			t.Fatalf("%s: %v", again, err)
		}
	})
}
