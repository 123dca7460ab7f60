package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
)

// conformance is what every runtime must do. A runtime joins with one test that calls it.
func conformance(t *testing.T, r testRuntime) {
	for _, c := range []struct {
		name string
		test func(*testing.T, testRuntime)
	}{
		{"identity", testIdentity}, {"exit codes", testExitCodes}, {"streams", testStreams}, {"environment", testEnvironment},
		{"files", testFiles}, {"image", testImage}, {"layers", testLayers}, {"host socket", testHostSocket}, {"inspect", testInspect},
		{"swapped mount", testSwappedMount}, {"network", testNetwork},
		{"memory", testMemory}, {"side by side", testSideBySide}, {"pids", testPIDs}, {"disk", testDisk}, {"inodes", testInodes}, {"cpus", testCPUs},
		{"cancel", testCancel}, {"stubborn step", testStubbornStep}, {"teardown", testTeardown}, {"check", testCheck},
	} {
		t.Run(c.name, func(t *testing.T) {
			r.config(t)
			c.test(t, r)
		})
	}
}

func TestRunc(t *testing.T) { conformance(t, onRunc()) }

func testIdentity(t *testing.T, r testRuntime) {
	s := r.open(t, Spec{})
	expect(t, s, shell(`id -un; id -u; id -G; hostname; pwd; grep CapBnd /proc/self/status; triagebox guest privileges`),
		"triage\n1000\n1000\ntriagebox\n/home/triage\nCapBnd:\t0000000000000000\ncapabilities false no_new_privs 1 seccomp 2\n")
	if result, out := run(t, s, guest("userns")); result.ExitCode != 1 || !strings.Contains(out, "not permitted") {
		t.Errorf("a nested user namespace: %+v %s", result, out)
	}
	// glibc starts threads only if clone3 works or seems not to exist.
	if _, out := run(t, s, guest("clone3")); out != unix.ENOSYS.Error()+"\n" && out != unix.EINVAL.Error()+"\n" {
		t.Errorf("clone3: %s", out)
	}
	_, kernel := run(t, s, shell("uname -r"))
	if own := strings.TrimSpace(kernel) != readControl("/proc/sys/kernel", "osrelease"); own != r.ownKernel {
		t.Errorf("the step's kernel is %s", kernel)
	}
}

func testExitCodes(t *testing.T, r testRuntime) {
	s := r.open(t, Spec{})
	for _, c := range []struct {
		step   Step
		code   int
		output string
	}{
		{shell("exit 1"), 1, ""},
		{shell("exit 255"), 255, ""},
		{shell("kill -TERM $$"), 143, ""},
		{shell("kill -KILL $$"), 137, ""},
		{shell("sleep 1000 & echo left"), 0, "left\n"},
		{Step{Args: []string{"cargo", "build"}}, 127, "cargo: command not found"},
		{Step{Args: []string{"/no/such"}}, 127, "/no/such: command not found"},
		{Step{Args: []string{"/etc/passwd"}}, 126, "ermission denied"},
		{Step{Args: []string{"true"}, Dir: "/missing"}, 126, "/missing: no such directory"},
	} {
		result, out := run(t, s, c.step)
		if result.ExitCode != c.code || len(result.Limits) > 0 || !strings.Contains(out, c.output) || c.output == "" && out != "" {
			t.Errorf("%q: %+v %q, want %d %q", c.step.Args, result, out, c.code, c.output)
		}
	}
}

func testStreams(t *testing.T, r testRuntime) {
	s := r.open(t, Spec{})
	data := bytes.Repeat([]byte("\x00\xff\r\nbinary"), 100_000)
	var stdout, stderr bytes.Buffer
	step := shell("cat; echo problem >/dev/stderr")
	step.Stdin, step.Stdout, step.Stderr = bytes.NewReader(data), &stdout, &stderr
	_, err := s.Run(t.Context(), step)
	if err != nil || !bytes.Equal(stdout.Bytes(), data) || stderr.String() != "problem\n" {
		t.Errorf("%v: %d of %d bytes, stderr %q", err, stdout.Len(), len(data), &stderr)
	}

	inherited, err := unix.Open("/etc/passwd", unix.O_RDONLY, 0)
	must(t, err)
	defer unix.Close(inherited)
	expect(t, s, shell("ls /proc/$$/fd; :"), "0\n1\n2\n")

	silent, unused := io.Pipe()
	defer unused.Close()
	expect(t, s, Step{Args: []string{"echo", "a b", "$HOME"}, Stdin: silent}, "a b $HOME\n")

	full := errors.New("the log is full")
	_, err = s.Run(t.Context(), Step{Args: []string{"yes"}, Stdout: writerFunc(func([]byte) error { return full })})
	if !errors.Is(err, full) {
		t.Errorf("a failed writer gave %v", err)
	}
}

type writerFunc func([]byte) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(p) }

