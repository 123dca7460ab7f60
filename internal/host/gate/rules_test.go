package gate

import (
	"slices"
	"strings"
	"testing"
)

func TestCheckNamesTheDifference(t *testing.T) {
	good := rulesIPv4()
	must(t, Rules{IPv4: good, IPv6: rulesIPv6()}.Check())
	reversed := slices.Clone(good)
	slices.Reverse(reversed)
	for want, rules := range map[string]Rules{
		`"-A INPUT -j ACCEPT" was added`: {IPv4: append(slices.Clone(good), "-A INPUT -j ACCEPT"), IPv6: rulesIPv6()},
		`"-P INPUT DROP" is missing`:     {IPv4: good[1:], IPv6: rulesIPv6()},
		"another order":                  {IPv4: reversed, IPv6: rulesIPv6()},
		"IPv6":                           {IPv4: good},
	} {
		if err := rules.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Check = %v, want %s", err, want)
		}
	}
}

func TestParseListing(t *testing.T) {
	rules, refused := parseListing([]string{
		"# Warning: iptables-legacy tables present",
		"-P INPUT DROP -c 4 160",
		"-A INPUT -p icmpv6 -c 9 1 -j DROP",
		"-A INPUT -c 7 280 -j NFLOG --nflog-group 1",
	})
	if want := []string{"-P INPUT DROP", "-A INPUT -p ipv6-icmp -j DROP", logRule}; !slices.Equal(rules, want) || refused != 7 {
		t.Errorf("got %q and %d refused", rules, refused)
	}
}

func TestMissingProgramGivesTheInstallStep(t *testing.T) {
	if _, err := findProgram("iptables-absent"); err == nil || !strings.Contains(err.Error(), "apt-get install iptables") {
		t.Errorf("got %v", err)
	}
}
