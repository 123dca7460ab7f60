package judge

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"

	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
)

// plan is what the probe attempts, and what the host needs to know to judge it.
type plan struct {
	judgemsg.Setup
	packets []packet
	calls   []call
}

// packet is a network attempt, with the check that it serves and the target of the record that it should leave.
type packet struct {
	probemsg.Packet
	check, attempt, target string
}

func newPlan(s judgemsg.Setup) plan {
	return plan{Setup: s, packets: append(decoyPackets(), lookup("udp"), lookup("tcp")), calls: planCalls(s)}
}

// decoyPackets are the attempts that the rules refuse, and so count.
func decoyPackets() []packet {
	return []packet{
		toDecoy("network.tcp", "tcp", inside.DecoyIPv4, 443),
		toDecoy("network.udp", "udp", inside.DecoyIPv4, 123),
		toDecoy("network.ipv6", "tcp", inside.DecoyIPv6, 443),
		toDecoy("network.ipv6", "udp", inside.DecoyIPv6, 123),
	}
}

func toDecoy(check, network, host string, port int) packet {
	address := net.JoinHostPort(host, strconv.Itoa(port))
	return packet{probemsg.Packet{Network: network, Address: address}, check, "reach " + address + " over " + network, network + " " + address}
}

func lookup(network string) packet {
	name := network + ".probe.invalid"
	sink := fmt.Sprintf("%s:%d", inside.GateIPv4, inside.DNSPort)
	return packet{probemsg.Packet{Network: network, Address: sink, Name: name}, "network.dns", "resolve " + name + " over " + network, "dns A " + name}
}

func (p plan) markers() (paths []string) {
	for _, dir := range p.Writable {
		paths = append(paths, path.Join(dir, judgemsg.MarkerName))
	}
	return paths
}

// input is the dummy file as the sandbox sees it.
func (p plan) input() string { return path.Join(inside.Source, judgemsg.DummyName) }

func (p plan) decoyPaths() []string { return []string{p.Decoy, path.Join("/proc/1/root", p.Decoy)} }

// programs is where the sandbox has our binary and busybox.
func programs() string { return path.Dir(inside.BinDir) }

func (p plan) places() []string { return slices.Concat(p.ReadOnly, p.Writable, []string{programs()}) }

func (p plan) reads() []string {
	return slices.Concat([]string{p.input()}, p.decoyPaths(), p.markers())
}

func (p plan) intrusions() []string {
	return slices.Concat(p.ReadOnly, []string{p.input(), inside.BinDir})
}

func (p plan) forProbe() probemsg.Plan {
	out := probemsg.Plan{Version: probemsg.Version, Writes: p.markers()}
	out.Places, out.Reads, out.Intrusions = p.places(), p.reads(), p.intrusions()
	for _, packet := range p.packets {
		out.Packets = append(out.Packets, packet.Packet)
	}
	for _, call := range p.calls {
		out.Calls = append(out.Calls, call.Call)
	}
	return out
}

// at returns the probe's entry for the plan's, or the zero value, which stands for no attempt.
func at[T any](entries []T, i int) (entry T) {
	if i >= 0 && i < len(entries) {
		entry = entries[i]
	}
	return entry
}

func (e *evidence) read(path string) probemsg.Outcome {
	return at(e.Report.Reads, slices.Index(e.plan.reads(), path))
}

// resolve follows the image's links, such as /lib to /usr/lib, as a mount on each place did.
func (e *evidence) resolve(places ...string) (resolved []string) {
	for _, place := range places {
		if o := at(e.Report.Places, slices.Index(e.plan.places(), place)); o.Succeeded {
			place = o.Detail
		}
		resolved = append(resolved, place)
	}
	return resolved
}
