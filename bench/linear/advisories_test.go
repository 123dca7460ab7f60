package linear

import (
	"crypto/ed25519"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"triagebox/internal/admin/drill/junit"
	"triagebox/internal/advisory"
	"triagebox/internal/analysis"
	"triagebox/internal/audit"
	"triagebox/internal/courier/page"
	"triagebox/internal/dossier"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/signing"
	"triagebox/internal/inert"
	"triagebox/internal/secret"
	"triagebox/internal/similar"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/proxy/jsontree"
	"triagebox/internal/worker/render"
	"triagebox/internal/worker/submission"
)

// onText is a row for a function that takes any text.
func onText[T any](name string, usual int, template string, f func(string) T) row {
	return row{name, usual, func(_ testing.TB, n int) func() error {
		input := expand(template, n)
		return func() error {
			err, _ := any(f(input)).(error)
			return err
		}
	}}
}

func equalLines(n int) fstest.MapFS {
	return fstest.MapFS{"f": {Data: []byte(repeated("same\n", n) + "last\n")}}
}

func write(tb testing.TB, name, content string) (dir string) {
	dir = tb.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		tb.Fatal(err)
	}
	return dir
}

func analysing(name string, usual int, source, report string) row {
	return row{"analysis/" + name, usual, func(tb testing.TB, n int) func() error {
		dir, words := write(tb, "a.py", expand(source, n)), expand(report, n)
		return func() error {
			_, err := analysis.Analyze(tb.Context(), dir, words)
			return err
		}
	}}
}

const markup = "«`` [a](http://b) @c <d>\n/close ``` »"

var advisoryRows = []row{
	analysing("names", 300, "«def open_page@@(n):\n    read(n)\n»", "«`open_page@@()` in a.py:@@ at GET /page/@@\n»"),
	analysing("frames", 300, "«def f():\n    f()\n»", "«  File \"a.py\", line @@, in f\n    f()\n»"),
	analysing("markup", 1000, "«\"'# /* »", "«[a](<b \"c\": `d( _e »"),
	analysing("fences", 1000, "a\n", "t\n«~~~\n    x = f(@@)\n\n<pre>\n»"),
	analysing("one-word", 5000, "«a.b(»", "«a/b.»"),
	{"patch/long-hunk", 2000, func(_ testing.TB, n int) func() error {
		source, diff := equalLines(2*n), "--- a/f\n+++ b/f\n@@ -1 +1 @@\n"+repeated(" same\n", n)+"-last\n+mended\n"
		return func() error {
			fix, faults := patch.Apply(source, diff)
			_ = fix.Diff()
			return errors.Join(faults...)
		}
	}},
	{"submission/citations", 2, func(_ testing.TB, n int) func() error {
		source := equalLines(10_000 * n)
		raw := expand(`{"verdict": "likely", "confidence": "low", "summary": "s", "locations": [«{"path": "f", "line": 1@@},»`, n-1) + `{"path": "f", "line": 1}]}`
		return func() error { return submission.NewReceiver(source, "1").Submit([]byte(raw)) }
	}},
	{"render/advisory", 200, func(_ testing.TB, n int) func() error {
		words := expand(markup, n)
		a := &advisory.Advisory{
			Verdict: advisory.Likely, Summary: words, DraftReply: words, Notices: slices.Repeat([]string{"n"}, n),
			Locations: slices.Repeat([]advisory.Location{{Path: "f", Line: 1, Quote: "q"}}, n), Fix: repeated("+```\n", n),
			Reproduction: &advisory.Reproduction{Before: &advisory.Run{Output: words}},
		}
		return func() error {
			_, err := render.Files(a)
			return err
		}
	}},
	{"render/dossier", 200, func(tb testing.TB, n int) func() error {
		dir := write(tb, "audit.jsonl", repeated(`{"seq": @@, "origin": "agent", "boundary": "network", "decision": "deny", "target": "t@@"}`+"\n", n))
		p, key := dossier.Predicate{Checks: slices.Repeat([]audit.Check{{ID: "c", Attempt: "<a>"}}, n)}, ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
		return func() error {
			_, err := junit.Marshal(p)
			return errors.Join(err, signing.Seal(dir, p, key, page.Draw))
		}
	}},
	onText("render/job-log", 5000, "«\x1b[31ma\r\x1b[\n»", func(s string) error {
		_, err := io.Copy(joblog.New(io.Discard).Output(1<<30, func() {}), strings.NewReader(s))
		return err
	}),
	onText("render/quoted", 2000, markup, inert.Quoted),
	onText("render/words", 2000, markup, inert.Words),
	onText("render/code", 20_000, "«`»a", inert.Code),
	onText("redact/open-keys", 1000, "«-----BEGIN PRIVATE KEY-----\n»", secret.NewSet(secret.Short).Redact),
	onText("redact/near-misses", 10_000, "«aaaaaaab»", secret.NewSet(secret.Short, strings.Repeat("a", 20)).Redact),
	onText("text/strip", 10_000, "«\x1b]\u202e»", text.Strip),
	onText("similar/words", 5000, "«openPage@@ 脆弱性 »", func(s string) similar.Words { return similar.WordsOf(s) }),
	onText("proxy/request", 5000, `{«"k@@": [{"a": "\u00e9"}], »"z": 1}`, func(s string) error {
		v, err := new(jsontree.Tree).Parse([]byte(s))
		if err == nil {
			v.Append(nil)
		}
		return err
	}),
}
