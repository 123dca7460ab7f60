package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/analysis"
)

func write(t *testing.T, name, content string) string {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o755)); err != nil {
		t.Fatal(err)
	}
	return name
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func commit(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		write(t, filepath.Join(dir, name), content)
	}
	git(t, dir, "init", "--quiet")
	git(t, dir, "add", ".")
	git(t, dir, "commit", "--quiet", "-m", "change")
	return git(t, dir, "rev-parse", "HEAD")
}

// world is a database with two advisories and a project with one fix. The first
// advisory describes that fix and the second doesn't.
type world struct {
	remote string
	args   []string
	first  testCase
}

func newWorld(t *testing.T) world {
	remote := t.TempDir()
	database := commit(t, filepath.Join(remote, goDatabase), map[string]string{
		"data/reports/GO-2000-0002.yaml": "modules:\n  - symbols: [Giveaway]\nsummary: |-\n  Unsigned\n  cookie\ndescription: Any cookie is accepted.\n",
		"data/reports/GO-2000-0004.yaml": "summary: Slow greeting\n",
	})
	project := filepath.Join(remote, "shop/web")
	vulnerable := commit(t, project, map[string]string{
		"cookie.go": "func acceptCookie() {}\n", "cookie_test.go": "// a\n", "hello.go": "func greeting() {}\n", ".gitattributes": "cookie.go export-ignore\n",
	})
	fix := commit(t, project, map[string]string{"cookie.go": "func acceptCookie() { mended() }\n", "cookie_test.go": "// b\n", "new.go": "// c\n"})
	row := "\tshop/web\t" + vulnerable + "\t" + fix + "\r\n"
	cases := write(t, filepath.Join(t.TempDir(), "cases.tsv"), "\ufeffadvisory\tetc\nGO-2000-0002"+row+"GO-2000-0004"+row)
	return world{remote, []string{"-cases", cases, "-database", database}, testCase{vulnerable: vulnerable, fix: fix}}
}

// run returns the output with single spaces.
func (w world) run(t *testing.T, args ...string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), slices.Concat(w.args, []string{"-cache", t.TempDir()}, args), &out)
	return strings.Join(strings.Fields(out.String()), " "), err
}

func wantIn(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("want %q in: %s", want, got)
		}
	}
}

func TestRanking(t *testing.T) {
	w := newWorld(t)
	bare := t.TempDir()
	git(t, bare, "clone", "--quiet", "--bare", filepath.Join(w.remote, "shop/web"), "web.git")
	git(t, bare, "clone", "--quiet", "--bare", filepath.Join(w.remote, goDatabase), "golang_vulndb")
	for _, source := range [][]string{{"-remote", "file://" + w.remote}, {"-clones", w.remote}, {"-clones", bare}} {
		out, err := w.run(t, source...)
		wantIn(t, out+" "+fmt.Sprint(err), "CC-BY-4.0", "unseen 1/2 (50%) 1/2 (50%) 1/2 (50%) 2/2 (100%)", "misses its targets")
	}
	if out, err := w.run(t, "-clones", bare, "-limit", "1"); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	_, err := w.run(t, "-clones", t.TempDir())
	wantIn(t, fmt.Sprint(err), "has no clone of golang/vulndb")
}

func TestAMissingNameIsSoughtAgain(t *testing.T) {
	dir := filepath.Dir(write(t, filepath.Join(t.TempDir(), "notes.md"), "See READ_ALL and read_none_else.\n"))
	missing, there, err := checkMissing(dir, []analysis.Mention{
		{Kind: analysis.KindSymbol, Text: "File.read_all", Status: analysis.Missing},
		{Kind: analysis.KindSymbol, Text: "read_none", Status: analysis.Missing},
		{Kind: analysis.KindPath, Text: "doc/notes.md:3", Status: analysis.Missing},
		{Kind: analysis.KindSymbol, Text: "See", Status: analysis.Unclear},
	})
	if err != nil || len(missing) != 3 || !slices.Equal(there, []string{"File.read_all", "doc/notes.md:3"}) {
		t.Errorf("%q, of which %q: %v", missing, there, err)
	}
}

func TestLabel(t *testing.T) {
	w := newWorld(t)
	files, err := repository(filepath.Join(w.remote, "shop/web/.git")).fixedFiles(t.Context(), w.first)
	if err != nil || !slices.Equal(files, []string{"cookie.go"}) {
		t.Errorf("got %q, %v", files, err)
	}
}

// standIn takes the binary's place, and prints each case with what its report and its version hold.
const standIn = `#!/bin/sh
[ "$1 $3 $5" = "backtest --policy --out" ] || exit 2
cd "$(dirname "$2")"
tail -n +2 cases.csv | while IFS=, read -r report outcome source; do
	echo "$(head -n 1 "$report") is $outcome with $(grep -c mended "$source/cookie.go") fixes;"
done
exit 1
`

func TestVerdicts(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	binary := write(t, filepath.Join(dir, "triagebox"), standIn)
	withModel := write(t, filepath.Join(dir, "model.toml"), "version = 1\n[inference]\napi = \"openai\"\nurl = \"http://127.0.0.1:1/v1\"\nmodels = [\"m\"]\n")
	out, err := w.run(t, "-clones", w.remote, "-triagebox", binary, "-policy", withModel)
	wantIn(t, out+" "+fmt.Sprint(err),
		"Unsigned cookie is valid with 0 fixes;", "Unsigned cookie is invalid with 1 fixes;", "Slow greeting is valid", "backtest: exit status 1")

	_, err = w.run(t, "-clones", w.remote, "-triagebox", filepath.Join(dir, "none"), "-policy", withModel)
	wantIn(t, fmt.Sprint(err), "no such file")
	_, err = w.run(t, "-policy", write(t, filepath.Join(dir, "plain.toml"), "version = 1\n"))
	wantIn(t, fmt.Sprint(err), "has no [inference]")
}

func TestCommittedCases(t *testing.T) {
	cases, err := readCases("cases.tsv")
	if err != nil || len(cases) < 300 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	seen, parts := map[string]bool{}, map[string]string{}
	for _, c := range cases {
		if seen[c.id] {
			t.Errorf("%s is repeated", c.id)
		}
		odd := c.database == goDatabase && strings.ContainsAny(c.id[len(c.id)-1:], "13579")
		if odd || reserved.MatchString(c.repository) {
			t.Errorf("%s is kept for independent checks", c.id)
		}
		if part, ok := parts[c.repository]; ok && part != c.part {
			t.Errorf("%s is in both parts", c.repository)
		}
		seen[c.id], parts[c.repository] = true, c.part
	}
}
