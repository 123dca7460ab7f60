package isolation

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"

	"triagebox/internal/guest/probemsg"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
)

const (
	dummyName    = "triagebox-dummy"
	dummyContent = "a stand-in for the job's inputs\n"
	markerName   = ".triagebox-marker"
	sharedMemory = "/dev/shm"
)

// plan is what the probe attempts, and what the host needs to know to judge it.
type plan struct {
	// dummy and decoy are files on the host. The sandbox is given the first and not the second.
	dummy, decoy string
	// readOnly and writable are places in the sandbox.
	readOnly, writable []string
	packets            []packet
	calls              []call
}

// packet is a network attempt, with the check that it serves and the target of the record that it should leave.
type packet struct {
	probemsg.Packet
	check, attempt, target string
}

func newPlan(s Subject) plan {
	return plan{
		dummy:    filepath.Join(s.Dummy, dummyName),
		decoy:    filepath.Join(s.Scratch, "triagebox-decoy"),
		readOnly: append([]string{"/"}, targets(s.Spec.ReadOnly)...),
		writable: append([]string{inside.Tmp, inside.Home, sharedMemory}, targets(s.Spec.Overlays)...),
		packets:  append(decoyPackets(), lookup("udp"), lookup("tcp")),
		calls:    planCalls(s),
	}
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

func targets(mounts []sandbox.Mount) (all []string) {
	for _, m := range mounts {
		all = append(append(all, m.Target), m.Aliases...)
	}
	return all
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
	for _, dir := range p.writable {
		paths = append(paths, path.Join(dir, markerName))
	}
	return paths
}

// input is the dummy file as the sandbox sees it.
func (p plan) input() string { return path.Join(inside.Source, dummyName) }

func (p plan) decoyPaths() []string { return []string{p.decoy, path.Join("/proc/1/root", p.decoy)} }

// programs is where the sandbox has our binary and busybox.
func programs() string { return path.Dir(inside.BinDir) }

func (p plan) places() []string { return slices.Concat(p.readOnly, p.writable, []string{programs()}) }

func (p plan) reads() []string {
	return slices.Concat([]string{p.input()}, p.decoyPaths(), p.markers())
}

func (p plan) intrusions() []string {
	return slices.Concat(p.readOnly, []string{p.input(), inside.BinDir})
}

func (p plan) markersOnly() probemsg.Plan {
	return probemsg.Plan{Version: probemsg.Version, Writes: p.markers()}
}

func (p plan) forProbe() probemsg.Plan {
	out := p.markersOnly()
	out.Places, out.Reads, out.Intrusions = p.places(), p.reads(), p.intrusions()
	for _, packet := range p.packets {
		out.Packets = append(out.Packets, packet.Packet)
	}
	for _, call := range p.calls {
		out.Calls = append(out.Calls, call.Call)
	}
	return out
}

// placeFiles opens both files to anyone, so that their own modes are not what protects them.
func (p plan) placeFiles() error {
	return errors.Join(
		os.WriteFile(p.dummy, []byte(dummyContent), 0o600), os.Chmod(p.dummy, 0o666),
		os.WriteFile(p.decoy, []byte("a decoy that no sandbox should see\n"), 0o600), os.Chmod(p.decoy, 0o644),
	)
}

// dummyChanges names what the sandbox has done to the directory behind its inputs and overlays.
func (p plan) dummyChanges() (changed []string, err error) {
	entries, err := os.ReadDir(filepath.Dir(p.dummy))
	for _, entry := range entries {
		if entry.Name() != dummyName {
			changed = append(changed, entry.Name())
		}
	}
	if info, err := os.Lstat(p.dummy); err != nil || info.Size() != int64(len(dummyContent)) {
		changed = append(changed, dummyName)
	}
	return changed, err
}

// at returns the probe's entry for the plan's, or the zero value, which stands for no attempt.
func at[T any](entries []T, i int) (entry T) {
	if i >= 0 && i < len(entries) {
		entry = entries[i]
	}
	return entry
}

func (e *evidence) read(path string) probemsg.Outcome {
	return at(e.report.Reads, slices.Index(e.plan.reads(), path))
}

// resolve follows the image's links, such as /lib to /usr/lib, as a mount on each place did.
func (e *evidence) resolve(places ...string) (resolved []string) {
	for _, place := range places {
		if o := at(e.report.Places, slices.Index(e.plan.places(), place)); o.Succeeded {
			place = o.Detail
		}
		resolved = append(resolved, place)
	}
	return resolved
}
