package gate

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/testenv"
	"triagebox/internal/worker/flood"
	"triagebox/internal/worker/watch"
)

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
