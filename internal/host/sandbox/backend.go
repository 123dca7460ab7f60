package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/microvm"
	"triagebox/internal/policy"
)

// gracePeriod is how long a cancelled step has between SIGTERM and SIGKILL.
const gracePeriod = microvm.GracePeriod

const exitKilled = 128 + 9

// errKilled says that a whole sandbox died under its step. Where a limit explains that, Run makes it
// the step's exit code.
var errKilled = microvm.ErrKilled

// backend describes a runtime.
type backend struct {
	// program is looked up when the policy gives no path, and install says how to get it.
	program, install string
	overhead         overhead
	// check, if set, looks for what else the runtime needs. It runs for every job, so it is cheap.
	check func(Config) error
	open  func(*Host, *cgroup.Group, Spec) (instance, error)
}

// instance is a runtime's side of one Sandbox. Its methods are never called at the same time.
type instance interface {
	// run gets a step with every default filled in, and starts its processes in the sandbox's cgroup.
	run(context.Context, Step) (ending, error)
	capacity() capacity
	Close()
}

// ending is how a step ended. Its limits are those that the cgroup can't see.
type ending struct {
	exitCode int
	limits   reached
}

// capacity is the size of a sandbox's writable storage.
type capacity struct {
	bytes  policy.Size
	inodes int64
}

// overhead is what a runtime's own kernel may use beyond the policy's limits.
type overhead struct {
	memory policy.Size
	pids   int64
}

func (o overhead) add(l policy.Limits) policy.Limits {
	l.Memory += o.memory
	l.PIDs += o.pids
	return l
}

func (o overhead) remove(l policy.Limits) policy.Limits {
	l.Memory = max(l.Memory-o.memory, cgroup.Unlimited)
	l.PIDs = max(l.PIDs-o.pids, cgroup.Unlimited)
	return l
}

func backendFor(config Config) (backend, error) {
	switch config.Runtime {
	case policy.Runc:
		return runcBackend(), nil
	case policy.GVisor:
		return gvisorBackend(config), nil
	case policy.MicroVM:
		return microvmBackend(config), nil
	default:
		return backend{}, fmt.Errorf("sandbox.runtime: %q is not a runtime: use runc, gvisor or microvm", config.Runtime)
	}
}

// findRuntime returns the runtime that the policy names, or an error. It never picks another.
func findRuntime(config Config) (backend, string, error) {
	b, err := backendFor(config)
	if err != nil {
		return b, "", err
	}
	name, problem := b.program, b.program+" is not on PATH"
	if config.RuntimePath != "" {
		name, problem = config.RuntimePath, fmt.Sprintf("sandbox.runtime_path %q is not a program", config.RuntimePath)
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return b, "", fmt.Errorf("sandbox.runtime is %q, but %s: %s", config.Runtime, problem, b.install)
	}
	if program, err = filepath.Abs(program); err == nil && b.check != nil {
		err = b.check(config)
	}
	return b, program, err
}

// Check says whether the runtime is installed and usable, by running a command in a sandbox. Without
// root it only checks that the runtime starts.
func Check(config Config) (err error) {
	b, program, err := findRuntime(config)
	if err != nil {
		return err
	}
	if _, err := askVersion(program); err != nil {
		return fmt.Errorf("%w: %s", err, b.install)
	}
	if os.Geteuid() != 0 {
		return nil
	}
	config = config.Alone()
	if config.Limits == (policy.Limits{}) {
		config.Limits = policy.Limits{Memory: 512 * policy.MiB, CPUs: 1, PIDs: 64, Disk: 16 * policy.MiB, Inodes: 1024}
	}
	host, err := NewHost(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Close()) }()
	sandbox, err := host.Open(Spec{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), 2*time.Minute, errors.New("a command in the sandbox did not end in 2 minutes"))
	defer cancel()
	result, err := sandbox.Run(ctx, Step{Args: []string{"true"}})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("`true` exited with %d in a sandbox on %s: %s", result.ExitCode, program, b.install)
	}
	return err
}

// Alone completes a Config for sandboxes that belong to no job.
func (c Config) Alone() Config {
	const uid = 2_100_000_000 // beyond the ranges that distributions hand out
	c.Name, c.HostUID = fmt.Sprintf("check-%d-%d", os.Getpid(), time.Now().UnixNano()), cmp.Or(c.HostUID, uid)
	return c
}
