package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Process is a hold on a process that need not be our child.
type Process struct {
	PID   int
	pidfd int
}

// Hold takes hold of a process.
func Hold(pid int) (*Process, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, fmt.Errorf("open process %d: %w", pid, err)
	}
	return &Process{pid, pidfd}, nil
}

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = unix.PidfdSendSignal(p.pidfd, signal, nil, 0) }

// Wait returns when the process has ended. It reaps an orphan that has come to us as PID 1.
func (p *Process) Wait() {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	_ = unix.Waitid(unix.P_PIDFD, p.pidfd, nil, unix.WEXITED|unix.WNOHANG, nil) // ECHILD: another's to reap
}

// Release ends the hold.
func (p *Process) Release() { _ = unix.Close(p.pidfd) }

// Parent returns the id of a process's parent, or 0.
func Parent(pid int) int {
	return int(Counter(strings.ReplaceAll(readControl(fmt.Sprintf("/proc/%d", pid), "status"), "\t", " "), "PPid:"))
}

// processes lists the members that this PID namespace can see.
func (c *Group) processes() []int {
	var pids []int
	for field := range strings.FieldsSeq(readControl(c.Dir(), "cgroup.procs")) {
		// On cgroup v1 we are listed too, until the thread in Start has gone.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// Hold takes hold of the members that match. It looks again afterwards, so that a reused pid is never
// mistaken for one.
func (c *Group) Hold(match func(pid int) bool) []*Process {
	var held []*Process
	for _, pid := range c.processes() {
		if p, err := Hold(pid); err == nil {
			held = append(held, p)
		}
	}
	members := c.processes()
	return slices.DeleteFunc(held, func(p *Process) bool {
		if slices.Contains(members, p.PID) && match(p.PID) {
			return false
		}
		p.Release()
		return true
	})
}

// Signal signals the members that match.
func (c *Group) Signal(signal syscall.Signal, match func(pid int) bool) {
	for _, p := range c.Hold(match) {
		p.Signal(signal)
		p.Release()
	}
}

// Kill ends every member.
func (c *Group) Kill() { c.Signal(unix.SIGKILL, func(int) bool { return true }) }
