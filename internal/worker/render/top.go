package render

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

// lead is all that a reviewer needs in order to act.
func (p *page) lead() {
	own := p.Findings()[0]
	p.add("## Triage verdict: " + advisory.Headline(p.Verdict, p.Disposition))
	report := "Report " + inert.Code(p.ReportID)
	if p.ReportTitle != "" {
		report += " " + inert.Code(text.Clip(p.ReportTitle, 200))
	}
	facts := []string{report}
	if p.Ref != "" {
		facts = append(facts, "on "+inert.Code(text.Clip(p.Ref, 200)))
	}
	p.add(strings.Join(append(facts, p.facts(own)...), " · "))
	p.add("**What the host saw:** " + inert.Words(p.Reason))
	for _, more := range slices.Concat([]func() string{p.nothingRan, p.unread, p.otherFindings}, p.topLines()) {
		if line := more(); line != "" {
			p.add(line)
		}
	}
	p.add("**Next step:** " + p.NextStep())
	p.add("**The agent's summary**, with "+inert.Words(string(p.Confidence))+" confidence:", inert.Quoted(p.Summary))
}

// facts gives a finding's severity, kind and place. Only a proved flaw has its score in bold.
func (p *page) facts(f advisory.Finding) (facts []string) {
	if words := inert.Words(severity(f)); f.CVSS != nil && f.Verdict == advisory.Confirmed {
		facts = append(facts, "**"+words+"**")
	} else if words != "" {
		facts = append(facts, words)
	}
	for _, id := range f.CWE {
		facts = append(facts, inert.Code(id))
	}
	if len(f.Locations) > 0 {
		facts = append(facts, p.place(f.Locations[0]))
	}
	return facts
}

func severity(f advisory.Finding) string {
	switch {
	case f.Verdict == advisory.NotApplicable:
		return ""
	case f.CVSS == nil:
		return "severity not scored"
	case f.Verdict == advisory.Confirmed:
		return fmt.Sprintf("CVSS %.1f, %s", f.CVSS.Score, f.CVSS.Severity)
	}
	return fmt.Sprintf("CVSS %.1f, %s, if it is real", f.CVSS.Score, f.CVSS.Severity)
}

// Top returns the same lead for the dossier.
func Top(a *advisory.Advisory) workermsg.Top {
	top := workermsg.Top{
		Headline: advisory.Headline(a.Verdict, a.Disposition), Ref: a.Ref, Severity: severity(a.Findings()[0]), Reason: a.Reason, NextStep: a.NextStep(),
	}
	if a.NothingRan != "" {
		top.Reason += " Nothing could be run: " + a.NothingRan
	}
	if a.Reproduction != nil {
		top.Checks = tally(a.Proof)
	}
	return top
}

func (p *page) nothingRan() string {
	if p.NothingRan == "" {
		return ""
	}
	return "**Nothing could be run**, so this triage was done by reading. Tell the runner's admin: " + inert.Code(text.Clip(p.NothingRan, 1000))
}

func (p *page) unread() string {
	if len(p.Unread) == 0 {
		return ""
	}
	list := "**Not read:**\n"
	for _, u := range p.Unread {
		list += "\n- " + inert.Code(text.Clip(u.Name, 200)) + ": " + inert.Words(text.Clip(u.Reason, 300))
	}
	return list
}

func (p *page) otherFindings() string {
	if len(p.FurtherFindings) == 0 {
		return ""
	}
	var verdicts []string
	for _, f := range p.FurtherFindings {
		verdicts = append(verdicts, strings.ToLower(advisory.Headline(f.Verdict, "")))
	}
	return fmt.Sprintf("**This report has %d findings.** The top one is here, and the others are below: %s.", len(verdicts)+1, strings.Join(verdicts, ", "))
}
