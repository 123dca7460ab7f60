package vminit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/tmpfs"
)

const cgroupDir = "/cgroup"

// limit makes the one cgroup of all steps, so that what an earlier step wrote still counts as memory.
func (m *machine) limit(b guestmsg.Boot) (err error) {
	const steps = cgroupDir + "/steps"
	if err := errors.Join(os.WriteFile(cgroupDir+"/cgroup.subtree_control", []byte("+memory +pids"), 0), os.Mkdir(steps, 0o755)); err != nil {
		return fmt.Errorf("make the steps' cgroup: %w", err)
	}
	if m.cgroup, err = os.OpenRoot(steps); err != nil {
		return err
	}
	if m.sysctl, err = os.OpenRoot("/proc/sys"); err != nil {
		return err
	}
	return errors.Join(
		write(m.cgroup, "memory.max", fmt.Sprint(b.Memory)),
		write(m.cgroup, "pids.max", fmt.Sprint(b.PIDs)),
		// The filter can't see the flags of clone3.
		write(m.sysctl, "user/max_user_namespaces", "0"),
		write(m.sysctl, "kernel/dmesg_restrict", "1"),
		// Or one large allocation would just fail, and the job would not be told which limit to raise.
		write(m.sysctl, "vm/overcommit_memory", "1"),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1 << 16, Max: 1 << 16}),
		// The kernel derives this one from the size of memory, and it might undercut the policy's.
		unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}),
	)
}

func write(dir *os.Root, name, value string) error { return dir.WriteFile(name, []byte(value), 0) }

// signal reaches every process but us, since all others are the step's.
func signal(s unix.Signal) { _ = unix.Kill(-1, s) }

// watch returns a function that ends the watch, and encodes the Exit of a step with that code.
func (m *machine) watch() (finish func(code uint8) []byte) {
	totals := func() (kills, forks int64) {
		memory, _ := m.cgroup.ReadFile("memory.events")
		pids, _ := m.cgroup.ReadFile("pids.events")
		return cgroup.Counter(string(memory), "oom_kill"), cgroup.Counter(string(pids), "max")
	}
	killsBefore, forksBefore := totals()
	full := tmpfs.Watch(m.storage)
	return func(code uint8) []byte {
		kills, forks := totals()
		exit := guestmsg.Exit{Code: code, OOMKill: kills > killsBefore, RefusedFork: forks > forksBefore, Full: full(code != 0)}
		payload, _ := binary.Append(nil, binary.BigEndian, exit) // every field has a fixed size
		return payload
	}
}
