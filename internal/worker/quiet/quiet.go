// Package quiet moves bytes over sockets without waking the runtime's other threads.
//
// A process that relays streams is idle between two events. Each ordinary system call then wakes the
// runtime's monitor thread, in case the call blocks, and that thread polls for a while before it sleeps
// again. A socket's reads and writes never block, so these go round that.
package quiet

import (
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

type conn struct {
	*net.TCPConn
	raw syscall.RawConn
}

// Conn leaves any connection but TCP as it is.
func Conn(c net.Conn) net.Conn {
	if tcp, ok := c.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			return &conn{tcp, raw}
		}
	}
	return c
}

func (c *conn) Read(into []byte) (int, error) {
	n, err := c.move("read", c.raw.Read, unix.SYS_READ, into)
	if n == 0 && err == nil && len(into) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = c.move("write", c.raw.Write, unix.SYS_WRITE, data[written:])
		written += n
	}
	return written, err
}

// move makes one call that succeeds or fails for good. whenReady waits for the socket, within its deadline.
func (c *conn) move(name string, whenReady func(func(uintptr) bool) error, number uintptr, data []byte) (int, error) {
	var n uintptr
	var errno syscall.Errno
	err := whenReady(func(fd uintptr) bool {
		for errno = unix.EINTR; errno == unix.EINTR; {
			n, _, errno = unix.RawSyscall(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		}
		return errno != unix.EAGAIN
	})
	if failed, ok := err.(*net.OpError); ok { //nolint:errorlint // net/http knows a lost client by this field
		failed.Op = name
	}
	switch {
	case err != nil:
		return 0, err
	case errno != 0:
		return 0, &net.OpError{Op: name, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(name, errno)}
	}
	return int(n), nil
}

// Listener applies Conn to each connection.
type Listener struct{ net.Listener }

// Accept waits for the next connection.
func (l Listener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return Conn(c), err
}
