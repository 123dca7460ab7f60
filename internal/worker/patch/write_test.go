package patch

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"triagebox/internal/testenv"
)

func TestGitTakesAFixWithItsOwnBytesAndSize(t *testing.T) {
	same := strings.Repeat("same\n", 100_000)
	for name, c := range map[string]struct{ old, diff, want string }{
		"Latin-1 before":  {"caf\xe9\nb\nc\n", "@@ -1,3 +1,3 @@\n caf\uFFFD\n-b\n+B\n c\n", "caf\xe9\nB\nc\n"},
		"Latin-1 after":   {"a\nb\ncaf\xe9\nd\n", "@@ -2,2 +2,2 @@\n-b\n+B\n café\n", "a\nB\ncaf\xe9\nd\n"},
		"Latin-1 changed": {"a\nf(caf\xe9)\n", "@@ -2 +2 @@\n-f(caf\uFFFD)\n+g(caf\uFFFD)\n", "a\ng(caf\xe9)\n"},
		"between two":     {"a\n\xe9\nb\n\xe9\nc\n", "@@ -3,0 +4 @@\n+x\n", "a\n\xe9\nb\nx\n\xe9\nc\n"},
		"CRLF and a BOM":  {"\uFEFFa\r\nb", "@@ -1,2 +1,3 @@\n a\n b\n+c\n", "\uFEFFa\r\nb\r\nc\r\n"},
		"equal lines": {
			same + same, "@@ -50001 +50001 @@\n-same\n+one\n@@ -150001 +150001 @@\n-same\n+two\n",
			same[:250_000] + "one\n" + same[5:] + "two\n" + same[250_005:],
		},
	} {
		t.Run(name, func(t *testing.T) {
			const file = `a "b".txt`
			src := fstest.MapFS{file: {Data: []byte(c.old)}}
			fix, wrong := Apply(src, "--- a/"+file+"\n+++ b/"+file+"\n"+c.diff)
			dir, diff := t.TempDir(), append(fix, Create("new dir/run.sh", "true"), Create("z", "z\n")).Diff()
			if err := errors.Join(append(wrong, os.CopyFS(dir, src))...); err != nil {
				t.Fatal(err)
			}
			git := exec.Command(testenv.Program(t, "git"), "apply")
			git.Dir, git.Stdin = dir, strings.NewReader(diff)
			out, err := git.CombinedOutput()
			got, _ := os.ReadFile(filepath.Join(dir, file))
			script, _ := os.Stat(filepath.Join(dir, "new dir/run.sh"))
			if err != nil || string(got) != c.want || len(diff) > 600 || script.Mode()&0o100 == 0 {
				t.Errorf("%v, %s: got %.80q from:\n%.1000s", err, out, got, diff)
			}
		})
	}
}
