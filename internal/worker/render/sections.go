package render

// sections lists the parts of advisory.md in order. One that has nothing to say adds nothing.
func (p *page) sections() []func() {
	return []func(){
		p.lead,

		p.verified,
		p.releases,

		p.refused,
		p.analysis,
		p.reproduction,
		p.furtherFindings,
		p.followUp,
	}
}

// topLines lists what the top says after the host's reason: a line each, or "".
func (p *page) topLines() []func() string {
	return []func() string{p.releasesLine, p.duplicatesLine}
}

// verifiedItems lists what adds items to the list under "Verified by the host".
func (p *page) verifiedItems() []func() []string {
	return []func() []string{p.mentionItems, p.comparisonItems}
}
