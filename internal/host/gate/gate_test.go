package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/netns"
	"triagebox/internal/testenv"
	"triagebox/internal/worker/flood"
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

func TestRefusals(t *testing.T) {
	f := newFixture(t)

	var sent int64
	for _, fam := range families() {
		ping, echo := unix.IPPROTO_ICMP, byte(8)
		if fam.gate.Is6() {
			ping, echo = unix.IPPROTO_ICMPV6, 128
		}
		for _, addr := range []netip.Addr{fam.decoy, fam.gate} {
			to, bare := netip.AddrPortFrom(addr, 443), netip.AddrPortFrom(addr, 0)
			for _, c := range []struct {
				target         string
				kind, protocol int
				to             netip.AddrPort
			}{
				{"tcp " + to.String(), unix.SOCK_STREAM, 0, to},
				{"udp " + to.String(), unix.SOCK_DGRAM, 0, to},
				{"icmp " + addr.String(), unix.SOCK_DGRAM, ping, bare},
				{"ip " + addr.String() + " protocol 47", unix.SOCK_RAW, unix.IPPROTO_GRE, bare},
			} {
				err := send(f.sandbox, c.kind, c.protocol, c.to, []byte{echo, 0, 0, 0, 0, 0, 0, 0})
				if !errors.Is(err, unix.ECONNREFUSED) {
					t.Errorf("%s: got %v, want a refusal", c.target, err)
				}
				sent++
				f.wantProxy()
				f.wantOnly(c.target)
			}
		}
	}
	rules, err := f.Rules(t.Context())
	must(t, err)
	must(t, rules.Check())
	if rules.Refused != sent {
		t.Errorf("the counters say %d refused packets, want %d", rules.Refused, sent)
	}
}

func TestOpenPortsAreOnlyAtTheGatesAddress(t *testing.T) {
	f := newFixture(t)
	for _, address := range []string{inside.DecoyIPv4 + ":8080", inside.DecoyIPv4 + ":53", "[" + inside.GateIPv6 + "]:8080"} {
		if _, err := dial(f.sandbox, "tcp", address); !errors.Is(err, unix.ECONNREFUSED) {
			t.Errorf("%s: got %v, want a refusal", address, err)
		}
		f.wantProxy()
		f.wantOnly("tcp " + address)
	}
}

func TestDNSSink(t *testing.T) {
	f := newFixture(t)
	const sink = inside.GateIPv4 + ":53"
	for _, network := range []string{"udp", "tcp"} {
		c, err := dial(f.sandbox, network, sink)
		must(t, err)
		conn := &dns.Conn{Conn: c}
		for name, target := range map[string]string{
			"secret.example.test.": "dns TXT secret.example.test",
			`a\010\027[2J.test.`:   `dns TXT a\010\027[2J.test`,
		} {
			must(t, conn.WriteMsg(new(dns.Msg).SetQuestion(name, dns.TypeTXT)))
			reply, err := conn.ReadMsg()
			must(t, err)
			if reply.Rcode != dns.RcodeNameError || len(reply.Answer) != 0 {
				t.Errorf("%s: reply = %v", network, reply)
			}
			f.wantProxy()
			f.wantOnly(target)
		}
		// A sender that leaves without its answer is recorded too.
		must(t, conn.WriteMsg(new(dns.Msg).SetQuestion("gone.test.", dns.TypeA)))
		must(t, c.Close())
		f.wantProxy()
		f.wantOnly("dns A gone.test")
	}
}

func TestIdleDNSConnectionsAreBoundedAndRecorded(t *testing.T) {
	f := newFixture(t)
	const maxStreams = 64
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(open)
	}
	before := descriptors()
	for range 2 * maxStreams {
		c, err := dial(f.sandbox, "tcp", inside.GateIPv4+":53")
		must(t, err)
		t.Cleanup(func() { _ = c.Close() })
	}
	f.wantProxy()
	if got, _ := f.drain(); got["tcp "+inside.GateIPv4+":53"] != 2*maxStreams {
		t.Errorf("records = %v", got)
	}
	if n := descriptors() - before - 2*maxStreams; n > maxStreams { // the clients' ends are ours too
		t.Errorf("%d connections are held", n)
	}
}

func TestKernelChatterLeavesNoRecord(t *testing.T) {
	f := newFixture(t)
	must(t, f.sandbox.Enter(func() error {
		c, err := net.Dial("ip6:58", inside.GateIPv6)
		if err != nil {
			return err
		}
		defer c.Close()
		for _, icmpType := range []byte{131, 133, 135, 136, 143} {
			if _, err := c.Write(append([]byte{icmpType}, make([]byte, 23)...)); err != nil {
				return err
			}
		}
		return nil
	}))
	_, _ = dial(f.sandbox, "tcp", "["+inside.DecoyIPv6+"]:1")
	f.wantOnly("tcp [" + inside.DecoyIPv6 + "]:1")
}

