package watch

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

const (
	addressesIPv4 = "cb007102" + "cb007109"
	addressesIPv6 = "20010db8007b00000000000000000002" + "20010db8007b00000000000000000009"
)

func packetSamples() map[string]string {
	return map[string]string{
		"450000280000400040060000" + addressesIPv4 + "9c4001bb":              "tcp 203.0.113.9:443",
		"460000280000400040110000" + addressesIPv4 + "010101019c40007b":      "udp 203.0.113.9:123",
		"450000280000001040110000" + addressesIPv4 + "9c40007b":              "udp 203.0.113.9", // a later fragment
		"4f0000280000400040060000" + addressesIPv4:                           "tcp 203.0.113.9", // options cut short
		"4500002800004000402f0000" + addressesIPv4 + "00000800":              "ip 203.0.113.9 protocol 47",
		"6000000000083a40" + addressesIPv6 + "8000000000000000":              "icmp 2001:db8:7b::9",
		"6000000000100040" + addressesIPv6 + "0600000000000000" + "9c4001bb": "tcp [2001:db8:7b::9]:443",
		"6000000000102c40" + addressesIPv6 + "1100000100000001" + "9c40007b": "udp [2001:db8:7b::9]:123",
		"6000000000102c40" + addressesIPv6 + "1100010000000001" + "9c40007b": "udp 2001:db8:7b::9",
		"4500": "ip (malformed)",
	}
}

func TestParsePacket(t *testing.T) {
	for packet, want := range packetSamples() {
		p, err := hex.DecodeString(packet)
		if err != nil {
			t.Fatal(err)
		}
		if a := parsePacket(p); a.kind+" "+a.detail != want {
			t.Errorf("%s = %v, want %s", packet, a, want)
		}
	}
}

// FuzzParsers checks that any bytes give a short, printable target, and that no query gets an address.
func FuzzParsers(f *testing.F) {
	for packet := range packetSamples() {
		p, _ := hex.DecodeString(packet)
		f.Add(p)
	}
	query, _ := new(dns.Msg).SetQuestion(`a\000b.test.`, dns.TypeA).Pack()
	f.Add(query)
	f.Add([]byte("\x1c\x00\x00\x00\x00\x04\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x01\x06\x00\x09\x00\x45\x00\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		asked, reply := answer(data)
		for _, a := range append(parseLog(slices.Clone(data)), parsePacket(data), asked) {
			if a.detail == "" || len(a.detail) > 1100 || strings.ContainsFunc(a.detail, func(r rune) bool { return r < ' ' || r > '~' }) {
				t.Errorf("target %q", a.detail)
			}
		}
		if reply == nil {
			return
		}
		var m dns.Msg
		if err := m.Unpack(reply); err != nil || m.Rcode != dns.RcodeNameError || len(m.Answer)+len(m.Extra) != 0 {
			t.Errorf("reply %v, %v", m, err)
		}
	})
}
