package sandbox

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/rootfs"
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
		host, err := NewHost(config)
		if err == nil {
			_, err = host.Open(Spec{})
		}
		wantError(t, err, want)
		noCgroups(t, name)
	}
}

func TestBuiltinDigestIsBusyboxs(t *testing.T) {
	testenv.Program(t, "busybox")
	image, err := Builtin()
	if err != nil { // the machine has only a dynamic one
		wantError(t, err, "busybox-static")
		return
	}
	path, _ := rootfs.Busybox()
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

func TestInfoShowsALiftedLimit(t *testing.T) {
	s := onRunc().open(t, Spec{})
	must(t, os.WriteFile(strings.TrimSuffix(s.cgroup.Dir(), "/steps")+"/pids.max", []byte("max"), 0))
	if got := s.host.Info().Limits.PIDs; got != cgroup.Unlimited {
		t.Errorf("got %d", got)
	}
}

func TestOnlySustainedThrottlingIsReported(t *testing.T) {
	for e, want := range map[cgroup.Events]bool{{Periods: 2, Throttled: 2}: false, {Periods: 600, Throttled: 5}: false, {Periods: 10, Throttled: 9}: true} {
		if got := (reached{}).add(cgroup.Events{}, e).cpus; got != want {
			t.Errorf("%+v: %v", e, got)
		}
	}
}
