package sandbox

import (
	"fmt"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/policy"
)

func gvisorBackend(config Config) backend {
	return backend{
		program: "runsc",
		install: "install a runsc of 2026 or later with scripts/install-runsc, or as gvisor.dev/docs/user_guide/install says",
		// gVisor's kernel enforces the limit on processes. Behind each of them stand a few host threads.
		overhead: overhead{memory: 64 * policy.MiB, pids: 256 + 4*config.Limits.PIDs},
		open: func(h *Host, g *cgroup.Group, spec Spec) (instance, error) {
			return openContainer(h, g, spec, gvisor{})
		},
	}
}

// gvisor runs a step on gVisor's kernel and network stack.
type gvisor struct{}

func (gvisor) configure(c *container, spec *specs.Spec) (err error) {
	for _, m := range c.files.Mounts {
		spec.Mounts = append(spec.Mounts, bindMount(m))
	}
	pids := uint64(c.host.config.Limits.PIDs)
	spec.Process.Rlimits = append(spec.Process.Rlimits, specs.POSIXRlimit{Type: "RLIMIT_NPROC", Soft: pids, Hard: pids})
	if spec.Linux.Seccomp, err = seccompFilter(); err != nil {
		return err
	}
	// runsc turns every refusal into EPERM, but glibc needs ENOSYS from clone3 to start a thread with
	// clone. That is what a traced call returns when there is no tracer.
	for i, rule := range spec.Linux.Seccomp.Syscalls {
		if rule.ErrnoRet != nil && *rule.ErrnoRet == uint(unix.ENOSYS) {
			spec.Linux.Seccomp.Syscalls[i] = specs.LinuxSyscall{Names: rule.Names, Action: specs.ActTrace}
		}
	}
	return nil
}

func (gvisor) flags(b bundle) []string {
	network := "--network=none"
	if b.networked {
		network = "--network=sandbox"
	}
	return []string{
		"--root", b.state(), network, "--pod-init-config", b.traceConfig(), "--oci-seccomp", "--host-uds=none", "--host-fifo=none",
		"--ignore-cgroups", // it is born in the sandbox's
		"--overlay2=none",  // writes go to the sandbox's storage, where they count and last
	}
}

func (g gvisor) command(b bundle) (args, env []string) {
	return append(g.flags(b), "run", "--pass-fd=3:3", "--pass-fd=4:4", "--pid-file", b.pidFile(), "--bundle", b.dir, b.id), nil
}

func (gvisor) attend(c *container, b bundle) (func() (reached, error), error) {
	forks, err := watchForks(c.files, b)
	if err != nil {
		return nil, fmt.Errorf("listen for gVisor's trace: %w", err)
	}
	var link *linkState
	if b.networked {
		if link, err = saveLink(c.files.Outside(rootfs.Network)); err != nil {
			forks.finish()
			return nil, err
		}
	}
	return func() (limits reached, err error) {
		limits.pids = forks.finish()
		if link != nil {
			err = link.restore()
		}
		return limits, err
	}, nil
}

func (gvisor) detaches() bool { return false }

func (g gvisor) terminate(c *container, b bundle, _ *cgroup.Process) {
	cmd := c.command(append(g.flags(b), "kill", "--all", b.id, "TERM"), nil)
	if c.cgroup.Start(cmd, c.files.Enter) != nil {
		return // SIGKILL follows
	}
	defer time.AfterFunc(gracePeriod, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait()
}
