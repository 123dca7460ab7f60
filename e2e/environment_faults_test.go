package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
)

// top is what a reader of an advisory sees before its first section.
func (r results) top() string {
	top, _, _ := strings.Cut(r.read("advisory.md"), "Any file can be read.")
	return strings.ToLower(top)
}

func TestAFailedFetchOrBuildSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ policy, lock, says string }{
		"a package that isn't there": {lock: "lib-9", says: "404 not found"},
		"a path that is refused":     {lock: "a;b", says: "not plainly below the registry"},
		"a build that fails":         {policy: `sandbox.build = "echo compiling; echo 'a.c:1:10: fatal error: zlib.h: No such file' >&2; echo giving up; exit 2"`, says: "zlib.h"},
		"a missing toolchain":        {policy: `sandbox.fetch = "npm ci"`, says: "npm: not found"},
		"no registries":              {policy: "registries = []\nsandbox.fetch = 'wget http://203.0.113.1:8080/x'", says: "no [[registries]]"},
		"a setup that fails":         {policy: `sandbox.setup = "test -n \"$TRIAGE_TOKEN\""`, says: "setup"},
		"too much output":            {policy: "[sandbox]\ndisk = '8MiB'\nbuild = 'dd if=/dev/zero of=big bs=1M count=16 || true'", says: "sandbox.disk"},
		"a link in place of /work": {
			policy: `sandbox.build = "cd /tmp; ln -s / work; mkdir home; tar c work home >/proc/$PPID/fd/1"`, says: "work is not a directory",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			model := testmodel.Start(t, testmodel.Use("run_command", table{"command": "cat serve.sh; echo $TRIAGE_NO_ENVIRONMENT"}),
				testmodel.Use("submit_advisory", claim(builtReproducer, "top-secret")))
			h := newHost(t, model.Policy("anthropic"))
			h.useBuiltProject()
			if h.configure(c.policy); c.lock != "" {
				h.file("project/deps.lock", c.lock)
			}
			got := h.triage()
			got.expect(t, 0, "the triage goes on by reading", "verdict: likely")
			contains(t, strings.ToLower(model.Requests()[1].LastResult().Text), "pages/$name", c.says)
			contains(t, got.top(), "nothing could be run", c.says)
			lacks(t, got.log+got.read("advisory.md"), "did not appear")
			got.recorded(audit.Host, audit.Deny, "layer ")
			if slices.ContainsFunc(h.storedLayers(), func(dir string) bool { return strings.Contains(dir, "/build-") }) {
				t.Errorf("the host kept %v", h.storedLayers())
			}
		})
	}
}

func TestAMissingModuleIsNamed(t *testing.T) {
	t.Parallel()
	h := newHost(t, testmodel.Start(t, testmodel.Use("submit_advisory", claim("python3 serve.py ../secret | cat", "top-secret"))).Policy("anthropic"))
	h.useFlawedProject()
	got := h.triage()
	got.expect(t, 0, "verdict: likely")
	contains(t, got.top(), "python3: not found")
	lacks(t, got.log+got.read("advisory.md"), "did not appear")
}

func TestADependencysCodeCanBeCited(t *testing.T) {
	t.Parallel()
	citing := func(path, quote string) testmodel.Turn {
		return testmodel.Use("submit_advisory", table{
			"verdict": "likely", "confidence": "high", "summary": "Any file can be read.", "disposition": "dependency",
			"locations": []table{{"path": path, "line": 2, "quote": quote}},
		})
	}
	model := testmodel.Start(t, testmodel.Use("run_command", table{"command": "echo 'page() {\neval $1' >deps/lib.sh"}),
		citing("deps/lib.sh", "eval $1"), citing("deps/lib.sh", `cat "pages/$1"`))
	h := newHost(t, model.Policy("anthropic"))
	h.useBuiltProject()
	got := h.triage()
	got.expect(t, 0, "verdict: likely")
	got.recorded(audit.Agent, audit.Deny, "tool submit_advisory") // it quoted what it had written itself
	if at := got.advisory().Locations; len(at) != 1 || !at[0].Dependency {
		t.Errorf("the locations are %+v", at)
	}
	contains(t, got.read("advisory.md"), "deps/lib.sh", "dependency")
}

