package confine_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/confine"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

// attempts are what the test's role can be asked to try.
var attempts = map[string]func(argument string) error{
	"read":  func(path string) error { _, err := os.ReadFile(path); return err },
	"write": func(path string) error { return os.WriteFile(path, nil, 0o600) },
	"run":   func(path string) error { return exec.Command(path, "--version").Run() },
	"tcp":   func(address string) error { _, err := net.Dial("tcp", address); return err },
	"unix":  func(address string) error { _, err := net.Dial("unix", address); return err },
	"pair":  func(string) error { _, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0); return err },
	"user namespace": func(path string) error {
		cmd := exec.Command(path, "--version")
		cmd.SysProcAttr = &unix.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return cmd.Run()
	},
	"fill memory": func(string) error {
		for kept := [][]byte{}; len(kept) < 200; {
			kept = append(kept, []byte(strings.Repeat("x", 1<<20)))
		}
		return nil
	},
}

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "role" {
		os.Exit(m.Run())
	}
	socket, err := confine.Enter()
	if err != nil {
		panic(err)
	}
	for requests := json.NewDecoder(socket); ; {
		var request [2]string
		if requests.Decode(&request) != nil {
			return
		}
		_ = json.NewEncoder(socket).Encode(attempts[request[0]](request[1]) == nil)
	}
}

func start(t *testing.T, r confine.Rights) *confine.Process {
	t.Helper()
	testenv.Root(t)
	p, err := confine.Start(confine.Command{Args: []string{"role"}, Rights: r})
	must(t, err)
	t.Cleanup(func() { must(t, p.Stop()) })
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func try(p *confine.Process, attempt, argument string) (worked bool, err error) {
	_ = json.NewEncoder(p.Socket).Encode([2]string{attempt, argument})
	if err := json.NewDecoder(p.Socket).Decode(&worked); err != nil {
		return false, p.Explain(err)
	}
	return worked, nil
}

func TestARoleHasOnlyItsRights(t *testing.T) {
	git := testenv.Program(t, "git")
	shown, hidden, written := t.TempDir(), t.TempDir(), t.TempDir()
	for _, dir := range []string{shown, hidden} {
		must(t, os.Chmod(dir, 0o777))
		must(t, os.WriteFile(dir+"/file", nil, 0o644))
	}
	must(t, os.Chmod(filepath.Dir(hidden), 0o755))
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer tcp.Close()
	abstract, err := net.Listen("unix", "@"+hidden)
	must(t, err)
	defer abstract.Close()

	programs := []string{git, "/lib", "/lib64", "/usr/lib"}
	bare := start(t, confine.Rights{Read: programs})
	full := start(t, confine.Rights{Network: true, Programs: true, Read: append(programs, shown, "/no/such/path"), Write: written})
	for _, c := range []struct {
		attempt, argument string
		bare, full        bool
	}{
		{"read", shown + "/file", false, true},
		{"read", hidden + "/file", false, false},
		{"read", shown + "/../" + filepath.Base(hidden) + "/file", false, false},
		{"read", "/etc/passwd", false, false},
		{"read", "/etc/hosts", false, true},
		{"write", shown + "/new", false, false},
		{"write", "/new", false, false},
		{"write", written + "/new", false, true},
		{"run", git, false, true},
		{"user namespace", git, false, false},
		{"tcp", tcp.Addr().String(), false, true},
		{"unix", abstract.Addr().String(), false, false},
		{"pair", "", false, false},
	} {
		for p, want := range map[*confine.Process]bool{bare: c.bare, full: c.full} {
			if worked, err := try(p, c.attempt, c.argument); err != nil || worked != want {
				t.Errorf("%s %s with %+v: worked is %v (%v)", c.attempt, c.argument, p.Rights, worked, err)
			}
		}
	}
}

func TestEveryThreadIsConfinedAndTheRoleIsNamed(t *testing.T) {
	p := start(t, confine.Rights{})
	_, err := try(p, "read", "/")
	must(t, err)
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.PID()))
	files := map[string][]string{
		fmt.Sprintf("/proc/%d/cmdline", p.PID()): {"triagebox\x00role"},
		fmt.Sprintf("/proc/%d/cgroup", p.PID()):  {"/triagebox-host.confined-role-"},
	}
	for _, status := range threads {
		files[status] = []string{fmt.Sprintf("Uid:\t%d\t%[1]d\t%[1]d", p.Rights.UID), "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"}
	}
	for file, wants := range files {
		data, err := os.ReadFile(file)
		must(t, err)
		for _, want := range wants {
			if !strings.Contains(string(data), want) {
				t.Errorf("%s lacks %q:\n%s", file, want, data)
			}
		}
	}
	must(t, confine.Sweep())
	if _, err := try(p, "read", "/"); err != nil {
		t.Errorf("Sweep ended a role whose parent lives: %v", err)
	}
}

func TestTheMemoryLimitIsNamed(t *testing.T) {
	_, err := try(start(t, confine.Rights{Memory: 32 * policy.MiB}), "fill memory", "")
	if err == nil || !strings.Contains(err.Error(), "memory limit of 32") {
		t.Errorf("got %v", err)
	}
}

func TestSweepRemovesWhatADeadParentLeft(t *testing.T) {
	testenv.Root(t)
	if job := os.Getenv("ABANDON"); job != "" {
		_, err := confine.Start(confine.Command{Args: []string{"role"}, Job: job})
		must(t, err)
		fmt.Print("started")
		_, _ = io.ReadAll(os.Stdin)
		return
	}
	job := fmt.Sprint("abandoned", os.Getpid())
	cgroups := func() int {
		v1, _ := filepath.Glob("/sys/fs/cgroup/*/triagebox-" + job + ".*")
		v2, _ := filepath.Glob("/sys/fs/cgroup/triagebox-" + job + ".*")
		return len(v1) + len(v2)
	}
	parent := exec.Command(os.Args[0], "-test.run", t.Name())
	parent.Env = []string{"ABANDON=" + job}
	_, _ = parent.StdinPipe()
	stdout, _ := parent.StdoutPipe()
	must(t, parent.Start())
	_, _ = stdout.Read(make([]byte, 1))
	before := cgroups()
	must(t, parent.Process.Kill())
	_ = parent.Wait()
	must(t, confine.Sweep())
	if after := cgroups(); before == 0 || after != 0 {
		t.Errorf("%d cgroups before, and %d after", before, after)
	}
}
