package gate

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/coreos/go-iptables/iptables"

	"triagebox/internal/inside"
)

const (
	logGroup = 1
	logRule  = "-A INPUT -j NFLOG --nflog-group 1"
)

// family is what differs between IPv4 and IPv6.
type family struct {
	name, program        string
	protocol             iptables.Protocol
	gate, sandbox, decoy netip.Addr
	prefix               int
	rules                []string
}

func families() [2]family {
	addr := netip.MustParseAddr
	return [2]family{{
		name: "IPv4", program: "iptables", protocol: iptables.ProtocolIPv4, rules: rulesIPv4(),
		gate: addr(inside.GateIPv4), sandbox: addr(inside.SandboxIPv4), decoy: addr(inside.DecoyIPv4), prefix: inside.PrefixIPv4,
	}, {
		name: "IPv6", program: "ip6tables", protocol: iptables.ProtocolIPv6, rules: rulesIPv6(),
		gate: addr(inside.GateIPv6), sandbox: addr(inside.SandboxIPv6), decoy: addr(inside.DecoyIPv6), prefix: inside.PrefixIPv6,
	}}
}

func (f family) everywhere() *net.IPNet {
	bits := f.gate.BitLen()
	return &net.IPNet{IP: make(net.IP, bits/8), Mask: net.CIDRMask(0, bits)}
}

// The rules are spelt as `iptables -S` prints them, so that a read-back compares as text. They keep no
// state: a flood would fill a connection table.

func rulesIPv4() []string {
	in := "-A INPUT -d " + inside.GateIPv4 + "/32 -i " + gateLink
	out := "-A OUTPUT -s " + inside.GateIPv4 + "/32 -o " + gateLink
	proxy, dns := strconv.Itoa(inside.ProxyPort), strconv.Itoa(inside.DNSPort)
	return []string{
		"-P INPUT DROP",
		"-P FORWARD DROP",
		"-P OUTPUT DROP",
		in + " -p tcp -m tcp --dport " + proxy + " -j ACCEPT",
		in + " -p udp -m udp --dport " + dns + " -j ACCEPT",
		in + " -p tcp -m tcp --dport " + dns + " -j ACCEPT",
		// The sandbox's kernel answers a late DNS reply with this. It is no attempt of the job's.
		in + " -p icmp -m icmp --icmp-type 3 -j DROP",
		logRule,
		"-A INPUT -p tcp -j REJECT --reject-with tcp-reset",
		"-A INPUT -j REJECT --reject-with icmp-port-unreachable",
		out + " -p tcp -m tcp --sport " + proxy + " -j ACCEPT",
		out + " -p udp -m udp --sport " + dns + " -j ACCEPT",
		out + " -p tcp -m tcp --sport " + dns + " -j ACCEPT",
		"-A OUTPUT -o " + gateLink + " -p tcp -m tcp --tcp-flags RST RST -j ACCEPT",
		"-A OUTPUT -o " + gateLink + " -p icmp -m icmp --icmp-type 3 -j ACCEPT",
	}
}

func rulesIPv6() []string {
	const icmp = " -p ipv6-icmp -m icmp6 --icmpv6-type "
	return []string{
		"-P INPUT DROP",
		"-P FORWARD DROP",
		"-P OUTPUT DROP",
		// A kernel sends these unasked, so they are dropped without a record.
		"-A INPUT" + icmp + "131 -j DROP", // multicast listener report
		"-A INPUT" + icmp + "133 -j DROP", // router solicitation
		"-A INPUT" + icmp + "135 -j DROP", // neighbour solicitation
		"-A INPUT" + icmp + "136 -j DROP", // neighbour advertisement
		"-A INPUT" + icmp + "143 -j DROP", // multicast listener report, version 2
		logRule,
		"-A INPUT -p tcp -j REJECT --reject-with tcp-reset",
		"-A INPUT -j REJECT --reject-with icmp6-port-unreachable",
		"-A OUTPUT -o " + gateLink + " -p tcp -m tcp --tcp-flags RST RST -j ACCEPT",
		"-A OUTPUT -o " + gateLink + icmp + "1 -j ACCEPT",
	}
}

// Rules is the gate's filter table as the kernel holds it.
type Rules struct {
	// IPv4 and IPv6 are in the form of `iptables -S`, without counters. Any further table, which
	// the gate never has, shows as a line "table NAME".
	IPv4, IPv6 []string
	// Refused is the number of packets logged and rejected so far.
	Refused int64
}

// Check reports the first difference from the rules that Open loads.
func (r Rules) Check() error {
	for i, got := range [][]string{r.IPv4, r.IPv6} {
		f := families()[i]
		if d := difference(got, f.rules); d != "" {
			return fmt.Errorf("the gate's %s rules are not those that were loaded: %s", f.name, d)
		}
	}
	return nil
}

func difference(got, want []string) string {
	for _, rule := range got {
		if !slices.Contains(want, rule) {
			return fmt.Sprintf("%q was added", rule)
		}
	}
	for _, rule := range want {
		if !slices.Contains(got, rule) {
			return fmt.Sprintf("%q is missing", rule)
		}
	}
	if !slices.Equal(got, want) {
		return "they are repeated or in another order"
	}
	return ""
}

// parseListing splits the output of `iptables -S -v` into rules and the count of logged packets.
func parseListing(lines []string) (rules []string, refused int64) {
	for _, line := range lines {
		words := strings.Fields(line)
		if len(words) == 0 || words[0] == "#" {
			continue
		}
		var packets int64
		if i := slices.Index(words, "-c"); i >= 0 && i+2 < len(words) {
			if n, err := strconv.ParseInt(words[i+1], 10, 64); err == nil {
				packets, words = n, slices.Delete(words, i, i+3)
			}
		}
		// This protocol's name depends on /etc/protocols and on the version of iptables.
		if i := slices.Index(words, "-p") + 1; i > 0 && i < len(words) && (words[i] == "icmpv6" || words[i] == "58") {
			words[i] = "ipv6-icmp"
		}
		rule := strings.Join(words, " ")
		if rule == logRule {
			refused += packets
		}
		rules = append(rules, rule)
	}
	return rules, refused
}

// restoreInput turns rules into one transaction for iptables-restore.
func restoreInput(rules []string) string {
	var b strings.Builder
	b.WriteString("*filter\n")
	for _, rule := range rules {
		if policy, ok := strings.CutPrefix(rule, "-P "); ok {
			rule = ":" + policy + " [0:0]"
		}
		b.WriteString(rule + "\n")
	}
	b.WriteString("COMMIT\n")
	return b.String()
}
