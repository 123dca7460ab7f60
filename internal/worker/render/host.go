package render

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
	"triagebox/internal/secret"
	"triagebox/internal/text"
)

func (p *page) verified() {
	items := slices.Concat(p.source(), p.cited(), p.replayed(), p.fixApplies(), p.verdictFacts())
	for _, more := range p.verifiedItems() {
		items = append(items, more()...)
	}
	if p.RefusedTotal == 0 {
		items = append(items, "Refused attempts: none.")
	}
	p.list("### Verified by the host", items, asIs)
	p.proof(p.Proof)
	p.list("**Removed from the submission:**", p.Checks.Removed[:min(len(p.Checks.Removed), 50)], inert.Words)
	p.list("**Notices:**", p.Notices, inert.Words)
}

func (p *page) source() []string {
	switch {
	case p.Commit == "":
		return nil
	case p.Repository == "" && strings.HasPrefix(p.Commit, "sha256:"):
		return []string{"Source: a local directory with the digest " + inert.Code(p.Commit) + "."}
	case p.Repository == "" && p.FromCommit:
		return []string{"Source: commit " + inert.Code(p.Commit) + " of a local repository."}
	case p.Repository == "":
		return []string{"Source: a local directory, with any changes made since its commit " + inert.Code(p.Commit) + "."}
	}
	// A link to the commit's own page would leave a "mentioned in" note there.
	return []string{"Source: commit " + inert.Link(inert.Code(p.Commit), p.Repository, "/-/tree/"+p.Commit, "") + "."}
}

func (p *page) cited() (items []string) {
	absences := 0
	for _, f := range p.Findings() {
		absences += len(f.Absences)
	}
	switch c := p.Checks; {
	case c.Quotations > 0:
		items = append(items, fmt.Sprintf("Citations: %d checked. Each file and line exists. The agent quoted %d of them, and those quotations match.", c.Citations, c.Quotations))
	case c.Citations > 0:
		items = append(items, fmt.Sprintf("Citations: %d checked. Each file and line exists, and the text shown is the file's own.", c.Citations))
	case absences == 0:
		items = append(items, "Citations: none.")
	}
	if absences > 0 {
		items = append(items, fmt.Sprintf("Absences: %d checked. A search of the source found none of them.", absences))
	}
	return items
}

func (p *page) replayed() []string {
	switch r := p.Reproduction; {
	case r == nil:
		return []string{"Replay: none."}
	case r.Reproduced:
		return []string{"Replay: **reproduced**, each time in a fresh sandbox with no model and no network. `reproducer.patch` adds the reproducer."}
	}
	return []string{"Replay: **not proved**. The checks below say why."}
}

func (p *page) fixApplies() []string {
	switch {
	case p.Fix == "":
		return nil
	case p.CitedCommit != "":
		return []string{"Fix: it applies to the release's commit " + inert.Code(p.CitedCommit) + ", which is also what the citations are about."}
	case strings.Contains(p.Fix, secret.Mask):
		return []string{"Fix: it applied to the source. The diff below and `fix.patch` are redacted, so they may not apply as shown."}
	case !utf8.ValidString(p.Fix) || strings.Contains(p.Fix, "\r"):
		return []string{"Fix: `fix.patch` applies to the source. Use that file, since it holds bytes that a note can't."}
	}
	return []string{"Fix: it applies to the source, with `git apply fix.patch`."}
}

func (p *page) verdictFacts() (items []string) {
	if p.CVSS != nil {
		items = append(items, fmt.Sprintf("Score: %.1f, computed from the agent's vector %s.", p.CVSS.Score, inert.Code(p.CVSS.Vector)))
	}
	if p.SubmittedVerdict != "" && p.SubmittedVerdict != p.Verdict {
		items = append(items, "Verdict: the agent submitted "+inert.Code(string(p.SubmittedVerdict))+", and the host changed it.")
	}
	if p.Checks.Tried > 0 {
		items = append(items, fmt.Sprintf("Drafts that the agent tried against these checks first: %d.", p.Checks.Tried))
	}
	if p.Checks.SentBack > 0 {
		items = append(items, fmt.Sprintf("Submissions sent back to the agent over their facts: %d.", p.Checks.SentBack))
	}
	return items
}

// proof lists the checks, unless the only one is the citations', of which the page has spoken already.
func (p *page) proof(checks []advisory.ProofCheck) {
	if len(checks) < 2 {
		return
	}
	words := map[advisory.Status]string{advisory.Passed: "Passed", advisory.Failed: "**Failed**", advisory.NotRun: "Not run"}
	var lines []string
	for _, c := range checks {
		lines = append(lines, "- "+words[c.Status]+" · "+inert.Words(c.Title+". "+c.Detail))
	}
	p.fold("Checks of the verdict: "+tally(checks), strings.Join(lines, "\n"))
}

func tally(checks []advisory.ProofCheck) string {
	count := map[advisory.Status]int{}
	for _, c := range checks {
		count[c.Status]++
	}
	return fmt.Sprintf("%d passed, %d failed, %d not run", count[advisory.Passed], count[advisory.Failed], count[advisory.NotRun])
}

func (p *page) refused() {
	const shown = 10
	var items []string
	rest := p.RefusedTotal
	for _, a := range p.Refused[:min(len(p.Refused), shown)] {
		item := inert.Code(text.Clip(a.Target, 300)) + ": " + inert.Words(text.Clip(a.Reason, 300))
		if a.Count > 1 {
			item += fmt.Sprintf(" (%d times)", a.Count)
		}
		items, rest = append(items, item), rest-a.Count
	}
	if rest > 0 {
		items = append(items, fmt.Sprintf("and %d more, in `audit.jsonl`", rest))
	}
	p.list(fmt.Sprintf("**Refused attempts: %d.** If the work did not call for them, the report may have steered the agent.", p.RefusedTotal), items, asIs)
}
