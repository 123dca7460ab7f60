// Package sockets holds the gate's listening sockets, which root opens and the worker reads.
package sockets

import (
	"os"
	"syscall"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Set is opened inside the gate, and stays there whichever process holds it. Using it takes no privilege.
type Set struct {
	// Proxy is a listening TCP socket, for net.FileListener. The watcher reads the others.
	Proxy, DNSUDP, DNSTCP, NFLOG *os.File
}

// Duplicate returns a descriptor of the caller's own, which Go's poller can wait on.
func Duplicate(c syscall.Conn) (f *os.File, err error) {
	err = Control(c, func(fd int) error {
		if err := unix.SetNonblock(fd, true); err != nil {
			return err
		}
		dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
		if err == nil {
			f = os.NewFile(uintptr(dup), "gate socket")
		}
		return err
	})
	return f, err
}

// Control runs fn on c's descriptor, which can't be closed meanwhile.
func Control(c syscall.Conn, fn func(fd int) error) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	var inner error
	if err := raw.Control(func(fd uintptr) { inner = fn(int(fd)) }); err != nil {
		return err
	}
	return inner
}

// Attribute finds one attribute of a netfilter message.
func Attribute(message []byte, kind uint16) []byte {
	const netfilterHeaderSize = 4
	if len(message) < netfilterHeaderSize {
		return nil
	}
	attrs, err := netlink.NewAttributeDecoder(message[netfilterHeaderSize:])
	if err != nil {
		return nil
	}
	for attrs.Next() {
		if attrs.Type() == kind {
			return attrs.Bytes()
		}
	}
	return nil
}