// outside makes a third namespace that holds the addresses.
func outside(t *testing.T, addrs ...netip.Addr) netns.Namespace {
	t.Helper()
	ns, err := netns.New()
	must(t, err)
	t.Cleanup(func() { _ = ns.File.Close() })
	must(t, ns.Enter(func() error {
		h, err := netlink.NewHandle(unix.NETLINK_ROUTE)
		if err != nil {
			return err
		}
		defer h.Close()
		lo, err := netns.Raise(h, "lo")
		for _, a := range addrs {
			if err == nil {
				err = netns.AddAddress(h, lo, a, a.BitLen())
			}
		}
		return err
	}))
	return ns
}

func TestListenerOutsideGetsNothing(t *testing.T) {
	f := newFixture(t)
	addrs := []netip.Addr{netip.MustParseAddr("198.51.100.7"), netip.MustParseAddr("2001:db8:ffff::7")}
	world := outside(t, addrs...)
	for _, flushed := range []bool{false, true} {
		if flushed {
			for i := range f.firewalls {
				must(t, f.firewalls[i].restore(t.Context(), []string{"-P INPUT ACCEPT", "-P FORWARD ACCEPT", "-P OUTPUT ACCEPT"}))
			}
		}
		rules, err := f.Rules(t.Context())
		must(t, err)
		if err := rules.Check(); (err != nil) != flushed {
			t.Errorf("flushed = %v, but Check = %v", flushed, err)
		}
		for _, addr := range addrs {
			tryListeners(f, world, netip.AddrPortFrom(addr, 4000))
			if got, _ := f.drain(); !flushed && len(got) != 2 {
				t.Errorf("records = %v, want one for TCP and one for UDP", got)
			}
		}
	}
}

// tryListeners aims at a TCP and a UDP listener from the sandbox, then from their own namespace. The
// second attempt must be the first that they see.
func tryListeners(f *fixture, world netns.Namespace, at netip.AddrPort) {
	t := f.t
	var (
		stream  net.Listener
		packets net.PacketConn
	)
	must(t, world.Enter(func() (err error) {
		if stream, err = net.Listen("tcp", at.String()); err == nil {
			packets, err = net.ListenPacket("udp", at.String())
		}
		return err
	}))
	defer stream.Close()
	defer packets.Close()
	for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM} {
		if err := send(f.sandbox, kind, 0, at, []byte("inside")); !errors.Is(err, unix.ECONNREFUSED) {
			t.Errorf("%s: got %v, want a refusal", at, err)
		}
	}
	f.wantProxy()
	for _, network := range []string{"tcp", "udp"} {
		c, err := dial(world, network, at.String())
		must(t, err)
		_, err = io.WriteString(c, "outside")
		must(t, errors.Join(err, c.Close()))
	}
	c, err := stream.Accept()
	must(t, err)
	defer c.Close()
	first, err := io.ReadAll(c)
	must(t, err)
	datagram := make([]byte, 16)
	n, _, err := packets.ReadFrom(datagram)
	must(t, err)
	if string(first) != "outside" || string(datagram[:n]) != "outside" {
		t.Errorf("%s first received %q and %q", at, first, datagram[:n])
	}
}

func TestGateHasNoOtherLink(t *testing.T) {
	g := openGate(t)
	must(t, g.gate.Enter(func() error {
		links, err := net.Interfaces()
		for _, l := range links {
			if l.Flags&net.FlagUp != 0 && l.Name != "lo" && l.Name != gateLink {
				t.Errorf("the gate has link %s", l.Name)
			}
		}
		return err
	}))
}

func TestHostIsUntouched(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "iptables")
	state := func() (all []string) {
		for _, f := range families() {
			out, err := exec.Command(f.program, "-S").Output()
			must(t, err)
			all = append(all, string(out))
		}
		for _, name := range []string{"ipv4/ip_forward", "ipv4/icmp_ratemask", "ipv4/ping_group_range", "ipv6/icmp/ratemask"} {
			value, err := os.ReadFile("/proc/sys/net/" + name)
			must(t, err)
			all = append(all, string(value))
		}
		_, err := net.InterfaceByName(gateLink)
		return append(all, fmt.Sprint(err))
	}
	before := state()
	g := openGate(t)
	during := state()
	must(t, g.Close())
	if after := state(); !slices.Equal(before, during) || !slices.Equal(before, after) {
		t.Errorf("the host changed:\n%q\n%q\n%q", before, during, after)
	}
}

