package sandbox

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/policy"
)

// expectLimit runs a step that must fail at a limit and be told the key.
func expectLimit(t *testing.T, s *Sandbox, step Step, key string) Result {
	t.Helper()
	result, out := run(t, s, step)
	if result.ExitCode == 0 || len(result.Limits) != 1 || result.Limits[0].Key != key || !strings.Contains(result.Limits[0].Message, "sandbox."+key) {
		t.Errorf("%q gave %+v, want the %s limit\n%.500s", step.Args, result, key, out)
	}
	return result
}

func expectNoLimit(t *testing.T, s *Sandbox, script string) {
	t.Helper()
	if result, out := run(t, s, shell(script)); result.ExitCode != 0 || len(result.Limits) > 0 {
		t.Errorf("%q gave %+v\n%s", script, result, out)
	}
}

func testMemory(t *testing.T, r testRuntime) {
	config := r.config(t)
	config.Limits.Memory, config.Limits.Disk = 160*policy.MiB, 128*policy.MiB
	s := openSandbox(t, newHost(t, config), Spec{})
	if result := expectLimit(t, s, guest("allocate"), limitMemory); result.ExitCode != exitKilled {
		t.Errorf("exit code %d", result.ExitCode)
	}
	const buffer = "dd if=/dev/zero of=/dev/null bs=120M count=1"
	expectNoLimit(t, s, buffer)
	// What an earlier step wrote still counts.
	expectNoLimit(t, s, "dd if=/dev/zero of=/tmp/f bs=1M count=110")
	expectLimit(t, s, shell(buffer), limitMemory)
}

func testPIDs(t *testing.T, r testRuntime) {
	s := r.open(t, Spec{})
	expectLimit(t, s, shell("for i in $(seq 100); do sleep 1000 & done"), limitPIDs)
	expectNoLimit(t, s, "for i in $(seq 30); do sleep 1000 & done")
	// Orphans are reaped, or they would add up to the limit.
	expectNoLimit(t, s, "for i in $(seq 100); do (true &) | cat; done")
}

func testDisk(t *testing.T, r testRuntime) {
	s := r.open(t, workspace(t))
	const write = "dd if=/dev/zero bs=1M count=5 of="
	expectNoLimit(t, s, write+"/tmp/f && "+write+"/work/f && "+write+"/dev/shm/f")
	expectLimit(t, s, shell(write+"$HOME/f"), limitDisk)
	expectNoLimit(t, s, "rm /work/f && "+write+"$HOME/f")
}

func testInodes(t *testing.T, r testRuntime) {
	s := r.open(t, workspace(t))
	expectNoLimit(t, s, "for dir in /tmp /work /dev/shm; do cd $dir && touch $(seq 140) || exit; done")
	expectLimit(t, s, shell("touch $(seq 140)"), limitInodes)
}

func testCPUs(t *testing.T, r testRuntime) {
	config := r.config(t)
	config.Limits.CPUs = 0.1
	s := openSandbox(t, newHost(t, config), Spec{})
	result, _ := run(t, s, shell("i=0; while [ $i -lt 40000 ]; do i=$((i+1)); done"))
	if result.ExitCode != 0 || !slices.ContainsFunc(result.Limits, func(l Limit) bool { return l.Key == limitCPUs }) {
		t.Errorf("a busy step gave %+v", result)
	}
}

// testSideBySide runs a sandbox while another's step is running, and holds most of the memory limit.
func testSideBySide(t *testing.T, r testRuntime) {
	config := r.config(t)
	config.Limits.Disk = 200 * policy.MiB
	host := newHost(t, config)
	const write = "dd if=/dev/zero of=/tmp/f bs=1M count=150 2>/dev/null"
	input, release := io.Pipe()
	written, ended := make(chan struct{}), make(chan Result, 1)
	first, step := openSandbox(t, host, Spec{}), shell(write+"; echo written; cat")
	step.Stdin, step.Stdout = input, writerFunc(func([]byte) error { close(written); return nil })
	go func() {
		result, err := first.Run(t.Context(), step)
		if err != nil {
			t.Error(err)
		}
		ended <- result
	}()
	select {
	case <-written:
	case result := <-ended:
		t.Fatalf("the first step gave %+v", result)
	}
	second := openSandbox(t, host, Spec{})
	expectNoLimit(t, second, write)
	expectLimit(t, second, guest("allocate"), limitMemory)
	must(t, errors.Join(second.Close(), release.Close()))
	if result := <-ended; result.ExitCode != 0 || len(result.Limits) > 0 {
		t.Errorf("the first step gave %+v", result)
	}
}
