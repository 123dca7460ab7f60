package render

import (
	"fmt"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
	"triagebox/internal/text"
)

func (p *page) lead() {
	title := map[advisory.Verdict]string{advisory.Confirmed: "Confirmed", advisory.Likely: "Likely", advisory.NotApplicable: "Not applicable", advisory.NeedsReview: "Needs review"}[p.Verdict]
	p.add("## Triage verdict: " + title)
	facts := []string{"Report " + inert.Code(p.ReportID)}
	if p.ReportTitle != "" {
		facts[0] += " " + inert.Code(text.Clip(p.ReportTitle, 200))
	}
	if p.CVSS != nil {
		facts = append(facts, fmt.Sprintf("**CVSS %.1f, %s**", p.CVSS.Score, p.CVSS.Severity))
	}
	for _, id := range p.CWE {
		facts = append(facts, inert.Code(id))
	}
	if len(p.Locations) > 0 {
		facts = append(facts, p.place(p.Locations[0]))
	}
	p.add(strings.Join(facts, " · "))
	p.add("**Why:** " + inert.Words(p.Reason))
	for _, more := range p.topLines() {
		if line := more(); line != "" {
			p.add(line)
		}
	}
	p.add("**The agent's summary**, with "+inert.Words(string(p.Confidence))+" confidence:", inert.Quoted(p.Summary))
}
