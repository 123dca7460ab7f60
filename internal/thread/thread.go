// Package thread changes one thread's namespaces and rights, so that a command which it starts is born
// confined while the rest of the process stays as it was.
package thread

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// PrivateMounts gives the calling thread a mount namespace that shares no later change with the host's.
func PrivateMounts() error {
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return fmt.Errorf("make a mount namespace: %w: triagebox needs root with CAP_SYS_ADMIN", err)
	}
	return StopPropagation()
}

// StopPropagation is PrivateMounts for a process that was born in a mount namespace of its own.
func StopPropagation() error {
	return os.NewSyscallError("make mounts private", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
}

// Disposable runs f on a thread that ends with it, so f may change the thread's namespaces and
// cgroups. Goroutines that f starts don't share those changes; commands do.
func Disposable(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread never ends. While it is held here, the next try gets another.
			defer runtime.UnlockOSThread()
			done <- Disposable(f)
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

// ForbidPrivileges sees to it that what the calling thread starts as a user other than root can never
// hold a capability.
func ForbidPrivileges() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // past the last that this kernel knows
			return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		}
		if err != nil {
			return os.NewSyscallError("prctl", err)
		}
	}
}
