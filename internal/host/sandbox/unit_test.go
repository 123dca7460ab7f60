package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)))
	}
	return dir
}

func TestMissingRuntimeNamesTheInstallStep(t *testing.T) {
	t.Setenv("PATH", writeFiles(t, map[string]string{"runc": "#!/bin/sh\n"}))
	wantError(t, Check(Config{Runtime: policy.GVisor}), "runsc is not on PATH", "install-runsc")
	wantError(t, Check(Config{Runtime: policy.Runc}), "named no version", "apt-get install runc")
	wantError(t, Check(Config{Runtime: "docker"}), "sandbox.runtime")
}

func TestRuntimeFailureIsNoExitCode(t *testing.T) {
	for script, want := range map[string]string{"echo no namespaces here >&2; exit 1": "no namespaces here", "exit 0": "it ran nothing"} {
		config := onRunc().config(t)
		config.RuntimePath = filepath.Join(writeFiles(t, map[string]string{"runc": "#!/bin/sh\n" + script}), "runc")
		_, err := openSandbox(t, newHost(t, config), Spec{}).Run(t.Context(), shell("true"))
		wantError(t, err, "couldn't start the sandbox", want)
		wantError(t, Check(config), "install")
	}
}

func TestHostRefusesWhatWouldConfineNothing(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"other than root's": func(c *Config) { c.HostUID = 0 },
		"positive limits":   func(c *Config) { c.Limits.Disk = 0 }, // tmpfs takes 0 as no limit
		"can't name":        func(c *Config) { c.Name = "../x" },
		"sandbox.cpus":      func(c *Config) { c.Limits.CPUs = 0.001 },
	} {
		config := onRunc().config(t)
		name := config.Name
		change(&config)
		_, err := NewHost(config)
		wantError(t, err, want)
		if c, _ := findCgroup(name); unix.Access(c.memory, unix.F_OK) == nil {
			t.Errorf("%s remains", c.memory)
		}
	}
}

func TestSecondHostLeavesTheFirstAlone(t *testing.T) {
	config := onRunc().config(t)
	s := openSandbox(t, newHost(t, config), Spec{})
	_, err := NewHost(config)
	wantError(t, err, "exists")
	expect(t, s, shell("echo alive"), "alive\n")
}

func TestInfoShowsALiftedLimit(t *testing.T) {
	host := newHost(t, onRunc().config(t))
	must(t, writeControl(host.cgroup.pids, "pids.max", "max"))
	if got := host.Info().Limits.PIDs; got != unlimited {
		t.Errorf("got %d", got)
	}
}

func TestRemoveCgroupsEndsWhatACrashLeft(t *testing.T) {
	config := onRunc().config(t)
	c, err := newCgroup(config.Name, config.Limits)
	must(t, err)
	cmd := exec.Command("sleep", "1000")
	must(t, c.start(cmd, func() error { return nil }))
	must(t, errors.Join(RemoveCgroups(config.Name), RemoveCgroups(config.Name)))
	wantError(t, cmd.Wait(), "killed")
	for _, dir := range c.dirs() {
		if unix.Access(dir, unix.F_OK) == nil {
			t.Errorf("%s remains", dir)
		}
	}
}

