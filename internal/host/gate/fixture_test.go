package gate

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/netns"
	"triagebox/internal/testenv"
	"triagebox/internal/worker/watch"
)

// patience only ends a test that has already failed.
const patience = 30 * time.Second

// fixture is a watched gate whose proxy port says hello.
type fixture struct {
	*Gate
	t       *testing.T
	watcher *watch.Watcher
	mu      sync.Mutex
	records []audit.Record
}

func openGate(tb testing.TB) *Gate {
	tb.Helper()
	testenv.Root(tb)
	testenv.Program(tb, "iptables")
	g, err := Open(tb.Context())
	must(tb, err)
	tb.Cleanup(func() { must(tb, g.Close()) })
	return g
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Gate: openGate(t), t: t}
	var err error
	f.watcher, err = watch.Start(f.Sockets(), func(r audit.Record) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.records = append(f.records, r)
		return nil
	})
	must(t, err)
	proxy, err := net.FileListener(f.Sockets().Proxy)
	must(t, err)
	go greet(proxy)
	t.Cleanup(func() { must(t, errors.Join(proxy.Close(), f.watcher.Close())) })
	return f
}

func greet(l net.Listener) {
	for {
		c, err := l.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(c, "hello")
		_ = c.Close()
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// drain returns the attempts recorded since the last call, by target, and the number of records.
func (f *fixture) drain() (map[string]int64, int) {
	f.t.Helper()
	must(f.t, f.watcher.Drain())
	f.mu.Lock()
	defer f.mu.Unlock()
	attempts, n := map[string]int64{}, len(f.records)
	for _, r := range f.records {
		if r.Boundary != audit.Network || r.Decision != audit.Deny || r.Reason == "" {
			f.t.Errorf("not a refusal: %+v", r)
		}
		attempts[r.Target] += r.Attempts()
	}
	f.records = nil
	return attempts, n
}

func (f *fixture) wantOnly(target string) {
	f.t.Helper()
	if got, _ := f.drain(); len(got) != 1 || got[target] != 1 {
		f.t.Errorf("records = %v, want one of %q", got, target)
	}
}

func (f *fixture) wantProxy() {
	f.t.Helper()
	c, err := dial(f.sandbox, "tcp", fmt.Sprintf("%s:%d", inside.GateIPv4, inside.ProxyPort))
	must(f.t, err)
	defer c.Close()
	if got, err := io.ReadAll(c); string(got) != "hello" {
		f.t.Errorf("the proxy said %q, %v", got, err)
	}
}

func dial(ns netns.Namespace, network, address string) (c net.Conn, err error) {
	err = ns.Enter(func() (err error) {
		if c, err = net.DialTimeout(network, address, patience); err != nil {
			return err
		}
		return c.SetDeadline(time.Now().Add(patience))
	})
	return c, err
}

// send sends one message of an IP protocol, and returns the error that comes back.
func send(ns netns.Namespace, kind, protocol int, to netip.AddrPort, message []byte) error {
	domain := unix.AF_INET6
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		domain, address = unix.AF_INET, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	return ns.Enter(func() error {
		fd, err := unix.Socket(domain, kind|unix.SOCK_CLOEXEC, protocol)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		timeout := unix.NsecToTimeval(patience.Nanoseconds())
		if err := unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &timeout); err != nil {
			return err
		}
		if err := unix.Connect(fd, address); err != nil {
			return err
		}
		if _, err := unix.Write(fd, message); err != nil {
			return err
		}
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			_, err = unix.Read(fd, make([]byte, 64))
		}
		return err
	})
}
