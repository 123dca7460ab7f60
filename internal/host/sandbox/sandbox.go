// Package sandbox confines a job's steps.
//
// A job makes one Host, which opens a Sandbox for the probes, one for the script and one for each replay.
// Several may be open at once, and each has a cgroup with the whole of the policy's limits. A Sandbox runs
// Steps one after another: what they write lasts until Close, and their processes end with the Step.
//
// The caller must be root. It should be PID 1 of a PID namespace, so that its death ends every step.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"sync"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
)

// Spec describes a sandbox's files.
type Spec = rootfs.Spec

// Mount is a directory of the host's in a sandbox.
type Mount = rootfs.Mount

// Image is a sandbox's root.
type Image = rootfs.Image

// Builtin describes the built-in image.
func Builtin() (Image, error) { return rootfs.Builtin() }

// Step is one command.
type Step struct {
	// Args[0] is looked up on the step's PATH. A command that is missing exits with 127.
	Args []string
	// Env overrides the image's variables and the defaults for PATH, HOME and USER.
	Env []string
	// Dir defaults to the user's home.
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Offline leaves the step only a loopback.
	Offline bool
	// Inspect runs beside the step, with a host process that lives until Inspect returns. On runc that is
	// the step's PID 1, which has the step's user, filter, namespaces and cgroup. On other runtimes it is
	// the process that holds the guest's kernel.
	Inspect func(pid int)
}

// Result says how a step ended.
type Result struct {
	// ExitCode is 128 plus the signal's number for a step that a signal ended.
	ExitCode int
	// Limits are those that the step ran into, whether or not it failed.
	Limits []Limit
}

// Sandbox is a root filesystem with its inputs and its writable storage.
type Sandbox struct {
	host *Host
	// cgroup outlasts a step, because what one step wrote stays in memory for the next.
	cgroup   *cgroup.Group
	capacity capacity
	image    Image

	mu       sync.Mutex // held while a step runs
	instance instance   // nil once closed
}

// Run runs a step and ends every process that it started. An error means that the runtime failed or
// that ctx ended, never that the command did. When ctx ends, the step gets SIGTERM and, after a grace
// period, SIGKILL.
func (s *Sandbox) Run(ctx context.Context, step Step) (Result, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instance == nil {
		return Result{}, errors.New("the sandbox is closed")
	}
	if err := context.Cause(ctx); err != nil {
		return Result{}, err
	}
	step, err := completeStep(step, s.image)
	if err != nil {
		return Result{}, err
	}
	before, err := s.cgroup.Events()
	if err != nil {
		return Result{}, err
	}
	end, runErr := s.instance.run(ctx, step)
	after, err := s.cgroup.Events()
	result := Result{ExitCode: end.exitCode, Limits: end.limits.add(before, after).describe(s.host.config.Limits)}
	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case errors.Is(runErr, errKilled) && result.stoppedByLimit():
		result.ExitCode = exitKilled
		return result, err
	case runErr != nil:
		for _, limit := range result.Limits {
			runErr = fmt.Errorf("%w; %s", runErr, limit.Message)
		}
	}
	return result, errors.Join(runErr, err)
}

// Close discards what the steps wrote. It waits for a running step and is safe to repeat.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.instance == nil {
		return nil
	}
	s.instance.Close()
	s.instance = nil
	return s.cgroup.Remove()
}

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// completeStep fills in the defaults, so that every runtime gets the same step.
func completeStep(step Step, image Image) (Step, error) {
	if len(step.Args) == 0 || step.Args[0] == "" {
		return step, errors.New("the step names no command")
	}
	if step.Dir == "" {
		step.Dir = inside.Home
	}
	if !path.IsAbs(step.Dir) {
		return step, fmt.Errorf("the step's directory %q is not an absolute path", step.Dir)
	}
	if step.Stdout == nil {
		step.Stdout = io.Discard
	}
	if step.Stderr == nil {
		step.Stderr = io.Discard
	}
	step.Env = environment(image, step.Env)
	for _, entry := range step.Env {
		if name, _, _ := strings.Cut(entry, "="); strings.ContainsRune(entry, 0) || len(entry) >= maxVariable {
			return step, fmt.Errorf("the variable %q holds a NUL byte or is over the kernel's 128 KiB: pass it as a file", name)
		}
	}
	return step, nil
}

// maxVariable is the kernel's MAX_ARG_STRLEN.
const maxVariable = 128 << 10

// environment merges variables. An image's HOME and USER describe its own user, so ours replace them.
func environment(image Image, step []string) []string {
	var merged []string
	index := map[string]int{}
	set := func(entries ...string) {
		for _, entry := range entries {
			name, _, ok := strings.Cut(entry, "=")
			if i, seen := index[name]; ok && seen {
				merged[i] = entry
			} else if ok && name != "" {
				index[name] = len(merged)
				merged = append(merged, entry)
			}
		}
	}
	set("PATH=" + defaultPath)
	setPath := func(value string) { set("PATH=" + strings.ReplaceAll(value, "$PATH", merged[0][len("PATH="):])) }
	for _, entry := range image.Env {
		if value, ok := strings.CutPrefix(entry, "PATH="); ok {
			setPath(value)
		} else {
			set(entry)
		}
	}
	if setPath(inside.BinDir + ":$PATH"); image.Root != "" {
		setPath("$PATH:" + rootfs.Applets)
	}
	set("HOME="+inside.Home, "USER="+inside.User)
	set(step...)
	return merged
}
