// Package netns makes network namespaces that have no name, and works inside them but never in the host's.
package netns

import (
	"errors"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"triagebox/internal/sockets"
)

const threadNamespace = "/proc/thread-self/ns/net"

var errHostNamespace = errors.New("refusing to work in the host's network namespace")

// Namespace is a network namespace, held by descriptor.
type Namespace struct{ File *os.File }

// New makes an empty namespace.
func New() (ns Namespace, err error) {
	err = awayFromHost(
		func() error { return unix.Unshare(unix.CLONE_NEWNET) },
		func() (err error) {
			ns.File, err = os.Open(threadNamespace)
			return err
		})
	if errors.Is(err, unix.EPERM) {
		return ns, fmt.Errorf("%w; run triagebox as root, outside any unprivileged container", err)
	}
	return ns, err
}

// Enter runs fn in the namespace. Sockets that fn opens and commands that it starts are inside too.
// A goroutine that it starts is not.
func (ns Namespace) Enter(fn func() error) error {
	return awayFromHost(func() error { return setns(ns.File) }, fn)
}

// awayFromHost moves a thread with leave and runs fn on it, unless the thread is still in the host's
// namespace. Every rule, route and sysctl that triagebox touches goes through here.
func awayFromHost(leave, fn func() error) error {
	done := make(chan error, 1)
	go func() { // a new goroutine always starts on a thread in the host's namespace
		runtime.LockOSThread()
		host, err := os.Open(threadNamespace)
		if err != nil {
			runtime.UnlockOSThread()
			done <- err
			return
		}
		if err = leave(); err != nil {
			err = fmt.Errorf("enter a network namespace: %w", err)
		} else if err = refuseHost(host); err == nil {
			err = fn()
		}
		// A thread that can't go back stays locked, and ends with this goroutine.
		if setns(host) == nil {
			runtime.UnlockOSThread()
		}
		done <- errors.Join(err, host.Close())
	}()
	return <-done
}

func refuseHost(host *os.File) error {
	from, err := host.Stat()
	if err != nil {
		return err
	}
	now, err := os.Stat(threadNamespace)
	if err != nil {
		return err
	}
	if os.SameFile(from, now) {
		return errHostNamespace
	}
	return nil
}

func setns(f *os.File) error {
	return sockets.Control(f, func(fd int) error { return unix.Setns(fd, unix.CLONE_NEWNET) })
}
