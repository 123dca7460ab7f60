package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/policy"
	"triagebox/internal/tmpfs"
)

// engine is what differs between OCI runtimes.
type engine interface {
	// configure completes a step's spec.
	configure(*container, *specs.Spec) error
	// attend is called before the runtime starts. The function that it returns is called once the step's
	// processes are gone, and names limits that only the engine can see.
	attend(*container, bundle) (finish func() (reached, error), err error)
	// command returns the runtime's arguments, and variables for the runtime alone.
	command(bundle) (args, env []string)
	// detaches says whether the runtime exits once the step has started.
	detaches() bool
	// terminate sends SIGTERM to the step's processes.
	terminate(*container, bundle, *cgroup.Process)
}

// container is a sandbox on an OCI runtime. Each step is a new container on the same files.
type container struct {
	host   *Host
	cgroup *cgroup.Group
	files  *rootfs.Namespace
	engine engine
}

// bundle is one container and its directory in the sandbox's mount namespace.
type bundle struct {
	id, dir   string
	networked bool
}

func (b bundle) state() string   { return b.dir + "/state" }
func (b bundle) pidFile() string { return b.dir + "/pid" }

func openContainer(h *Host, group *cgroup.Group, spec Spec, e engine) (instance, error) {
	s, err := rootfs.Open(h.config.HostUID, h.config.Limits, spec)
	if err != nil {
		return nil, err
	}
	return &container{h, group, s, e}, nil
}

func (c *container) capacity() capacity {
	stat := tmpfs.Stat(c.files.Storage)
	return capacity{policy.Size(stat.Blocks) * policy.Size(stat.Bsize), int64(stat.Files)}
}

func (c *container) Close() { c.files.Close() }

func (c *container) run(ctx context.Context, step Step) (ending, error) {
	id := rand.Text()
	b := bundle{id, rootfs.Base + "/" + id, c.files.Networked && !step.Offline}
	defer func() { _ = os.RemoveAll(c.files.Outside(b.dir)) }() // at worst it goes with the sandbox
	if err := c.writeBundle(b, step); err != nil {
		return ending{}, err
	}
	pipes, err := newStreams(step, c.host.config.HostUID)
	if err != nil {
		return ending{}, err
	}
	defer pipes.close()
	finishEngine, err := c.engine.attend(c, b)
	if err != nil {
		return ending{}, err
	}
	finishWatch := tmpfs.Watch(c.files.Storage)
	code, err := c.execute(ctx, b, step, pipes)
	limits, finishErr := finishEngine()
	limits.storage = finishWatch(code != 0)
	return ending{code, limits}, errors.Join(err, finishErr)
}

func (c *container) writeBundle(b bundle, step Step) error {
	spec := ociSpec(c.host.config.HostUID, b.networked, step)
	if err := c.engine.configure(c, spec); err != nil {
		return err
	}
	config, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	if err := os.Mkdir(c.files.Outside(b.dir), 0o711); err != nil {
		return err
	}
	return os.WriteFile(c.files.Outside(b.dir+"/config.json"), config, 0o600)
}

// command runs the runtime in a session of its own, away from the caller's terminal and variables.
func (c *container) command(args, env []string) *exec.Cmd {
	return &exec.Cmd{
		Path:        c.host.program,
		Args:        append([]string{c.host.program}, args...),
		Env:         append(env, "PATH="+defaultPath),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
}

func (c *container) execute(ctx context.Context, b bundle, step Step, pipes *streams) (int, error) {
	init, waitRuntime, err := c.launch(ctx, b, pipes)
	if err != nil {
		return 0, err
	}
	defer init.Release()
	pipes.relay(step)

	var helpers sync.WaitGroup
	if step.Inspect != nil {
		helpers.Go(func() { step.Inspect(init.PID) })
	}
	ended := make(chan struct{})
	helpers.Go(func() { c.stopOnCancel(ctx, b, init, ended) })
	code, err := pipes.exitCode()
	close(ended)
	helpers.Wait()

	// When PID 1 ends, the kernel kills the rest of its namespace.
	rootfs.CloseAll(pipes.hold)
	overdue := time.AfterFunc(gracePeriod, func() { init.Signal(unix.SIGKILL) })
	_ = waitRuntime() // its status is PID 1's, not the step's
	init.Wait()
	overdue.Stop()
	return code, errors.Join(err, pipes.drain())
}

// launch returns once init.sh runs. Anything that goes wrong before that is the runtime's failure.
func (c *container) launch(ctx context.Context, b bundle, pipes *streams) (init *cgroup.Process, waitRuntime func() error, err error) {
	cmd := c.command(c.engine.command(b))
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = pipes.child[0], pipes.child[1], pipes.child[2], pipes.child[3:]
	err = c.cgroup.Start(cmd, c.files.Enter)
	rootfs.CloseAll(pipes.child[:]...)
	if err != nil {
		return nil, nil, fmt.Errorf("start %s: %w: %s", c.host.program, err, c.host.backend.install)
	}
	waitRuntime = sync.OnceValue(cmd.Wait)
	// A cancelled start may finish, so that there is a whole container to stop. A stuck one may not.
	abandon := func() { _ = pipes.status.SetReadDeadline(time.Now().Add(gracePeriod)) }
	stop := context.AfterFunc(ctx, abandon)
	ready := pipes.ready()
	if !stop() {
		defer abandon()
	}
	if ready && (!c.engine.detaches() || waitRuntime() == nil) {
		number, _ := os.ReadFile(c.files.Outside(b.pidFile()))
		pid, _ := strconv.Atoi(string(number))
		if init, err = cgroup.Hold(pid); err == nil {
			return init, c.withChildren(cmd.Process.Pid, waitRuntime), nil
		}
	}
	if ready || ctx.Err() != nil {
		c.cgroup.Kill()
	}
	complaint := pipes.complaint()
	_ = cmd.Process.Kill()
	if status := waitRuntime(); complaint == "" {
		complaint = fmt.Sprintf("it ran nothing (%v)", errors.Join(status, err))
	}
	return nil, nil, fmt.Errorf("%s couldn't start the sandbox: %s: run `triagebox doctor`, or %s", c.host.program, complaint, c.host.backend.install)
}

// withChildren extends the wait for a resident runtime to its children, which it orphans if it is killed.
func (c *container) withChildren(runtime int, wait func() error) func() error {
	if c.engine.detaches() {
		return wait
	}
	children := c.cgroup.Hold(func(pid int) bool { return cgroup.Parent(pid) == runtime })
	return func() error {
		err := wait()
		for _, child := range children {
			child.Signal(unix.SIGKILL)
			child.Wait()
			child.Release()
		}
		return err
	}
}

func (c *container) stopOnCancel(ctx context.Context, b bundle, init *cgroup.Process, ended <-chan struct{}) {
	select {
	case <-ended:
		return
	case <-ctx.Done():
	}
	overdue := time.AfterFunc(gracePeriod, func() { init.Signal(unix.SIGKILL) })
	defer overdue.Stop()
	c.engine.terminate(c, b, init)
	<-ended
}
