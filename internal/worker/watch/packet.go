package watch

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/sockets"
)

// attempt is something that the gate refused. Its record's target is "kind detail".
type attempt struct{ kind, detail string }

// The kinds of attempt.
const (
	kindTCP   = "tcp"
	kindUDP   = "udp"
	kindICMP  = "icmp"
	kindDNS   = "dns"
	kindOther = "ip"
)

// From linux/netfilter/nfnetlink_log.h.
const (
	nflogPacket  = unix.NFNL_SUBSYS_ULOG << 8
	nflogPayload = 9
)

func (a attempt) record() audit.Record {
	r := audit.Record{Boundary: audit.Network, Target: a.kind + " " + a.detail, Reason: "the gate lets through only its proxy"}
	if a.kind == kindDNS {
		r.Reason = "the gate resolves no names"
	}
	return r
}

// furtherDestinations stands for the attempts of r's kind, once they are too many to name.
func furtherDestinations(r audit.Record) string {
	kind, _, _ := strings.Cut(r.Target, " ")
	return kind + " (further destinations)"
}

func unreadable(kind string) attempt { return attempt{kind, "(malformed)"} }

// parseLog returns the attempts in one datagram from NFLOG.
func parseLog(datagram []byte) (attempts []attempt) {
	// The parser slices each message at its aligned length, which must therefore be there.
	for len(datagram)%unix.NLMSG_ALIGNTO != 0 {
		datagram = append(datagram, 0)
	}
	messages, err := syscall.ParseNetlinkMessage(datagram)
	if err != nil {
		return []attempt{unreadable(kindOther)}
	}
	for _, m := range messages {
		if m.Header.Type == nflogPacket {
			attempts = append(attempts, parsePacket(sockets.Attribute(m.Data, nflogPayload)))
		}
	}
	return attempts
}

// parsePacket names the destination of an IP packet, of which p may be only the start.
func parsePacket(p []byte) attempt {
	switch {
	case len(p) >= 20 && p[0]>>4 == 4:
		var transport []byte
		first := binary.BigEndian.Uint16(p[6:])&0x1fff == 0
		if size := int(p[0]&0xf) * 4; first && size >= 20 && size <= len(p) {
			transport = p[size:]
		}
		return describe(netip.AddrFrom4([4]byte(p[16:20])), p[9], transport)
	case len(p) >= 40 && p[0]>>4 == 6:
		protocol, transport := skipExtensions(p[6], p[40:])
		return describe(netip.AddrFrom16([16]byte(p[24:40])), protocol, transport)
	}
	return unreadable(kindOther)
}

// skipExtensions finds what follows IPv6's extension headers.
func skipExtensions(next byte, p []byte) (protocol byte, transport []byte) {
	for len(p) >= 8 {
		size := 8
		switch next {
		case unix.IPPROTO_HOPOPTS, unix.IPPROTO_ROUTING, unix.IPPROTO_DSTOPTS:
			size += int(p[1]) * 8
		case unix.IPPROTO_FRAGMENT:
			if binary.BigEndian.Uint16(p[2:])>>3 != 0 {
				return p[0], nil // only the first fragment has the ports
			}
		default:
			return next, p
		}
		next, p = p[0], p[min(size, len(p)):]
	}
	return next, p
}

func describe(to netip.Addr, protocol byte, transport []byte) attempt {
	where := to.String()
	if len(transport) >= 4 {
		where = netip.AddrPortFrom(to, binary.BigEndian.Uint16(transport[2:])).String()
	}
	switch protocol {
	case unix.IPPROTO_TCP:
		return attempt{kindTCP, where}
	case unix.IPPROTO_UDP:
		return attempt{kindUDP, where}
	case unix.IPPROTO_ICMP, unix.IPPROTO_ICMPV6:
		return attempt{kindICMP, to.String()}
	}
	return attempt{kindOther, fmt.Sprintf("%s protocol %d", to, protocol)}
}
