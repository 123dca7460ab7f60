package snapshot_test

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
	"triagebox/internal/host/snapshot"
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
	info, err := (&snapshot.Repository{Origin: snapshot.Origin{Dir: dir}, Scratch: dir + "/job/scratch", Skip: []string{alias + "/out", "/no/such/path"}}).Take(t.Context(), dest)
	if err != nil {
		t.Fatal(err)
	}
	wantFiles(t, dest, want)
	wantNotice(t, info, "left out: pipe")

	copied := write(t, t.TempDir(), want)
	if _, same := take(t, snapshot.Origin{Dir: copied}, policy.Source{}); same.Commit != info.Commit || !strings.HasPrefix(info.Commit, "sha256:") {
		t.Errorf("equal trees are %s and %s", info.Commit, same.Commit)
	}
	if _, other := take(t, snapshot.Origin{Dir: write(t, copied, files{"a/b.go": "c"})}, policy.Source{}); other.Commit == info.Commit {
		t.Error("a changed file leaves the digest alone")
	}
	_, _, err = try(t, snapshot.Origin{Dir: filepath.Join(dir, "a/b.go")}, policy.Source{})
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
		if _, info := take(t, snapshot.Origin{Dir: dir}, policy.Source{}); !strings.HasPrefix(info.Commit, prefix) {
			t.Errorf("got %s, want %s", info.Commit, prefix)
		}
	}
	defer syscall.Umask(syscall.Umask(0o077))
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

	git("tag", "-a", "-m", "release", "v1")
	write(t, dir, files{"sub/a": "2"})
	git("commit", "-am", "two")
	// Its configuration is never read, so even a broken one does no harm.
	config, _ := os.ReadFile(dir + "/.git/config")
	write(t, dir, files{"sub/a": "3", ".git/config": "[broken"})
	for _, c := range []struct{ dir, ref, name, want string }{
		{dir, "v1", "sub/a", "1"}, {dir, "HEAD", "sub/a", "2"}, {dir + "/sub", head[:10], "a", "1"}, {linked, "HEAD", "sub/a", "1"},
	} {
		dest, info := take(t, snapshot.Origin{Dir: c.dir, Ref: c.ref}, policy.Source{})
		if wantFiles(t, dest, files{c.name: c.want}); info.Ref != c.ref {
			t.Errorf("%s is named %s", c.ref, info.Ref)
		}
	}
	_, _, err := try(t, snapshot.Origin{Dir: dir, Ref: "v2"}, policy.Source{})
	wantError(t, err, `no branch, tag or commit "v2"`)
	_, _, err = try(t, snapshot.Origin{Dir: t.TempDir(), Ref: "v1"}, policy.Source{})
	wantError(t, err, "not in a git repository")
	write(t, dir, files{".git/config": string(config)})

	git("switch", "--detach", head, "--force")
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
		dest, _ := take(t, snapshot.Origin{Dir: dir}, policy.Source{Exclude: []string{pattern}})
		kept := read(t, dest)
		gone := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { _, ok := kept[name]; return ok })
		if got := strings.Join(gone, " "); got != want {
			t.Errorf("%q left out %q, want %q", pattern, got, want)
		}
	}
	for _, pattern := range []string{"", "/", "!keep", `config\prod.yml`, "../x", "[a"} {
		_, _, err := try(t, snapshot.Origin{Dir: dir}, policy.Source{Exclude: []string{pattern}})
		wantError(t, err, "source.exclude")
	}
}
