package patch

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"triagebox/internal/guest/guestmsg"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	godiff "github.com/rogpeppe/go-internal/diff"
	"pgregory.net/rapid"
)

const header = "--- a/f\n+++ b/f\n"

func fixOf(old, diff string) ([]guestmsg.File, string, error) {
	fix, wrong := Apply(fstest.MapFS{
		"f": {Data: []byte(old)}, "link": {Data: []byte("f"), Mode: fs.ModeSymlink}, "door": {Data: []byte("."), Mode: fs.ModeSymlink},
	}, diff)
	return fix.Files(), fix.Diff(), errors.Join(wrong...)
}

func TestDiffsAsModelsWriteThem(t *testing.T) {
	for name, c := range map[string]struct{ old, diff, want string }{
		"wrong counts":        {"a\nb\nc\n", header + "@@ -1,9 +1,1 @@\n a\n-b\n+B\n+B2\n c\n", "a\nB\nB2\nc\n"},
		"wrong line":          {"a\nb\nc\n", header + "@@ -40,1 +40,1 @@\n-c\n+C\n", "a\nb\nC\n"},
		"no numbers":          {"a\nb\nc\n", header + "@@\n-a\n+A\n\n@@ func x\n-c\n+C", "A\nb\nC\n"},
		"line picks a match":  {"x\nx\nx\n", header + "@@ -2 +2 @@\n-x\n+y\n", "x\ny\nx\n"},
		"bare empty context":  {"a\n\nb\n", header + "@@ -1,3 +1,3 @@\n a\n\n-b\n+B\n", "a\n\nB\n"},
		"git headers, fenced": {"a\n", "```diff\ndiff --git a/f b/f\nindex 1..2 100644\n" + header + "@@ -1 +1 @@\n-a\n+b\n```\n", "b\n"},
		"diff -u of the dirs": {"a\n", "--- /src/f\t2026-01-01\n+++ /work/f\t2026-01-02\n@@ -1 +1 @@\n-a\n+b\n", "b\n"},
		"CRLF file":           {"a\r\nb\r\n", header + "@@ -1,2 +1,2 @@\n a\n-b\n+B\n", "a\r\nB\r\n"},
		"CRLF diff":           {"a\nb\n", "--- a/f\r\n+++ b/f\r\n@@ -2 +2 @@\r\n-b\r\n+B\r\n", "a\nB\n"},
		"append to last line": {"a", header + "@@ -1 +1,2 @@\n a\n+b\n", "a\nb\n"},
		"no final newline":    {"a\n", header + "@@ -1 +1 @@\n-a\n+b\n\\ No newline at end of file\n", "b"},
		"SQL comment":         {"-- old\nx\n", header + "@@ -1,2 +1,2 @@\n--- old\n+++ new\n x\n", "++ new\nx\n"},
		"pure insertion":      {"a\nb\n", header + "@@ -1,0 +2 @@\n+x\n", "a\nx\nb\n"},
		"new file":            {"", "new file mode 100644\n--- /dev/null\n+++ b/new/g\n@@ -0,0 +1 @@\n+x\n", "x\n"},
		"deleted file":        {"a\n", "--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			files, exact, err := fixOf(c.old, c.diff)
			if err != nil || len(files) != 1 || string(files[0].Data) != c.want || files[0].Delete != (c.want == "") {
				t.Fatalf("got %+v, %v", files, err)
			}
			if got := applyStrictly(t, c.old, exact); got != c.want {
				t.Errorf("the exact diff gives %q:\n%s", got, exact)
			}
		})
	}
}

// applyStrictly uses another implementation, which is as exacting as git apply.
func applyStrictly(t rapid.TB, old, diff string) string {
	files, _, err := gitdiff.Parse(strings.NewReader(diff))
	if err != nil || len(files) != 1 {
		t.Fatalf("%v in:\n%s", err, diff)
	}
	var out bytes.Buffer
	if err := gitdiff.Apply(&out, strings.NewReader(old), files[0]); err != nil {
		t.Fatalf("%v in:\n%s", err, diff)
	}
	return out.String()
}

func TestRefusedDiffs(t *testing.T) {
	const change = "@@ -1 +1 @@\n-x\n+y\n"
	for diff, want := range map[string]string{
		"Check the name.":                                        "must be a unified diff",
		header + "@@ -9 +9 @@\n-x\n+y\n":                         "both line 1 and line 3",
		header + "@@\n+y\n":                                      "fits at both",
		header + "@@ -1 +1 @@\n-z\n+y\n":                         `no line "z"`,
		header + "@@ -1 +1 @@\n x\n-x\n+y\n":                     "not together",
		header + "@@ -1 +1 @@\n x\n":                             "changes nothing",
		header + "@@ -1 +1 @@\n-x\nnonsense\n":                   "in no hunk",
		header + "@@ -1 +1 @@\n-x\n+\x00\n":                      "NUL",
		header + change + header + change:                        "two headers",
		"old mode 100644\nnew mode 100755\n" + header + change:   "no text edit",
		"new file mode 120000\n--- /dev/null\n+++ b/l\n@@\n+f\n": "no text edit",
		"GIT binary patch\nliteral 1\n":                          "no text edit",
		"--- a/f\n+++ b/g\n" + change:                            "renaming",
		"--- a/link\n+++ b/link\n" + change:                      "not a regular file",
		"--- /dev/null\n+++ b/door/new\n@@\n+x\n":                "not a directory",
		"--- /dev/null\n+++ b/f\n@@\n+x\n":                       "already in the source",
		"--- /dev/null\n+++ b/../f\n@@\n+x\n":                    "no . or ..",
		"--- /dev/null\n+++ b/.git/hooks/x\n@@\n+x\n":            "inside .git",
		"--- /dev/null\n+++ /dev/null\n@@\n+x\n":                 "names no file",
		"--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n":            "remove all its lines",
	} {
		files, exact, err := fixOf("x\nmiddle\nx\n", diff)
		if err == nil || !strings.Contains(err.Error(), want) || files != nil || exact != "" {
			t.Errorf("%q left %v and %v, want %q", diff, files, err, want)
		}
	}
}

func TestHunkCountsNeverMatter(t *testing.T) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "\tc\n", "-- d\n", "@@\n", "}\n"}), 1, 30),
		func(lines []string) string { return strings.Join(lines, "") })
	counts := regexp.MustCompile(`(?m)^@@ -(\d+),\d+ \+\d+,\d+ @@$`)
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		old, want := text.Draw(t, "old"), text.Draw(t, "new")+"end\n"
		diff := counts.ReplaceAllString(string(godiff.Diff("a/f", []byte(old), "b/f", []byte(want))), "@@ -$1,77 +1,1 @@")
		files, exact, err := fixOf(old, diff)
		if err != nil || string(files[0].Data) != want || applyStrictly(t, old, exact) != want {
			t.Fatalf("got %q, %v from:\n%s", exact, err, diff)
		}
	})
}
