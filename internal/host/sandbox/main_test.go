package sandbox

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

const testUID = 2_099_000_000

// TestMain gives the tests the supervisor's place: PID 1 of private PID and mount namespaces. Inside a
// sandbox, the test binary stands in for triagebox.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 2 && os.Args[1] == "guest":
		os.Exit(guestMain(os.Args[2], os.Args[3:]))
	case os.Geteuid() != 0:
	case os.Getpid() == 1:
		if err := unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""); err != nil {
			fmt.Fprintln(os.Stderr, "mount /proc:", err)
			os.Exit(1)
		}
	default:
		os.Exit(runAsInit())
	}
	os.Exit(m.Run())
}

func runAsInit() int {
	self, _ := os.Executable()
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	if err := cmd.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// testRuntime is a runtime that must pass the conformance suite.
type testRuntime struct {
	runtime policy.Runtime
	program string
	// ownKernel says that steps don't run as the host's processes.
	ownKernel bool
	// prepare, if set, adjusts the configuration and makes whatever the runtime needs.
	prepare func(testing.TB, *Config)
}

func onRunc() testRuntime { return testRuntime{runtime: policy.Runc, program: "runc"} }

// config has room for any test that isn't about a limit.
func (r testRuntime) config(t testing.TB) Config {
	t.Helper()
	testenv.Root(t)
	testenv.Program(t, r.program)
	testenv.Program(t, "busybox")
	config := Config{
		Name: "test-" + rand.Text(), Runtime: r.runtime, StateDir: t.TempDir(), HostUID: testUID,
		Limits: policy.Limits{Memory: 256 * policy.MiB, CPUs: 64, PIDs: 64, Disk: 16 * policy.MiB, Inodes: 500},
	}
	if r.prepare != nil {
		r.prepare(t, &config)
	}
	return config
}

func (r testRuntime) open(t testing.TB, spec Spec) *Sandbox {
	t.Helper()
	return openSandbox(t, newHost(t, r.config(t)), spec)
}

func newHost(t testing.TB, config Config) *Host {
	t.Helper()
	host, err := NewHost(config)
	must(t, err)
	t.Cleanup(func() { must(t, host.Close()) })
	return host
}

func openSandbox(t testing.TB, host *Host, spec Spec) *Sandbox {
	t.Helper()
	sandbox, err := host.Open(spec)
	must(t, err)
	return sandbox
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run returns a step's result, and its two outputs as one.
func run(t testing.TB, s *Sandbox, step Step) (Result, string) {
	t.Helper()
	var out bytes.Buffer
	step.Stdout, step.Stderr = &out, &out
	result, err := s.Run(context.Background(), step)
	if err != nil {
		t.Fatalf("%q: %v\n%s", step.Args, err, &out)
	}
	return result, out.String()
}

func shell(script string) Step { return Step{Args: []string{"sh", "-c", script}} }

// expect runs a step that must succeed with exactly this output.
func expect(t testing.TB, s *Sandbox, step Step, want string) {
	t.Helper()
	if result, got := run(t, s, step); result.ExitCode != 0 || got != want {
		t.Errorf("%q: %+v\n got: %q\nwant: %q", step.Args, result, got, want)
	}
}

// sourceDir makes files that the sandbox's user owns, below a directory that only root may enter.
func sourceDir(t testing.TB, files map[string]string) string {
	t.Helper()
	private := t.TempDir()
	dir := filepath.Join(private, "odd, name:1")
	must(t, errors.Join(os.Chmod(private, 0o700), os.Mkdir(dir, 0o755)))
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)))
	}
	must(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		return errors.Join(err, os.Chown(path, testUID, testUID))
	}))
	return dir
}

func workspace(t testing.TB) Spec {
	t.Helper()
	testenv.Root(t)
	source := sourceDir(t, map[string]string{"main.c": "pristine\n", "lib/a.c": "a\n"})
	return Spec{
		ReadOnly: []Mount{{Source: source, Target: inside.Source}},
		Overlays: []Mount{{Source: source, Target: inside.Work, Aliases: []string{inside.Builds + "/group/project"}}},
	}
}

// readControl returns "" for a file that can't be read.
func readControl(dir, name string) string {
	data, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(data))
}

func noCgroups(t *testing.T, job string) {
	t.Helper()
	for _, pattern := range []string{"/*", "/*/*"} {
		if left, _ := filepath.Glob(cgroup.Root + pattern + job + "*"); len(left) > 0 {
			t.Errorf("cgroups remain: %v", left)
		}
	}
}
