package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// onDisposableThread runs f on a thread that ends with it, so f may change the thread's namespaces and
// cgroups. Goroutines that f starts don't share those changes; commands do.
func onDisposableThread(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends. While it is held here, the next try gets another.
			defer runtime.UnlockOSThread()
			done <- onDisposableThread(f)
			return
		}
		if err := unix.Unshare(unix.CLONE_FS); err != nil {
			done <- fmt.Errorf("give a thread its own root and umask: %w", err)
			return
		}
		unix.Umask(0o022)
		done <- f()
	}()
	return <-done
}

// holdForks is for the time that a file is open for writing. Another goroutine's child would keep it open
// until its exec, and till then the file can't be run, nor its mount made read-only.
func holdForks() (release func()) {
	syscall.ForkLock.RLock()
	return syscall.ForkLock.RUnlock
}

// process is a hold on a process that need not be our child.
type process struct {
	pid   int
	pidfd int
}

func holdProcess(pid int) (*process, error) {
	pidfd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, fmt.Errorf("open process %d: %w", pid, err)
	}
	return &process{pid, pidfd}, nil
}

// signal does nothing to a process that has ended.
func (p *process) signal(signal syscall.Signal) { _ = unix.PidfdSendSignal(p.pidfd, signal, nil, 0) }

// wait returns when the process has ended. It reaps an orphan that has come to us as PID 1.
func (p *process) wait() {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	_ = unix.Waitid(unix.P_PIDFD, p.pidfd, nil, unix.WEXITED|unix.WNOHANG, nil) // ECHILD: another's to reap
}

func (p *process) release() { _ = unix.Close(p.pidfd) }

func parentOf(pid int) int {
	return int(counter(strings.ReplaceAll(readControl(fmt.Sprintf("/proc/%d", pid), "status"), "\t", " "), "PPid:"))
}

// closeAll closes files that hold nothing to flush. Some may be nil or closed already.
func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// fdPath names an open file in calls that take only paths, from any mount namespace.
func fdPath(file *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", file.Fd()) }