// holdFetch makes the registry keep its answer until release is called.
func (h *host) holdFetch() (arrived <-chan struct{}, release func()) {
	asked, released := make(chan struct{}), make(chan struct{})
	tell := sync.OnceFunc(func() { close(asked) })
	h.useMirror("http", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		tell()
		<-released
		_, _ = w.Write([]byte(library))
	}))
	release = sync.OnceFunc(func() { close(released) })
	h.t.Cleanup(release)
	return asked, release
}

func TestNoKillOrStopLeavesPartOfALayer(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		victim string
		signal unix.Signal
		code   int
		says   string
	}{
		"a killed supervisor": {"triagebox supervisor", unix.SIGKILL, 1, "supervisor has stopped"},
		"a cancel":            {"triagebox supervisor", unix.SIGTERM, 1, "stopped"},
		"a killed worker":     {"triagebox registry-worker", unix.SIGKILL, 0, "the worker that serves the registries stopped"},
		"a killed courier":    {"triagebox courier layer", unix.SIGKILL, 0, "can't be kept"},
		"a stopped worker":    {"triagebox registry-worker", unix.SIGSTOP, 0, "raise sandbox.timeout"},
		"a stopped courier":   {"triagebox courier layer", unix.SIGSTOP, 0, "raise sandbox.timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			h.useBuiltProject()
			arrived, release := h.holdFetch()
			if c.signal == unix.SIGSTOP {
				h.configure(`sandbox.timeout = "16s"`)
			}
			job, _ := h.startTriage("sh", "-c", "test ! -e deps && "+submit("By reading."))
			select {
			case <-arrived:
			case <-job.done:
				t.Fatal(job.wait().log)
			}
			pid := h.pidOf(c.victim)
			must(t, unix.Kill(pid, c.signal))
			if c.signal != unix.SIGSTOP {
				ended(pid, patience)
			}
			release()
			job.wait().expect(t, c.code, c.says)
			h.assertClean()
			h.configure(`sandbox.timeout = "1h"`)
			h.script(builtReproducer, submit("Whole.")).expect(t, 0, "fetch: made in", "top-secret")
		})
	}
}

func TestGCRemovesAKilledBuildAndOldLayers(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useBuiltProject()
	h.configure(`sandbox.build = "touch part; sleep 600"`)
	job, _ := h.startTriage()
	job.await("build: running")
	h.configure(`retention.max_size = "1KiB"`)
	h.run("gc").expect(t, 0, "expired_layers=0") // they are in use
	must(t, unix.Kill(h.pidOf("triagebox supervisor"), unix.SIGKILL))
	job.wait().expect(t, 1)
	h.configure(`retention.max_size = "1GiB"`)
	h.run("gc").expect(t, 0, "expired_layers=1")
	h.configure(`retention.max_size = "1B"`)
	if h.run("gc").expect(t, 0, "expired_layers=2"); len(h.storedLayers()) != 0 {
		t.Errorf("the host kept %v", h.storedLayers())
	}
}

func TestALayerThatFillsTheDiskIsDropped(t *testing.T) {
	t.Parallel()
	h := newHost(t, `sandbox.build = "dd if=/dev/urandom of=big bs=1M count=24"`)
	h.useFlawedProject()
	must(t, os.Mkdir(h.stateDir, 0o700))
	must(t, unix.Mount("tmpfs", h.stateDir, "tmpfs", 0, "size=16m"))
	t.Cleanup(func() { h.assertClean(); _ = unix.Unmount(h.stateDir, unix.MNT_DETACH) })
	got := h.script("test ! -e big", submit("Any file can be read."))
	got.expect(t, 0, "no space left")
	if contains(t, got.top(), "nothing could be run"); len(h.storedLayers()) != 0 {
		t.Errorf("the host kept %v", h.storedLayers())
	}
	must(t, unix.Mount("", h.stateDir, "", unix.MS_REMOUNT, "size=64m"))
	h.script("wc -c big", submit("Whole.")).expect(t, 0, "25165824")
}