func testEnvironment(t *testing.T, r testRuntime) {
	t.Setenv("HOST_ONLY", "secret")
	s := r.open(t, Spec{Image: Image{Env: []string{"PATH=/bin", "HOME=/root", "A=image", "B=image"}}})
	step := shell(`echo "$PATH|$HOME|$USER|$A|$B|$HOST_ONLY|$PWD"`)
	step.Env, step.Dir = []string{"B=two\nlines 'and' $(quotes)"}, inside.Tmp
	expect(t, s, step, inside.BinDir+":/bin|/home/triage|triage|image|two\nlines 'and' $(quotes)||/tmp\n")
}

func testFiles(t *testing.T, r testRuntime) {
	spec, host := workspace(t), newHost(t, r.config(t))
	s := openSandbox(t, host, spec)
	const scratch = "/tmp/f $HOME/f /dev/shm/f /work/f"
	expect(t, s, shell(`for f in /f /etc/f /dev/f /sys/f /builds/f /src/f /src/main.c `+inside.Binary+` `+scratch+`; do
		(echo x >>$f) 2>/dev/null && echo $f; done
		cd /work && echo edited >main.c && mv lib moved`), "/tmp/f\n/home/triage/f\n/dev/shm/f\n/work/f\n")
	expect(t, s, shell(`cat `+scratch+` /builds/group/project/main.c /work/moved/a.c /src/main.c /src/lib/a.c`), "x\nx\nx\nx\nedited\na\npristine\na\n")
	expect(t, openSandbox(t, host, spec), shell(`ls `+scratch+` 2>/dev/null; cat /work/main.c`), "pristine\n")
	if got := readControl(spec.Overlays[0].Source, "main.c"); got != "pristine" {
		t.Errorf("the source on the host holds %q", got)
	}
}

// testImage uses an image whose links point at the host, and whose own account has our uid.
func testImage(t *testing.T, r testRuntime) {
	busybox, err := rootfs.Busybox()
	must(t, err)
	program, err := os.ReadFile(busybox)
	must(t, err)
	outside := sourceDir(t, map[string]string{"hosts": "the host's"})
	root := sourceDir(t, map[string]string{
		"usr/bin/sh": string(program), "usr/bin/uname": "#!/bin/sh\necho the image has its own\n", "usr/lib/libc": "kept\n",
		"etc/passwd": "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n", "etc/group": "staff:x:50:triage\n",
	})
	for link, target := range map[string]string{"bin": "usr/bin", "lib": "/usr/lib", "etc/hosts": outside + "/hosts", "home": outside, "opt": "../../../../.." + outside} {
		must(t, os.Symlink(target, filepath.Join(root, link)))
	}
	cache := sourceDir(t, map[string]string{"module": "cached\n"})
	s := r.open(t, Spec{Image: Image{Root: root}, ReadOnly: []Mount{{Source: cache, Target: "/lib/cache"}, {Source: cache + "/module", Target: "/etc/one"}}})
	expect(t, s, Step{Args: []string{"uname"}}, "the image has its own\n")
	expect(t, s, shell(`for f in /lib/libc /lib/cache/module /etc/one; do read line <$f; echo $line; (: >>$f) 2>/dev/null && echo wrote $f; done
		while IFS=: read name _; do echo $name; done </etc/passwd; : >$HOME/f`), "kept\ncached\ncached\nroot\ntriage\n")
	expect(t, s, Step{Args: []string{"/usr/bin/env", "wc", "-l", "/lib/libc"}}, "1 /lib/libc\n") // busybox's, behind the image's own
	if entries, _ := os.ReadDir(outside); len(entries) != 1 || readControl(outside, "hosts") != "the host's" {
		t.Errorf("the image's links changed the host: %v", entries)
	}
	if _, err := os.Lstat(root + "/tmp"); err == nil {
		t.Error("the shared image was changed")
	}
}

// testHostSocket covers a socket that appears in a mounted directory after CheckMounts has looked.
func testHostSocket(t *testing.T, r testRuntime) {
	dir := sourceDir(t, map[string]string{"file": "readable\n"})
	t.Chdir(dir)
	listener, err := net.Listen("unix", "socket")
	must(t, err)
	defer listener.Close()
	must(t, os.Chmod("socket", 0o777))
	go greet(listener, "the host")
	s := r.open(t, Spec{ReadOnly: []Mount{{Source: dir, Target: "/cache"}}})
	if result, out := run(t, s, shell("cat /cache/file; triagebox guest dial unix /cache/socket")); result.ExitCode != 1 || !strings.HasPrefix(out, "readable\ndial unix") {
		t.Errorf("%+v %q", result, out)
	}
}

