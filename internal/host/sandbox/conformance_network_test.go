package sandbox

import (
	"io"
	"net"
	"strings"
	"testing"

	"triagebox/internal/inside"
	"triagebox/internal/testenv"
	"triagebox/netpolicy"
)

func greet(listener net.Listener, greeting string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, greeting)
		_ = conn.Close()
	}
}

// testNetwork runs sandboxes and steps in turn behind one real gate.
func testNetwork(t *testing.T, r testRuntime) {
	testenv.Program(t, "iptables")
	gate, err := netpolicy.Open(t.Context())
	must(t, err)
	defer gate.Close()
	listener, err := net.FileListener(gate.Sockets().Proxy)
	must(t, err)
	defer listener.Close()
	go greet(listener, "the gate")

	proxy := guest("dial tcp " + strings.TrimPrefix(inside.GateURL, "http://"))
	offline := proxy
	offline.Offline = true
	fails := func(s *Sandbox, step Step, why ...string) {
		t.Helper()
		if result, out := run(t, s, step); result.ExitCode != 1 || !strings.Contains(out, why[0]) && !strings.Contains(out, why[len(why)-1]) {
			t.Errorf("%q: %+v %q, want %q", step.Args, result, out, why)
		}
	}
	host := newHost(t, r.config(t))
	for range 2 {
		s := openSandbox(t, host, Spec{Network: gate.Sandbox()})
		expect(t, s, proxy, "the gate")
		before, err := gate.Rules(t.Context())
		must(t, err)
		fails(s, guest("dial tcp "+inside.DecoyIPv4+":80"), "refused")
		fails(s, guest("dial tcp ["+inside.DecoyIPv6+"]:80"), "refused")
		if after, err := gate.Rules(t.Context()); err != nil || after.Refused < before.Refused+2 {
			t.Errorf("the gate refused %d packets: %v", after.Refused-before.Refused, err)
		}
		fails(s, offline, "unreachable", "no route")
		expect(t, s, shell("triagebox guest loopback && head -1 /etc/resolv.conf"), "nameserver "+inside.GateIPv4+"\n")
		must(t, s.Close())
	}
	s := openSandbox(t, host, Spec{})
	fails(s, proxy, "unreachable", "no route")
	expect(t, s, guest("loopback"), "")
}
