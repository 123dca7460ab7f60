package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"triagebox/internal/guest/vminit"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/internal/wire"
)

const (
	// guestReserve is the guest's memory beyond the policy's: its kernel, and our binary twice while it unpacks.
	guestReserve = 256 * policy.MiB
	// monitorReserve is what QEMU needs beside the guest's memory.
	monitorReserve = 192 * policy.MiB
	// bootTimeout is for a whole CPU. It is spent only on a guest that hangs.
	bootTimeout = 2 * time.Minute
	kvmDevice   = "/dev/kvm"
	withoutKVM  = "turn on virtualisation for this host, or set sandbox.emulate = true to use slow software emulation"
)

func microvmBackend(config Config) backend {
	return backend{
		program: "qemu-system-x86_64",
		install: "install it with `apt-get install qemu-system-x86` or `dnf install qemu-system-x86-core`",
		// The guest's kernel enforces the policy's limits. The script's guest idles while a replay's runs.
		overhead: overhead{memory: 2 * (guestMemory(config.Limits) - config.Limits.Memory + monitorReserve), pids: 256 + 2*int64(runtime.NumCPU())},
		check:    checkMicroVM,
		open:     openMicroVM,
	}
}

// guestMemory leaves room for the kernel's record of each page.
func guestMemory(l policy.Limits) policy.Size {
	return (l.Memory + l.Memory/32 + guestReserve) / policy.MiB * policy.MiB
}

func checkMicroVM(config Config) error {
	if runtime.GOARCH != "amd64" {
		return errors.New(`QEMU has its microvm machine on x86-64 only: set sandbox.runtime to "gvisor"`)
	}
	if _, err := exec.LookPath(diskPacker); err != nil {
		return fmt.Errorf("the microVM needs %s for its disks: install it with `apt-get install squashfs-tools` or `dnf install squashfs-tools`", diskPacker)
	}
	if _, err := os.Stat(guestDir(config.StateDir)); errors.Is(err, os.ErrNotExist) {
		return errors.New("the microVM has no guest kernel yet: run `sudo triagebox image prepare-microvm`")
	}
	if _, err := os.Stat(kvmDevice); err != nil && !config.Emulate {
		return errors.New("the microVM needs KVM, and this host has no " + kvmDevice + ": " + withoutKVM)
	}
	return nil
}

// microvm is a sandbox in a guest of its own. The guest boots for the first step, once the sources are
// filled in, and lives until close, since its memory holds what the steps wrote.
type microvm struct {
	host    *Host
	spec    Spec
	link    *tapLink // nil without a network
	monitor *monitor // nil before the first step
	// lost is why no further step can run.
	lost error
}

func openMicroVM(h *Host, spec Spec) (instance, error) {
	// Opening the sources now reports a missing one where other runtimes do.
	sources, err := openTree(h.config.HostUID, spec)
	sources.close()
	if err != nil {
		return nil, err
	}
	vm := &microvm{host: h, spec: spec}
	if spec.Network != nil {
		if vm.link, err = newTapLink(spec.Network); err != nil {
			return nil, err
		}
	}
	return vm, nil
}

func (vm *microvm) capacity() capacity {
	return capacity{vm.host.config.Limits.Disk, vm.host.config.Limits.Inodes}
}

func (vm *microvm) close() error {
	if vm.monitor != nil {
		vm.monitor.close()
	}
	if vm.link != nil {
		vm.link.close()
	}
	return nil
}

func (vm *microvm) run(ctx context.Context, step Step) (end ending, err error) {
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
	return ending{int(exit.Code), guestLimits(exit)}, exchange.outputErr
}

func (vm *microvm) abandon(reason error) {
	vm.lost = reason
	vm.monitor.close()
}

func (vm *microvm) boot(ctx context.Context) (*monitor, error) {
	config := vm.host.config
	media, err := makeMedia(ctx, config, vm.spec)
	defer media.close()
	if err != nil {
		return nil, fmt.Errorf("make the microVM's disks: %w", err)
	}
	m, err := startMonitor(vm.host, media, vm.link)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w: %s", vm.host.program, err, vm.host.backend.install)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(bootTimeout)/min(config.Limits.CPUs, 1)))
	defer cancel()
	defer context.AfterFunc(ctx, m.kill)()

	if err = awaitReady(m.conn); err == nil {
		err = vminit.SendJSON(m.conn, vminit.KindBoot, vminit.Boot{
			Version: vminit.Version, Time: time.Now(), Hostname: hostname, Layers: media.layers, Mounts: media.mounts, Network: vm.link != nil,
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
		err = ctx.Err()
	}
	return nil, fmt.Errorf("the microVM didn't boot (%s): %s: %s", err.Error(), cmp.Or(text.Line(m.console.String(), 600), "it printed nothing"), advice)
}

func awaitReady(conn *wire.Conn) error {
	kind, _, err := conn.Receive()
	if err == nil && kind != vminit.KindReady {
		err = fmt.Errorf("a frame of kind %d", kind)
	}
	return err
}
