package gate

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/netns"
	"triagebox/internal/testenv"
)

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