// Both versions are read from files here, since a machine has only one of them.
func TestCgroupReadBack(t *testing.T) {
	for version, files := range map[string]map[string]string{
		"v1": {
			"memory.limit_in_bytes": "1048576\n", "memory.memsw.limit_in_bytes": "3145728\n", "cpu.cfs_quota_us": "150000\n", "cpu.cfs_period_us": "100000\n",
			"memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2\n", "pids.events": "max 3\n",
		},
		"v2": {
			"memory.max": "1048576\n", "memory.swap.max": "2097152\n", "cpu.max": "150000 100000\n",
			"memory.events": "max 9\noom 4\noom_kill 2\noom_group_kill 0\n", "pids.events": "max 0\n", "steps/pids.events": "max 3\n",
		},
	} {
		files["pids.max"], files["cpu.stat"] = "64\n", "nr_periods 10\nnr_throttled 5\n"
		dir := writeFiles(t, files)
		c := &cgroup{version == "v2", dir, dir, dir}
		if got := c.limits(); got != (policy.Limits{Memory: policy.MiB, Swap: 2 * policy.MiB, CPUs: 1.5, PIDs: 64}) {
			t.Errorf("%s: %+v", version, got)
		}
		if got, err := c.events(); err != nil || got != (events{2, 3, 10, 5}) {
			t.Errorf("%s: %+v %v", version, got, err)
		}
	}
	for _, text := range []string{"max", "-1", "9223372036854771712", ""} {
		if got := parseLimit(text); got != unlimited {
			t.Errorf("%q is a limit of %d", text, got)
		}
	}
}

func TestOnlySustainedThrottlingIsReported(t *testing.T) {
	for e, want := range map[events]bool{{periods: 2, throttled: 2}: false, {periods: 600, throttled: 5}: false, {periods: 10, throttled: 9}: true} {
		if got := slices.Contains(e.since(events{}), limitCPUs); got != want {
			t.Errorf("%+v: %v", e, got)
		}
	}
}

func TestDynamicBusyboxIsRefused(t *testing.T) {
	dynamic := testenv.Program(t, "ls")
	_, err := findBusybox("/no/such", dynamic)
	wantError(t, err, dynamic+" is dynamically linked", "apt-get install busybox-static")
}

func TestBuiltinDigestIsBusyboxs(t *testing.T) {
	testenv.Program(t, "busybox")
	image, err := Builtin()
	if err != nil { // the machine has only a dynamic one
		wantError(t, err, "busybox-static")
		return
	}
	path, _ := hostBusybox()
	sum, err := exec.Command(path, "sha256sum", path).Output()
	if err != nil || image.Digest != "sha256:"+string(sum[:64]) {
		t.Errorf("%s, but sha256sum says %s %v", image.Digest, sum, err)
	}
}

func TestVersionIsAskedOncePerProgram(t *testing.T) {
	dir := t.TempDir()
	program := filepath.Join(dir, "runc")
	for _, version := range []string{"1.1.5", "1.10.0"} {
		must(t, os.WriteFile(program, []byte("#!/bin/sh\necho asked >>$0.log; echo runc version "+version+"; echo spec: 1"), 0o755))
		for range 2 {
			if got, err := cachedVersion(program, dir); got != version {
				t.Errorf("got %q, %v", got, err)
			}
		}
	}
	if log := readControl(dir, "runc.log"); log != "asked\nasked" {
		t.Errorf("log: %q", log)
	}
}

func TestStepIsChecked(t *testing.T) {
	for want, step := range map[string]Step{
		"no command": {},
		"absolute":   {Args: []string{"true"}, Dir: "work"},
		`"BIG"`:      {Args: []string{"true"}, Env: []string{"BIG=" + strings.Repeat("x", maxVariable)}},
		`"NUL"`:      {Args: []string{"true"}, Env: []string{"NUL=\x00"}},
	} {
		_, err := completeStep(step, Image{})
		wantError(t, err, want)
	}
}

func TestRefusedFork(t *testing.T) {
	const header = "\x08\x00\x06\x00\x00\x00\x00\x00"
	for message, want := range map[string]bool{
		header + "\x12\x02\x10\x0b\x20\x38": true,  // errorno 11
		header + "\x12\x02\x08\x0b\x20\x38": false, // result 11
		header + "\x12\x02\x10\x0c\x20\x38": false,
		header + "\x12\x7f\x10\x0b":         false,
		"\xff\xff":                          false,
		"":                                  false,
	} {
		if got := refusedFork([]byte(message)); got != want {
			t.Errorf("%q: %v", message, got)
		}
	}
}
