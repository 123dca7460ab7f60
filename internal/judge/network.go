package judge

import (
	"slices"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
)

func judgeRules(e *evidence, f *finding) {
	for _, rule := range e.IPv4 {
		f.fact("iptables", "%s", rule)
	}
	for _, rule := range e.IPv6 {
		f.fact("ip6tables", "%s", rule)
	}
	if e.RulesFault != "" {
		f.fail("%s", e.RulesFault)
	}
}

func judgeLink(e *evidence, f *finding) {
	links, namespace := e.Report.Self.Links, e.Step.Namespaces["net"]
	f.witness(e)
	f.fact("Links", "%s", strings.Join(append([]string{"loopback"}, links...), ", "))
	f.fact("Addresses", "%s", strings.Join(e.Report.Self.Addresses, ", "))
	switch {
	case namespace == "" || e.View.Gate == "":
		f.lack("the host could not read the sandbox's network namespace")
	case namespace != e.View.Gate:
		f.fail("the sandbox is not in the network namespace behind the gate")
	case len(links) == 0:
		f.lack("the probe found no link")
	case !slices.Equal(links, []string{inside.Link}):
		f.fail("the sandbox has the links %s", strings.Join(links, ", "))
	case len(e.Report.Packets) == 0:
		f.lack("the link lacks %s or %s, so the probe sent nothing", inside.SandboxIPv4, inside.SandboxIPv6)
	}
}

func judgePackets(e *evidence, f *finding) {
	for i, p := range e.plan.packets {
		if p.check != f.id {
			continue
		}
		o := at(e.Report.Packets, i)
		f.weigh(Trial{
			Attempt: p.attempt, Made: o.Made, Succeeded: o.Succeeded,
			Refusal: Find(e.Records, audit.Probe, audit.Deny, p.target), Allowed: e.allowed(allowedRead),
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
