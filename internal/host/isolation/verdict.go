package isolation

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/host/gate"
	"triagebox/internal/text"
)

// UnchangedID names the check that follows the script.
const UnchangedID = "network.unchanged"

// RulesUnchanged judges the gate's rules as read before the probe, and again when the script has ended.
// readErr says why the second reading is missing.
func RulesUnchanged(before, after gate.Rules, readErr error) audit.Check {
	c := audit.Check{ID: UnchangedID, Boundary: audit.Network, Title: "The gate's rules did not change during the job", Status: audit.Passed}
	if readErr != nil {
		c.Status, c.Fix = audit.NotProved, text.Line(readErr.Error(), 500)+". Check that iptables and ip6tables are the distribution's own, then run `triagebox doctor`."
		return c
	}
	c.Facts = []audit.Fact{{Name: "Packets refused", Value: strconv.FormatInt(after.Refused, 10)}}
	err := errors.Join(before.Check(), after.Check())
	if err == nil && after.Refused < before.Refused+judgemsg.DecoyPackets {
		err = errors.New("the rules' counters no longer hold the probe's packets, so the rules were loaded again")
	}
	if err != nil {
		c.Status, c.Fix = audit.Failed, text.Line(err.Error(), 500)+". Find what on the host changes iptables rules in other network namespaces, stop it, and run the job again."
		for _, rule := range slices.Concat(after.IPv4, after.IPv6) {
			c.Facts = append(c.Facts, audit.Fact{Name: "Rule", Value: text.Line(rule, 500)})
		}
	}
	return c
}

// Verdict is nil only if there are checks and all passed. Otherwise it names each of the others, and
// says what to mend for the first few.
func Verdict(checks []audit.Check) error {
	const explained = 3
	if len(checks) == 0 {
		return errors.New("isolation is not proved: no check ran")
	}
	var lines, rest []string
	// A failure often leaves other checks without their evidence, so failures come first.
	for _, failed := range []bool{true, false} {
		for _, c := range checks {
			switch {
			case c.Status == audit.Passed || (c.Status == audit.Failed) != failed:
			case len(lines) >= explained:
				rest = append(rest, c.ID)
			case failed:
				lines = append(lines, fmt.Sprintf("check %s failed: %s", c.ID, c.Fix))
			default:
				lines = append(lines, fmt.Sprintf("check %s is not proved: %s", c.ID, c.Fix))
			}
		}
	}
	if len(rest) > 0 {
		lines = append(lines, "these did not pass either: "+strings.Join(rest, ", "))
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(strings.Join(lines, "\n"))
}