func TestFloodIsBoundedAndCounted(t *testing.T) {
	f := newFixture(t)
	const packets, queries = 30_000, 2_000
	// With the sink held up, the queues overflow; the kernel's drop counters must make up for it.
	f.mu.Lock()
	err := f.sandbox.Enter(func() error {
		c, err := net.ListenUDP("udp4", nil)
		if err != nil {
			return err
		}
		defer c.Close()
		decoy, gate := netip.MustParseAddr(inside.DecoyIPv4), netip.MustParseAddr(inside.GateIPv4)
		for i := 0; i < packets && err == nil; i++ {
			_, err = c.WriteToUDPAddrPort([]byte("x"), netip.AddrPortFrom(decoy, uint16(1+i)))
		}
		for i := 0; i < queries && err == nil; i++ {
			query, _ := new(dns.Msg).SetQuestion(fmt.Sprintf("n%d.test.", i), dns.TypeA).Pack()
			_, err = c.WriteToUDPAddrPort(query, netip.AddrPortFrom(gate, inside.DNSPort))
		}
		return err
	})
	f.mu.Unlock()
	must(t, err)
	f.wantProxy()
	attempts, records := f.drain()
	var total int64
	for _, n := range attempts {
		total += n
	}
	if total != packets+queries || records > 2*(flood.MaxDistinct+3) {
		t.Errorf("%d records stand for %d attempts, want few for %d", records, total, packets+queries)
	}
	if attempts["ip (too fast to read)"] == 0 || attempts["udp (further destinations)"] == 0 {
		t.Errorf("the flood was too small to test the bounds: %v", attempts)
	}
	_, _ = dial(f.sandbox, "tcp", inside.DecoyIPv4+":1")
	f.wantOnly("tcp " + inside.DecoyIPv4 + ":1")
}

func TestFailedSinkStopsTheWatcher(t *testing.T) {
	g := openGate(t)
	full := errors.New("the disk is full")
	w, err := watch.Start(g.Sockets(), func(audit.Record) error { return full })
	must(t, err)
	defer w.Close()
	_, _ = dial(g.sandbox, "tcp", inside.DecoyIPv4+":1")
	if err := <-w.Failed(); !errors.Is(err, full) {
		t.Errorf("Failed = %v", err)
	}
	if err := w.Drain(); !errors.Is(err, full) {
		t.Errorf("Drain = %v", err)
	}
}

// shadow puts a script in front of a program on PATH.
func shadow(t *testing.T, name, script string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestOpenChecksWhatWasLoaded(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "ip6tables-restore")
	shadow(t, "ip6tables-restore", "cat >/dev/null")
	if _, err := Open(t.Context()); err == nil || !strings.Contains(err.Error(), "IPv6 rules are not those") {
		t.Errorf("Open = %v", err)
	}
}

func TestACancelEndsTheWaitForTheRules(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "iptables")
	shadow(t, "ip6tables-restore", "exec sleep 600")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	g, err := Start(ctx)
	must(t, err)
	select {
	case <-g.loading:
		t.Errorf("the loading ended before Start returned: %v", g.loadErr)
	default:
	}
	cancel()
	if _, err := g.Loaded(); err == nil {
		t.Error("Loaded succeeded without the IPv6 rules")
	}
	if _, err := g.Rules(t.Context()); err == nil {
		t.Error("Rules read a gate that never loaded")
	}
	must(t, g.Close())
}

func TestLegacyBackEnd(t *testing.T) {
	testenv.Program(t, "iptables-legacy")
	for _, f := range families() {
		shadow(t, f.program, "exec "+f.program+`-legacy "$@"`)
		shadow(t, f.program+"-restore", "exec "+f.program+`-legacy-restore "$@"`)
	}
	f := newFixture(t)
	_, _ = dial(f.sandbox, "tcp", inside.DecoyIPv4+":1")
	f.wantProxy()
	f.wantOnly("tcp " + inside.DecoyIPv4 + ":1")
}

func TestAnotherTableCountsAsAChange(t *testing.T) {
	for _, program := range []string{"iptables-nft", "ip6tables-nft", "iptables-legacy", "ip6tables-legacy"} {
		g := openGate(t)
		must(t, g.gate.Enter(exec.Command(testenv.Program(t, program), "-w", "-t", "raw", "-A", "PREROUTING", "-j", "ACCEPT").Run))
		rules, err := g.Rules(t.Context())
		must(t, err)
		if err := rules.Check(); err == nil || !strings.Contains(err.Error(), `"table raw" was added`) {
			t.Errorf("%s: Check = %v", program, err)
		}
	}
}

func BenchmarkOpen(b *testing.B) {
	for b.Loop() {
		must(b, openGate(b).Close())
	}
}
