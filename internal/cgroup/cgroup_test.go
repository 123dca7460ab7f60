package cgroup

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRemoveJobEndsWhatACrashLeftAndNoOtherJob(t *testing.T) {
	testenv.Root(t)
	job, limits := "test-"+rand.Text(), policy.Limits{Memory: 64 * policy.MiB, CPUs: 1, PIDs: 32}
	other, err := New(job+"x", limits)
	must(t, err)
	defer func() { must(t, other.Remove()) }()
	var commands []*exec.Cmd
	for _, name := range []string{job, job + ".sandbox1", job + ".worker"} {
		c, err := New(name, limits)
		must(t, err)
		cmd := exec.Command("sleep", "1000")
		must(t, c.Start(cmd, func() error { return nil }))
		commands = append(commands, cmd)
		if _, err := New(name, limits); !errors.Is(err, fs.ErrExist) || c.Limits() != limits {
			t.Errorf("a second cgroup of that name gave %v, and left %+v", err, c.Limits())
		}
	}
	must(t, errors.Join(RemoveJob(job), RemoveJob(job)))
	for _, cmd := range commands {
		if err := cmd.Wait(); err == nil {
			t.Error("a member was not killed")
		}
	}
	for _, dir := range other.dirs() {
		if left, _ := filepath.Glob(strings.TrimSuffix(dir, "x") + "*"); !slices.Equal(left, []string{dir}) {
			t.Errorf("left: %v", left)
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
		dir := t.TempDir()
		must(t, os.Mkdir(dir+"/steps", 0o755))
		for name, content := range files {
			must(t, os.WriteFile(dir+"/"+name, []byte(content), 0o644))
		}
		c := &Group{"", version == "v2", dir, dir, dir}
		if got := c.Limits(); got != (policy.Limits{Memory: policy.MiB, Swap: 2 * policy.MiB, CPUs: 1.5, PIDs: 64}) {
			t.Errorf("%s: %+v", version, got)
		}
		if got, err := c.Events(); err != nil || got != (Events{2, 3, 10, 5}) {
			t.Errorf("%s: %+v %v", version, got, err)
		}
	}
	for _, text := range []string{"max", "-1", "9223372036854771712", ""} {
		if got := parseLimit(text); got != Unlimited {
			t.Errorf("%q is a limit of %d", text, got)
		}
	}
}
