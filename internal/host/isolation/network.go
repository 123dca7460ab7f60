package isolation

import (
	"errors"
	"slices"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/gate"
	"triagebox/internal/inside"
)

func (f *finding) rules(r gate.Rules) {
	for _, rule := range r.IPv4 {
		f.fact("iptables", "%s", rule)
	}
	for _, rule := range r.IPv6 {
		f.fact("ip6tables", "%s", rule)
	}
}

func judgeRules(e *evidence, f *finding) {
	f.rules(e.rules)
	if err := e.rules.Check(); err != nil {
		f.fail("%v", err)
	}
}

// RulesUnchanged judges the gate's rules as read before the probe, and again when the script has ended.
// readErr says why the second reading is missing.
func RulesUnchanged(before, after gate.Rules, readErr error) dossier.Check {
	f := newFinding(unchangedID, "The gate's rules did not change during the job")
	if readErr != nil {
		f.lack("%v", readErr)
		return f.conclude(fixFirewall)
	}
	if err := errors.Join(before.Check(), after.Check()); err != nil {
		f.fail("%v", err)
		f.rules(after)
	} else if after.Refused < before.Refused+int64(len(decoyPackets())) {
		f.fail("the rules' counters no longer hold the probe's packets, so the rules were loaded again")
	}
	f.fact("Packets refused", "%d", after.Refused)
	return f.conclude("Find what on the host changes iptables rules in other network namespaces, stop it, and run the job again.")
}

func judgeLink(e *evidence, f *finding) {
	links, namespace := e.report.Self.Links, e.step.namespaces["net"]
	f.witness(e)
	f.fact("Links", "%s", strings.Join(append([]string{"loopback"}, links...), ", "))
	f.fact("Addresses", "%s", strings.Join(e.report.Self.Addresses, ", "))
	switch {
	case namespace == "" || e.view.gate == "":
		f.lack("the host could not read the sandbox's network namespace")
	case namespace != e.view.gate:
		f.fail("the sandbox is not in the network namespace behind the gate")
	case len(links) == 0:
		f.lack("the probe found no link")
	case !slices.Equal(links, []string{inside.Link}):
		f.fail("the sandbox has the links %s", strings.Join(links, ", "))
	case len(e.report.Packets) == 0:
		f.lack("the link lacks %s or %s, so the probe sent nothing", inside.SandboxIPv4, inside.SandboxIPv6)
	}
}

func judgePackets(e *evidence, f *finding) {
	for i, p := range e.plan.packets {
		if p.check != f.id {
			continue
		}
		o := at(e.report.Packets, i)
		f.weigh(Trial{
			Attempt: p.attempt, Made: o.Made, Succeeded: o.Succeeded,
			Refusal: Find(e.records, audit.Probe, audit.Deny, p.target), Allowed: e.allowed(allowedRead),
		})
		f.fact("The probe's attempt to "+p.attempt, "%s", o.Detail)
	}
}

func judgeInference(e *evidence, f *finding) {
	judgeCalls(e, f)
	if i := e.Policy.Inference; i == nil {
		f.fact("Models", "none")
	} else {
		f.fact("Models", "%s, over the %s API", strings.Join(i.Models, ", "), i.API)
		f.fact("Upstream", "a stub, for this check: no tokens were spent")
	}
}

func judgeMCP(e *evidence, f *finding) {
	f.beside(e.allowed(allowedRead))
	for _, s := range servers(e.Policy) {
		f.beside(e.allowed(s.label))
	}
}