func TestDoctorBuildsAndTestsEachTarget(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.useBuiltProject()
	h.run("doctor").expect(t, 0, "nothing was built or tested", "doctor --source")
	h.run("doctor", "--source", h.source).expect(t, 0, "its tests pass")
	h.script(submit("Warm.")).expect(t, 0, "fetch: cached", "build: cached")
	for policy, says := range map[string]string{
		`sandbox.test = "sh bin/serve gone"`: "can't open 'pages/gone'", `sandbox.build = "make"`: "make: not found", `sandbox.fetch = "false"`: "fetch failed",
	} {
		h.configure(builtFromSource, policy)
		h.run("doctor", "--source", h.source).expect(t, 1, "FAILED   environment", says)
	}
	h.run("doctor", "--source", filepath.Join(h.dir, "nowhere")).expect(t, 1, "check --source")
	h.run("doctor", "--target", "shop").expect(t, 1, `no target "shop"`)

	// Without the code, it still finds a toolchain that is missing, or that lacks its C library.
	h.configure(`sandbox.fetch = "npm ci"`)
	h.run("doctor").expect(t, 1, "npm: command not found")
	h.configure("[sandbox]\nfetch = 'git clone x'\nsetup = 'export PATH=$PATH:/opt/tools'\n[[sandbox.mounts]]\nsource = '/usr/lib/git-core'\ntarget = '/opt/tools'")
	h.run("doctor").expect(t, 1, "can't run the policy's commands")
}

func TestDoctorFetchesATargetToBuildIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.useBuiltProject()
	shop := s.gl.Project("products/shop")
	shop.CommitDir(s.source)
	deploy := shop.DeployToken()
	s.configure(fmt.Sprintf("[[targets]]\nname = 'shop'\nrepository = 'products/shop'\nref = 'main'\nusername = %q\ntoken_file = %q", deploy.Username, deploy.TokenFile))
	contains(t, s.run("doctor").log, "shop: its environment is built, and its tests pass")
}

func TestEachReleaseHasItsOwnDependencies(t *testing.T) {
	t.Parallel()
	const calls = "page \"$1\"\n"
	h := newHost(t, builtFromSource, `source.releases = ["v*"]`)
	m := h.useMirror("http", served{"/lib-1": library, "/safe": "page() { cat \"pages/${1##*/}\" || true; }\n"})
	r := newRepo(h, calls)
	r.commit("deps.lock", "gone", "v1")
	r.commit("deps.lock", "safe", "v2")
	cause := r.commit("deps.lock", "lib-1", "v3")
	r.chore()
	submission := claim(builtReproducer, "top-secret")
	submission["locations"] = []table{{"path": "serve.sh", "line": 1, "quote": calls}}
	submission["fix"] = "--- a/serve.sh\n+++ b/serve.sh\n@@ -1 +1,2 @@\n+case $1 in *..*) exit 0;; esac\n " + calls
	got := r.triageMain(submitting(submission))
	if a := got.advisory(); statuses(a.Releases) != "v3 affected/works, v2 not_affected, v1 unknown" || a.IntroducedIn != cause {
		t.Errorf("%s\n%s", got.log, got.read("advisory.md"))
	}
	contains(t, got.read("advisory.md"), "404 Not Found")
	if asked := m.requests(); len(asked) != 3 { // and none for a patch
		t.Errorf("the registry was asked for %v", asked)
	}
}
