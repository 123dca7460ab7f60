// Package vminit is PID 1 of a microVM's guest.
//
// It confines each step as a container would, but the host relies on none of that: to the host, the
// whole guest is the job.
package vminit

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/wire"
)

// machine is a guest that is ready for steps.
type machine struct {
	conn *wire.Conn
	// These directories are out of the steps' sight.
	cgroup, sysctl *os.Root
	storage        *os.File
}

// Main serves the host until it hangs up. When it returns, the kernel panics and the monitor exits.
func Main() error {
	if _, err := os.Stat(guestmsg.ModulesDir); os.Getpid() != 1 || err != nil {
		return errors.New("this command is the init of a microVM's guest, and runs nowhere else")
	}
	runtime.LockOSThread() // so that spawn never confines the main thread, which can't end
	unix.Umask(0)
	port, err := startKernel()
	if err != nil {
		return err
	}
	m := &machine{conn: wire.New(port, guestmsg.MaxHostFrame)}
	if err := m.boot(); err != nil {
		return err
	}
	unix.Umask(0o022)
	return m.serve()
}

// startKernel loads the drivers and opens the port that leads to the host.
func startKernel() (*os.File, error) {
	for _, m := range [][2]string{{"devtmpfs", "/dev"}, {"proc", "/proc"}, {"sysfs", "/sys"}, {"cgroup2", cgroupDir}} {
		if err := mount(m[0], m[1], m[0], 0, ""); err != nil {
			return nil, err
		}
	}
	modules, _ := filepath.Glob(guestmsg.ModulesDir + "/*")
	for _, path := range modules {
		code, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(code, "")
		}
		if err != nil {
			return nil, fmt.Errorf("load %s: %w", path, err)
		}
	}
	// The driver adds the port in the background, and nothing announces it to us.
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if ports, _ := filepath.Glob("/dev/vport*p1"); len(ports) == 1 {
			if port, err := os.OpenFile(ports[0], os.O_RDWR, 0); err == nil {
				return port, nil
			}
		}
	}
	return nil, errors.New("the kernel found no virtio serial port: it needs ACPI and virtio over MMIO")
}

func (m *machine) boot() error {
	// A read before the host has connected would see the end of the stream; a write waits.
	if err := m.conn.Send(guestmsg.KindReady, nil); err != nil {
		return err
	}
	kind, payload, err := m.conn.Receive()
	if err != nil {
		return err
	}
	var b guestmsg.Boot
	if err := json.Unmarshal(payload, &b); err != nil || kind != guestmsg.KindBoot || b.Version != guestmsg.VMVersion {
		return errors.New("the host's first message is not one of this release")
	}
	now := unix.NsecToTimeval(b.Time.UnixNano())
	if err := errors.Join(unix.Settimeofday(&now), unix.Sethostname([]byte(b.Hostname))); err != nil {
		return err
	}
	for _, setUp := range []func(guestmsg.Boot) error{m.limit, m.connect, m.enterRoot} {
		if err := setUp(b); err != nil {
			return err
		}
	}
	return m.conn.Send(guestmsg.KindReady, nil)
}

// serve reads the host's frames. It never waits for a step, so that a signal always gets through.
func (m *machine) serve() error {
	var current *running
	for {
		kind, payload, err := m.conn.Receive()
		if err != nil {
			return err
		}
		if kind != guestmsg.KindStep {
			if current != nil {
				current.handle(kind, payload)
			}
			continue
		}
		var step guestmsg.Step
		if err := json.Unmarshal(payload, &step); err != nil {
			return err
		}
		if current, err = m.start(step); err != nil {
			return err
		}
	}
}

func mount(source, target, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}
