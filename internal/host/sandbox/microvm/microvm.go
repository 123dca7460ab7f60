// Package microvm runs a sandbox as a guest of QEMU: its disks, its link to the gate and the confined monitor.
package microvm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"

	"triagebox/internal/cgroup"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/internal/wire"
)

const (
	// Install says how to get QEMU.
	Install = "install it with `apt-get install qemu-system-x86` or `dnf install qemu-system-x86-core`"
	// GracePeriod is how long a cancelled step has between SIGTERM and SIGKILL.
	GracePeriod = 2 * time.Second
	// guestReserve is the guest's memory beyond the policy's: its kernel, and our binary twice while it unpacks.
	guestReserve = 256 * policy.MiB
	// monitorReserve is what QEMU needs beside the guest's memory.
	monitorReserve = 192 * policy.MiB
	// bootTimeout is for a whole CPU. It is spent only on a guest that hangs.
	bootTimeout = 2 * time.Minute
	kvmDevice   = "/dev/kvm"
	withoutKVM  = "turn on virtualisation for this host, or set sandbox.emulate = true to use slow software emulation"
)

// ErrKilled says that a whole sandbox died under its step.
var ErrKilled = errors.New("the sandbox was killed while the step ran")

// Config describes a guest, and where its monitor runs.
type Config struct {
	Program, StateDir string
	Emulate           bool
	Limits            policy.Limits
	// HostUID is the sandbox user's on the host. The monitor has HostUID+2.
	HostUID int
	Cgroup  *cgroup.Group
}

// Step has the fields of a sandbox's step, with every default filled in.
type Step struct {
	Args, Env      []string
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Offline        bool
	Inspect        func(pid int)
}

// MemoryOverhead is what a guest and its monitor need beyond the policy's memory.
func MemoryOverhead(l policy.Limits) policy.Size { return guestMemory(l) - l.Memory + monitorReserve }

// guestMemory leaves room for the kernel's record of each page.
func guestMemory(l policy.Limits) policy.Size {
	return (l.Memory + l.Memory/32 + guestReserve) / policy.MiB * policy.MiB
}

// Check looks for what a guest needs beside QEMU.
func Check(stateDir string, emulate bool) error {
	if runtime.GOARCH != "amd64" {
		return errors.New(`QEMU has its microvm machine on x86-64 only: set sandbox.runtime to "gvisor"`)
	}
	if _, err := exec.LookPath(diskPacker); err != nil {
		return fmt.Errorf("the microVM needs %s for its disks: install it with `apt-get install squashfs-tools` or `dnf install squashfs-tools`", diskPacker)
	}
	if _, err := os.Stat(GuestDir(stateDir)); errors.Is(err, os.ErrNotExist) {
		return errors.New("the microVM has no guest kernel yet: run `sudo triagebox image prepare-microvm`")
	}
	if _, err := os.Stat(kvmDevice); err != nil && !emulate {
		return errors.New("the microVM needs KVM, and this host has no " + kvmDevice + ": " + withoutKVM)
	}
	return nil
}

// VM is a sandbox in a guest of its own. The guest boots for the first step, once the sources are
// filled in, and lives until Close, since its memory holds what the steps wrote.
type VM struct {
	config  Config
	spec    rootfs.Spec
	link    *tapLink // nil without a network
	monitor *monitor // nil before the first step
	// lost is why no further step can run.
	lost error
}

// Open reports a missing source now, as other runtimes do.
func Open(config Config, spec rootfs.Spec) (*VM, error) {
	vm, err := &VM{config: config, spec: spec}, rootfs.CheckSources(spec)
	if err == nil && spec.Network != nil {
		vm.link, err = newTapLink(spec.Network)
	}
	return vm, err
}

// Close ends the guest.
func (vm *VM) Close() {
	if vm.monitor != nil {
		vm.monitor.close()
	}
	if vm.link != nil {
		vm.link.close()
	}
}

// Run runs one step.
func (vm *VM) Run(ctx context.Context, step Step) (end guestmsg.Exit, err error) {
	if vm.lost != nil {
		return end, fmt.Errorf("the microVM is gone, with all that earlier steps wrote: %s", vm.lost.Error())
	}
	if vm.monitor == nil {
		if vm.monitor, err = vm.boot(ctx); err != nil {
			return end, err
		}
	}
	if vm.link != nil && !step.Offline {
		defer func() {
			if failure := vm.link.unplug(); failure != nil {
				vm.abandon(failure)
				err = errors.Join(err, failure)
			}
		}()
		if err := vm.link.plug(); err != nil {
			return end, err
		}
	}
	inspected := make(chan struct{})
	go func() {
		defer close(inspected)
		if step.Inspect != nil {
			step.Inspect(vm.monitor.cmd.Process.Pid)
		}
	}()
	exchange := newExchange(vm.monitor.conn, step)
	exit, err := exchange.run(ctx, vm.monitor.kill)
	<-inspected
	if err != nil {
		vm.abandon(err)
		return end, err
	}
	return exit, exchange.outputErr
}

func (vm *VM) abandon(reason error) {
	vm.lost = reason
	vm.monitor.close()
}

func (vm *VM) boot(ctx context.Context) (*monitor, error) {
	config := vm.config
	media, err := makeMedia(ctx, config, vm.spec)
	defer media.close()
	if err != nil {
		return nil, fmt.Errorf("make the microVM's disks: %w", err)
	}
	m, err := startMonitor(config, media, vm.link)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w: %s", config.Program, err, Install)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(float64(bootTimeout)/min(config.Limits.CPUs, 1)), errors.New("it took too long"))
	defer cancel()
	defer context.AfterFunc(ctx, m.kill)()

	if err = awaitReady(m.conn); err == nil {
		err = guestmsg.SendJSON(m.conn, guestmsg.KindBoot, guestmsg.Boot{
			Version: guestmsg.VMVersion, Time: time.Now(), Hostname: rootfs.Hostname, Layers: media.layers, Mounts: media.mounts, Network: vm.link != nil,
			Memory: int64(config.Limits.Memory), PIDs: config.Limits.PIDs, Disk: int64(config.Limits.Disk), Inodes: config.Limits.Inodes,
		})
	}
	if err == nil {
		err = awaitReady(m.conn)
	}
	if err == nil {
		return m, nil
	}
	m.close()
	advice := "run `sudo triagebox image prepare-microvm` with a current kernel"
	if !config.Emulate {
		advice += "; if KVM is at fault, " + withoutKVM
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, fmt.Errorf("the microVM didn't boot (%s): %s: %s", err.Error(), cmp.Or(text.Line(m.console.String(), 600), "it printed nothing"), advice)
}

func awaitReady(conn *wire.Conn) error {
	kind, _, err := conn.Receive()
	if err == nil && kind != guestmsg.KindReady {
		err = fmt.Errorf("a frame of kind %d", kind)
	}
	return err
}
