package gate

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/inside"
	"triagebox/internal/sockets"
)

// receiveBuffer lets a reader fall some thousands of packets behind before the kernel drops any.
const receiveBuffer = 4 << 20

// openSockets runs inside the gate.
func openSockets(s *sockets.Set) (err error) {
	if s.Proxy, err = listen(unix.SOCK_STREAM, inside.ProxyPort); err != nil {
		return fmt.Errorf("open the proxy's socket: %w", err)
	}
	if s.DNSTCP, err = listen(unix.SOCK_STREAM, inside.DNSPort); err != nil {
		return fmt.Errorf("open the DNS sink's TCP socket: %w", err)
	}
	if s.DNSUDP, err = listen(unix.SOCK_DGRAM, inside.DNSPort); err != nil {
		return fmt.Errorf("open the DNS sink's UDP socket: %w", err)
	}
	if s.NFLOG, err = subscribe(); err != nil {
		return fmt.Errorf("subscribe to NFLOG (try `modprobe nfnetlink_log`): %w", err)
	}
	return nil
}

// listen binds the gate's own address. Every address is local there, so a wildcard would answer for all.
func listen(kind, port int) (*os.File, error) {
	fd, err := unix.Socket(unix.AF_INET, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.Bind(fd, &unix.SockaddrInet4{Addr: netip.MustParseAddr(inside.GateIPv4).As4(), Port: port})
	if err == nil && kind == unix.SOCK_STREAM {
		err = unix.Listen(fd, unix.SOMAXCONN)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), fmt.Sprintf("gate:%d", port)), nil
}

// From linux/netfilter/nfnetlink_log.h.
const (
	nflogConfig = unix.NFNL_SUBSYS_ULOG<<8 | 1

	nflogCommand, nflogBind    = 1, 1
	nflogMode, nflogCopyPacket = 2, 2
	nflogThreshold             = 5

	nflogCopyBytes = 256 // headers only
)

func subscribe() (*os.File, error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	attrs, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: nflogCommand, Data: []byte{nflogBind}},
		{Type: nflogMode, Data: append(binary.BigEndian.AppendUint32(nil, nflogCopyBytes), nflogCopyPacket, 0)},
		// No batches: a packet is in our queue before its sender hears of the refusal.
		{Type: nflogThreshold, Data: binary.BigEndian.AppendUint32(nil, 1)},
	})
	if err != nil {
		return nil, err
	}
	_, err = conn.Execute(netlink.Message{
		Header: netlink.Header{Type: nflogConfig, Flags: netlink.Request | netlink.Acknowledge},
		Data:   append([]byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, logGroup}, attrs...),
	})
	if err != nil {
		return nil, err
	}
	err = sockets.Control(conn, func(fd int) error {
		return unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, receiveBuffer)
	})
	// Root of a user namespace may not pass the host's limit. Overflow is counted either way.
	if err != nil {
		if err := conn.SetReadBuffer(receiveBuffer); err != nil {
			return nil, err
		}
	}
	return sockets.Duplicate(conn)
}
