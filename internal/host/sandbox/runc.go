package sandbox

import (
	"fmt"
	"os"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/host/sandbox/rootfs"
)

func runcBackend() backend {
	return backend{
		program: "runc",
		install: "install it with `apt-get install runc` or `dnf install runc`",
		open:    func(h *Host, g *cgroup.Group, spec Spec) (instance, error) { return openContainer(h, g, spec, runc{}) },
	}
}

// runc runs a step on the host's kernel.
type runc struct{}

func (runc) configure(_ *container, spec *specs.Spec) (err error) {
	// The sandbox's other mounts come with the root, and the user namespace locks their flags.
	spec.Mounts = append(spec.Mounts, bindMount(rootfs.Placed{Target: rootfs.SharedMemory, Writable: true}))
	spec.Linux.MaskedPaths = []string{
		"/proc/acpi", "/proc/asound", "/proc/cmdline", "/proc/interrupts", "/proc/kcore", "/proc/keys",
		"/proc/latency_stats", "/proc/sched_debug", "/proc/scsi", "/proc/timer_list",
	}
	spec.Linux.ReadonlyPaths = []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"}
	spec.Linux.Seccomp, err = seccompFilter()
	return err
}

// command detaches runc, so that a waiting step costs no memory for it. With --rootless it accepts that
// the sandbox's cgroups are read-only; it is born in the sandbox's, and so is the step.
func (runc) command(b bundle) (args, env []string) {
	args = []string{"--root", b.state(), "--rootless=true", "run", "--detach", "--preserve-fds=2", "--pid-file", b.pidFile(), "--bundle", b.dir, b.id}
	return args, []string{"GOMAXPROCS=1"} // its threads count towards the job's limit while it runs
}

func (runc) attend(*container, bundle) (func() (reached, error), error) {
	return func() (reached, error) { return reached{}, nil }, nil
}

func (runc) detaches() bool { return true }

func (runc) terminate(c *container, _ bundle, init *cgroup.Process) {
	namespace := func(pid int) string {
		link, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", pid))
		return link
	}
	if ours := namespace(init.PID); ours != "" {
		c.cgroup.Signal(unix.SIGTERM, func(pid int) bool { return namespace(pid) == ours })
	}
}
