package snapshot_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/courier/couriermsg"
	_ "triagebox/internal/courier/couriertest"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

func TestTheCommitArrivesByteForByte(t *testing.T) {
	gl := testgitlab.New(t)
	want := files{
		".gitattributes": "* text eol=crlf ident filter=lfs export-subst\nhidden export-ignore\n*.txt working-tree-encoding=UTF-16\n",
		"a/b/c.txt":      "one\n$Id$ $Format:%H$\n",
		"hidden":         "kept\n",
		"empty":          "",
		"large":          strings.Repeat("0123456789", 20_000),
		"run.sh":         "#!/bin/sh\n",
		"link":           testgitlab.Symlink("../../outside"),
		"odd\n\t\"é -x":  "name",
		"video.mp4":      "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
	}
	for _, p := range []*testgitlab.Project{gl.Project("team/sha1"), gl.ProjectSHA256("team/sub/sha256")} {
		o := origin(gl, p)
		commit := p.Commit(want)
		p.Git("tag", "v1", commit)
		p.Commit(files{"later": "x"})
		for _, o.Commit = range []string{commit, ""} {
			o.Ref = "v1"
			dest, info := take(t, o, policy.Source{})
			wantFiles(t, dest, want)
			wantNotice(t, info, "only pointers, without their content: video.mp4")
			if info.Commit != commit || info.WebURL != p.WebURL || info.Files != len(want) {
				t.Errorf("got %+v", info)
			}
		}
	}
}

func TestFilesAreReadableAndBelongToTheOwner(t *testing.T) {
	testenv.Root(t)
	defer syscall.Umask(syscall.Umask(0o077))
	gl := testgitlab.New(t)
	p, dest := gl.Project("team/app"), t.TempDir()
	p.Commit(files{"dir/file": "x", "run": "#!", "link": testgitlab.Symlink("run")})
	r := snapshot.Repository{Origin: origin(gl, p), Rules: policy.Source{History: true}, Owner: 54321, Scratch: t.TempDir()}
	r.Prepare()
	if _, err := r.Take(t.Context(), dest); err != nil {
		t.Fatal(err)
	}
	for name, mode := range map[string]fs.FileMode{"dir": 0o755, "dir/file": 0o644, "run": 0o755, "link": 0o777, ".git/objects": 0o755, ".git/HEAD": 0o644} {
		var st syscall.Stat_t
		if err := syscall.Lstat(filepath.Join(dest, name), &st); err != nil || fs.FileMode(st.Mode).Perm() != mode || st.Uid != 54321 || st.Gid != 54321 {
			t.Errorf("%s has mode %o and owner %d:%d (%v)", name, st.Mode, st.Uid, st.Gid, err)
		}
	}
}

func TestRefs(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	first, second := p.Commit(files{"v": "1"}), p.Commit(files{"v": "2"})
	p.Git("tag", "-a", "-m", "release", "v1.0", first)
	p.Git("branch", "fix/main", first)
	p.Git("branch", "both", first)
	p.Git("tag", "both", second)
	o := origin(gl, p)
	for ref, want := range map[string]string{"": second, "main": second, "v1.0": first, "fix/main": first, "refs/heads/both": first, strings.ToUpper(first): first} {
		o.Ref = ref
		if _, info := take(t, o, policy.Source{}); info.Commit != want {
			t.Errorf("%q gave %s, want %s", ref, info.Commit, want)
		}
	}
	for ref, want := range map[string]string{
		"both": "both a branch and a tag", "v9": `no branch, tag or commit "v9"`, first[:8]: "in full", strings.Repeat("a", 40): "no branch, tag or commit",
		"--upload-pack=x": "not a valid ref", "main:other": "not a valid ref", "+main": "not a valid ref", "v*": "not a valid ref", "a\nb": "not a valid ref",
	} {
		o.Ref = ref
		_, _, err := try(t, o, policy.Source{})
		if wantError(t, err, want); !errors.Is(err, couriermsg.ErrNoRef) {
			t.Errorf("%q gave %v, which is not ErrNoRef", ref, err)
		}
	}
}

