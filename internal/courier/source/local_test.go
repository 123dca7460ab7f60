package source_test

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/courier/source"
	"triagebox/internal/policy"
)

func write(t testing.TB, dir string, content files) string {
	t.Helper()
	for name, data := range content {
		name = filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(name), 0o755)
		if target, ok := strings.CutPrefix(data, testgitlab.Symlink("")); ok {
			err = errors.Join(err, os.Symlink(target, name))
		} else {
			err = errors.Join(err, os.WriteFile(name, []byte(data), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestLocalDirectory(t *testing.T) {
	want := files{"a/b.go": "b", "link": testgitlab.Symlink("/etc"), "gone": testgitlab.Symlink("nowhere")}
	dir := write(t, write(t, t.TempDir(), want), files{"a/.git/config": "x", "out/advisory.md": "x", "job/src/.keep": ""})
	alias, dest := filepath.Join(t.TempDir(), "alias"), filepath.Join(dir, "job/src")
	if err := errors.Join(syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600), os.Symlink(dir, alias), os.Remove(dest+"/.keep")); err != nil {
		t.Fatal(err)
	}
	info, err := source.Snapshot(t.Context(), source.Origin{Dir: dir}, dest, source.Options{Owner: os.Geteuid(), Skip: []string{alias + "/out", "/no/such/path"}})
	if err != nil {
		t.Fatal(err)
	}
	wantFiles(t, dest, want)
	wantNotice(t, info, "left out: pipe")

	copied := write(t, t.TempDir(), want)
	if _, same := take(t, source.Origin{Dir: copied}, policy.Source{}); same.Commit != info.Commit || !strings.HasPrefix(info.Commit, "sha256:") {
		t.Errorf("equal trees are %s and %s", info.Commit, same.Commit)
	}
	if _, other := take(t, source.Origin{Dir: write(t, copied, files{"a/b.go": "c"})}, policy.Source{}); other.Commit == info.Commit {
		t.Error("a changed file leaves the digest alone")
	}
	_, _, err = try(t, source.Origin{Dir: filepath.Join(dir, "a/b.go")}, policy.Source{})
	wantError(t, err, "must be a directory")
}

func TestLocalHead(t *testing.T) {
	dir, linked := write(t, t.TempDir(), files{"sub/a": "1"}), filepath.Join(t.TempDir(), "linked")
	git := func(args ...string) string {
		cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Env = []string{"GIT_CONFIG_GLOBAL=/dev/null", "PATH=" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v: %s", args, err, out)
		}
		return strings.TrimSpace(string(out))
	}
	check := func(dir, prefix string) {
		t.Helper()
		if _, info := take(t, source.Origin{Dir: dir}, policy.Source{}); !strings.HasPrefix(info.Commit, prefix) {
			t.Errorf("got %s, want %s", info.Commit, prefix)
		}
	}
	git("init")
	check(dir, "sha256:")
	git("add", ".")
	git("commit", "-m", "one")
	head := git("rev-parse", "HEAD")
	check(dir, head)
	check(dir+"/sub", head)
	git("worktree", "add", linked)
	git("pack-refs", "--all")
	check(linked, head)
	git("switch", "--detach")
	t.Setenv("PATH", "") // no program runs
	check(dir, head)
}

func TestExclude(t *testing.T) {
	all := files{".env": "", "app/.env": "", "app/key.pem": "", "app/secrets/a/b": "", "config/prod.yml": "", "lib/config/prod.yml": "", "secrets": ""}
	dir := write(t, t.TempDir(), all)
	for pattern, want := range map[string]string{
		".env":             ".env app/.env",
		"/.env":            ".env",
		"./.env":           ".env",
		"*.{pem,key}":      "app/key.pem",
		"secrets":          "app/secrets/a/b secrets",
		"secrets/":         "app/secrets/a/b",
		"config/*.yml":     "config/prod.yml",
		"**/config/*.yml":  "config/prod.yml lib/config/prod.yml",
		"app/secrets/**":   "app/secrets/a/b",
		"lib/config/":      "lib/config/prod.yml",
		"matches-no-files": "",
	} {
		dest, _ := take(t, source.Origin{Dir: dir}, policy.Source{Exclude: []string{pattern}})
		kept := read(t, dest)
		gone := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { _, ok := kept[name]; return ok })
		if got := strings.Join(gone, " "); got != want {
			t.Errorf("%q left out %q, want %q", pattern, got, want)
		}
	}
	for _, pattern := range []string{"", "/", "!keep", `config\prod.yml`, "../x", "[a"} {
		_, _, err := try(t, source.Origin{Dir: dir}, policy.Source{Exclude: []string{pattern}})
		wantError(t, err, "source.exclude")
	}
}
