package microvm

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/internal/thread"
	"triagebox/internal/wire"
)

// monitor is a running QEMU. It has a user of its own, no capabilities, a seccomp filter, and a root with
// the host's programs and nothing else. Its disks, its tap and its socket are descriptors that it inherits.
type monitor struct {
	cmd    *exec.Cmd
	socket *os.File
	conn   *wire.Conn
	// console keeps the start of what QEMU and the guest's kernel print, which says why a boot failed.
	console text.Ends
	closing sync.Once
}

func startMonitor(config Config, media *media, link *tapLink) (*monitor, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	m := &monitor{socket: os.NewFile(uintptr(pair[0]), "guest"), console: text.Ends{Head: 2048}}
	m.conn = wire.New(m.socket, guestmsg.MaxGuestFrame)
	theirs := os.NewFile(uintptr(pair[1]), "host")
	defer rootfs.CloseAll(theirs)

	// QEMU finds its firmware from its own real path.
	program, err := filepath.EvalSymlinks(config.Program)
	if err == nil {
		uid := uint32(config.HostUID + 2)
		m.cmd = &exec.Cmd{
			Path: program, Args: []string{program}, Env: []string{}, Stdout: &m.console, Stderr: &m.console,
			SysProcAttr: &syscall.SysProcAttr{
				Setsid: true, Credential: &syscall.Credential{Uid: uid, Gid: uid},
				Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
			},
		}
		describeMachine(m.cmd, config, media, link, theirs)
		err = config.Cgroup.Start(m.cmd, func() error { return confineMonitor(program, int(uid), !config.Emulate, link) })
	}
	if err != nil {
		rootfs.CloseAll(m.socket)
		return nil, err
	}
	return m, nil
}

// describeMachine adds QEMU's arguments: a machine without PCI, display or monitor socket.
func describeMachine(cmd *exec.Cmd, config Config, media *media, link *tapLink, socket *os.File) {
	add := func(args ...string) { cmd.Args = append(cmd.Args, args...) }
	pass := func(file *os.File) int {
		cmd.ExtraFiles = append(cmd.ExtraFiles, file)
		return 2 + len(cmd.ExtraFiles)
	}
	path := func(file *os.File) string { return fmt.Sprint("/proc/self/fd/", pass(file)) }

	kernelArgs := "console=ttyS0 loglevel=1 panic=-1 reboot=t edd=off cryptomgr.notests init_on_alloc=0 rdinit=" + guestmsg.Program
	if config.Emulate {
		// One CPU, since bringing up more costs seconds when they are emulated.
		add("-accel", "tcg,tb-size=64", "-cpu", "max,la57=off")
		kernelArgs += " " + emulatedClock()
	} else {
		add("-accel", "kvm", "-cpu", "host,vmx=off,svm=off", "-smp", fmt.Sprint(min(int(math.Ceil(config.Limits.CPUs)), runtime.NumCPU(), 255)))
	}
	add("-machine", "microvm,acpi=on,rtc=on,dump-guest-core=off,mem-merge=off", "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny",
		"-m", fmt.Sprint(int64(guestMemory(config.Limits)/policy.MiB)),
		"-kernel", path(media.kernel), "-initrd", path(media.initramfs), "-append", kernelArgs+" -- "+guestmsg.VMInit,
		"-serial", "stdio", "-global", "virtio-mmio.force-legacy=false",
		"-device", "virtio-balloon-device,free-page-reporting=on",
		"-chardev", fmt.Sprint("socket,id=host,fd=", pass(socket)),
		"-device", "virtio-serial-device,max_ports=2", "-device", "virtserialport,chardev=host,nr=1")
	for _, d := range media.disks {
		add("-drive", fmt.Sprintf("id=%s,file=%s,format=raw,if=none,readonly=on,file.locking=off", d.name, path(d.file)),
			"-device", fmt.Sprintf("virtio-blk-device,drive=%s,serial=%[1]s", d.name))
	}
	if link != nil {
		add("-netdev", fmt.Sprint("tap,id=gate,fd=", pass(link.device)), "-device", "virtio-net-device,netdev=gate,mac="+inside.SandboxMAC)
	}
}

// confineMonitor prepares the thread that starts QEMU.
func confineMonitor(program string, uid int, kvm bool, link *tapLink) error {
	var err error
	if link != nil {
		err = unix.Setns(int(link.namespace.Fd()), unix.CLONE_NEWNET)
	} else {
		err = unix.Unshare(unix.CLONE_NEWNET)
	}
	if err != nil {
		return fmt.Errorf("enter the sandbox's network: %w", err)
	}
	if err := thread.PrivateMounts(); err != nil {
		return err
	}
	devices := []string{os.DevNull, "/dev/urandom"}
	if kvm {
		devices = append(devices, kvmDevice)
	}
	if err := rootfs.MakeProgramRoot(program, uid, devices); err != nil {
		return fmt.Errorf("make the monitor's root: %w", err)
	}
	if err := errors.Join(unix.Chdir(rootfs.Base), unix.PivotRoot(".", "."), unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/")); err != nil {
		return fmt.Errorf("enter the monitor's root: %w", err)
	}
	return thread.ForbidPrivileges()
}

// kill also breaks the connection, since that needs no help from the process.
func (m *monitor) kill() {
	_ = m.cmd.Process.Kill()
	rootfs.CloseAll(m.socket)
}

func (m *monitor) close() {
	m.closing.Do(func() {
		m.kill()
		_ = m.cmd.Wait() // we killed it
	})
}