func TestFailuresSayWhatToDo(t *testing.T) {
	gl, elsewhere := testgitlab.New(t), testgitlab.New(t)
	p, private := gl.Project("team/app"), gl.Project("team/private")
	good := origin(gl, p)
	good.Commit = p.Commit(files{"a": "x"})
	private.Commit(files{"a": "x"})
	check := func(want string, unreachable bool, change func(*snapshot.Origin)) {
		t.Helper()
		o := good
		change(&o)
		_, _, err := try(t, o, policy.Source{})
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "cannot reach GitLab") != unreachable || strings.Contains(fmt.Sprint(err), o.Token) {
			t.Errorf("wrong kind of error, or one with the token: %v", err)
		}
	}
	check("denied access", false, func(o *snapshot.Origin) { o.Token = "wrong-token" })
	check("job token allowlist", false, func(o *snapshot.Origin) { o.Project = private.Path })
	check("GROUP/NAME", false, func(o *snapshot.Origin) { o.Project = "team/../x" })
	check("gitlab.ca_file", true, func(o *snapshot.Origin) { o.Connection.CAFile = elsewhere.CAFile })

	gl.Fail(1, "", "info/refs", testgitlab.Redirect(elsewhere.URL+"/team/app.git/info/refs?service=git-upload-pack"))
	check("redirects are not followed", false, func(*snapshot.Origin) {})
	if got := elsewhere.Requests(); len(got) > 0 {
		t.Errorf("the redirect was followed: %v", got)
	}
	gl.Fail(1, "", "info/refs", testgitlab.Answer(200, "<html>\n<title>Sign in</title>\n"))
	check("is a web page", false, func(*snapshot.Origin) {})
	gl.Fail(1, "GET", "info/refs", testgitlab.Status(503))
	gl.Fail(1, "POST", "git-upload-pack", testgitlab.Drop)
	take(t, good, policy.Source{})

	deploy := private.DeployToken()
	take(t, snapshot.Origin{BaseURL: gl.URL, Project: private.Path, Username: deploy.Username, Token: deploy.Token, Connection: good.Connection}, policy.Source{})
	gl.Close()
	check("check that it is up", true, func(*snapshot.Origin) {})
}

func TestTheHostsGitSettingsAreIgnored(t *testing.T) {
	gl := testgitlab.New(t)
	p, home := gl.Project("team/app"), t.TempDir()
	p.Commit(files{"a": "x"})
	write(t, home, files{".gitconfig": "[http]\nextraHeader = X-Leak: 1\n"})
	trace := filepath.Join(home, "trace")
	for name, value := range map[string]string{"HOME": home, "GIT_TRACE_CURL": trace, "https_proxy": "http://127.0.0.1:1", "GIT_CONFIG_PARAMETERS": "'http.extraheader=X-Leak: 1'"} {
		t.Setenv(name, value)
	}
	take(t, origin(gl, p), policy.Source{})
	for _, r := range gl.Requests() {
		if r.Header.Get("X-Leak") != "" {
			t.Errorf("%s carried the host's header", r.Path)
		}
	}
	if _, err := os.Stat(trace); err == nil {
		t.Error("git wrote a trace")
	}
}

func TestGitIsNotRootHidesTheTokenAndEndsOnCancel(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/held")
	o := origin(gl, p)
	o.Commit = p.Commit(files{"a": "x"})
	arrived, _ := gl.Hold("POST", "git-upload-pack")
	ctx, cancel := context.WithCancel(t.Context())
	done, dest, scratch := make(chan error), t.TempDir(), t.TempDir()
	go func() {
		_, err := (&snapshot.Repository{Origin: o, Scratch: scratch}).Take(ctx, dest)
		done <- err
	}()
	<-arrived
	commands := func() (ours string) {
		names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, name := range names {
			if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(p.WebURL)) {
				ours += string(data)
				if status, _ := os.ReadFile(filepath.Dir(name) + "/status"); bytes.Contains(status, []byte("\nUid:\t0\t")) {
					t.Errorf("%q runs as root", data)
				}
			}
		}
		return ours
	}
	if ours := commands(); ours == "" {
		t.Error("git is not running")
	} else {
		wantNoToken(t, o, ours+fmt.Sprint(read(t, scratch)))
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	if ours := commands(); ours != "" {
		t.Errorf("still running: %q", ours)
	}
}

func wantNoToken(t *testing.T, o snapshot.Origin, text string) {
	t.Helper()
	if strings.Contains(text, o.Token) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte("gitlab-ci-token:"+o.Token))) {
		t.Error("the token is exposed")
	}
}