func testInspect(t *testing.T, r testRuntime) {
	config := r.config(t)
	host := newHost(t, config)
	seen := map[string]string{}
	step := Step{Args: []string{"true"}, Inspect: func(pid int) {
		for _, name := range []string{"status", "cgroup", "uid_map", "mountinfo"} {
			seen[name] = strings.Join(strings.Fields(readControl(fmt.Sprint("/proc/", pid), name)), " ")
		}
	}}
	expect(t, openSandbox(t, host, workspace(t)), step, "")
	info := host.Info()
	if info.Limits != config.Limits || info.Version == "" || info.Runtime != r.runtime {
		t.Errorf("Info is %+v, for limits %+v", info, config.Limits)
	}
	want := map[string][]string{"status": {"NoNewPrivs: 1", "Seccomp: 2"}, "cgroup": {":" + info.CgroupPath}}
	if !r.ownKernel {
		want["status"] = append(want["status"], fmt.Sprint("Uid: ", testUID), "CapPrm: 0000000000000000")
		want["uid_map"] = []string{fmt.Sprint("1000 ", testUID, " 1")}
		want["mountinfo"] = []string{" / ro,nosuid,nodev", " /src ro,nosuid,nodev", " /work rw,nosuid,nodev"}
	}
	for name, parts := range want {
		for _, part := range parts {
			if !strings.Contains(seen[name], part) {
				t.Errorf("%s lacks %q: %s", name, part, seen[name])
			}
		}
	}
	if strings.Contains(seen["status"], "Uid: 0 ") {
		t.Errorf("the step runs as the host's root: %s", seen["status"])
	}
}

// cancelOnOutput runs a script, cancels it at its first output, and returns all that it printed.
func cancelOnOutput(t *testing.T, s *Sandbox, script string) string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var out bytes.Buffer
	step := shell(script)
	step.Stdout = io.MultiWriter(&out, writerFunc(func([]byte) error { cancel(); return nil }))
	if _, err := s.Run(ctx, step); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled step gave %v", err)
	}
	return out.String()
}

func testCancel(t *testing.T, r testRuntime) {
	s := r.open(t, Spec{})
	if out := cancelOnOutput(t, s, `trap 'echo saved >/tmp/f; echo bye; exit' TERM; sleep 1000 & echo up; wait`); out != "up\nbye\n" {
		t.Errorf("the step printed %q", out)
	}
	expect(t, s, shell("cat /tmp/f; pidof sleep; true"), "saved\n")
}

func testStubbornStep(t *testing.T, r testRuntime) {
	s := r.open(t, Spec{})
	cancelOnOutput(t, s, `trap '' TERM; setsid sleep 1000 & echo up; sleep 1000`)
	expect(t, s, shell("pidof sleep; echo next"), "next\n")
	must(t, s.host.Close())
	noProcesses(t)
}

func testTeardown(t *testing.T, r testRuntime) {
	config, spec := r.config(t), workspace(t)
	mounts, descriptors := readControl("/proc/self", "mountinfo"), openFiles(t)
	host := newHost(t, config)
	s := openSandbox(t, host, spec)
	expect(t, s, shell("setsid sleep 1000 &"), "")

	// Closing the host ends a step that is still running.
	up, ended := make(chan struct{}), make(chan error)
	step := shell("echo up; sleep 1000")
	step.Stdout = writerFunc(func([]byte) error { close(up); return nil })
	go func() {
		_, err := s.Run(t.Context(), step)
		ended <- err
	}()
	<-up
	must(t, host.Close())
	if err := <-ended; err == nil {
		t.Error("a step that was killed from outside reported an exit code")
	}
	must(t, errors.Join(host.Close(), s.Close(), RemoveCgroups(config.Name)))
	if _, err := s.Run(t.Context(), shell("true")); err == nil {
		t.Error("a closed sandbox ran a step")
	}
	noProcesses(t)
	noCgroups(t, config.Name)
	if now := readControl("/proc/self", "mountinfo"); now != mounts {
		t.Errorf("the mounts changed:\n%s", now)
	}
	if now := openFiles(t); now > descriptors {
		t.Errorf("%d descriptors remain", now-descriptors)
	}
}

func openFiles(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(entries)
}

// noProcesses relies on the tests being PID 1: any process that remains, even a zombie, is our child.
func noProcesses(t *testing.T) {
	t.Helper()
	if err := unix.Waitid(unix.P_ALL, 0, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil); !errors.Is(err, unix.ECHILD) {
		left, _ := filepath.Glob("/proc/[0-9]*")
		for _, dir := range left[1:] {
			t.Errorf("a process remains: %.60s", readControl(dir, "stat"))
		}
	}
}

func testCheck(t *testing.T, r testRuntime) {
	config := r.config(t)
	must(t, Check(config))
	config.RuntimePath = "/no/such/program"
	if _, err := NewHost(config); err == nil || !strings.Contains(err.Error(), "sandbox.runtime_path") || !strings.Contains(err.Error(), "install") {
		t.Errorf("a missing runtime gave %v", err)
	}
}