func TestSubmodules(t *testing.T) {
	gl := testgitlab.New(t)
	app, lib, deep := gl.Project("team/app"), gl.Project("team/lib"), gl.Project("other/deep")
	module := func(path, url string) string {
		return fmt.Sprintf("[submodule %q]\npath = %s\nurl = %s\nupdate = !false\n", path, path, url)
	}
	libModules := module("deep", deep.WebURL+".git")
	pinned := lib.Commit(files{"lib.go": "lib", "key.pem": "secret", ".gitmodules": libModules, "deep": testgitlab.Gitlink(deep.Commit(files{"deep.go": "deep"}))})
	lib.Commit(files{"lib.go": "newer"})
	appModules := module("vendor/lib", "../lib.git") + module("foreign", "https://elsewhere.invalid/team/lib.git")
	app.Commit(files{".gitmodules": appModules, "vendor/lib": testgitlab.Gitlink(pinned), "foreign": testgitlab.Gitlink(pinned)})

	dest, info := take(t, origin(gl, app, lib, deep), policy.Source{Submodules: true, Exclude: []string{"*.pem"}})
	wantFiles(t, dest, files{".gitmodules": appModules, "vendor/lib/.gitmodules": libModules, "vendor/lib/lib.go": "lib", "vendor/lib/deep/deep.go": "deep"})
	wantNotice(t, info, "not on this GitLab are empty: foreign")

	_, _, err := try(t, origin(gl, app), policy.Source{Submodules: true})
	wantError(t, err, "denied access to team/lib")
	dest, _ = take(t, origin(gl, app), policy.Source{Submodules: true, Exclude: []string{"vendor"}})
	wantFiles(t, dest, files{".gitmodules": appModules})
	_, info = take(t, origin(gl, app), policy.Source{})
	wantNotice(t, info, "source.submodules is off: foreign, vendor/lib")

	app.Commit(files{"vendor/lib": testgitlab.Gitlink(strings.Repeat("a", 40))})
	_, _, err = try(t, origin(gl, app, lib), policy.Source{Submodules: true})
	wantError(t, err, "which team/lib doesn't have")

	app.Commit(files{".gitmodules": testgitlab.Deleted})
	_, info = take(t, origin(gl, app), policy.Source{Submodules: true})
	wantNotice(t, info, "empty: foreign, vendor/lib")
}

func TestHistory(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	o := origin(gl, p)
	p.Git("tag", "-a", "-m", "release", "v1", p.Commit(files{"a": "1"}))
	o.Commit = p.Commit(files{"a": "2"})
	p.Git("tag", "v3", p.Commit(files{"a": "3"}))
	dest, _ := take(t, o, policy.Source{History: true})
	for command, want := range map[string]string{"rev-parse HEAD": o.Commit, "rev-list --all --count": "2", "tag": "v1", "status --short": "", "remote": ""} {
		out, err := exec.Command("git", append([]string{"-C", dest}, strings.Fields(command)...)...).CombinedOutput()
		if got := strings.TrimSpace(string(out)); err != nil || got != want {
			t.Errorf("git %s printed %q (%v), want %q", command, got, err, want)
		}
	}
	wantNoToken(t, o, fmt.Sprint(read(t, dest)))
	_, _, err := try(t, o, policy.Source{History: true, Exclude: []string{".env"}})
	wantError(t, err, "source.history can't be used with source.exclude")
}

func TestMaxSize(t *testing.T) {
	gl := testgitlab.New(t)
	p := gl.Project("team/app")
	o := origin(gl, p)
	p.Commit(files{"zeros": strings.Repeat("0", 5000), "small": "x"})
	dest, _, err := try(t, o, policy.Source{MaxSize: 4 * policy.KiB})
	wantError(t, err, "larger than 4KiB: raise source.max_size")
	wantFiles(t, dest, files{})
	take(t, o, policy.Source{MaxSize: 4 * policy.KiB, Exclude: []string{"zeros"}})

	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	p.Commit(files{"noise": string(noise)})
	_, _, err = try(t, o, policy.Source{MaxSize: 4 * policy.KiB})
	wantError(t, err, "the download of team/app is larger than 4KiB")
}
