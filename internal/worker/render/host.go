package render

import (
	"fmt"
	"strings"

	"triagebox/internal/inert"
	"triagebox/internal/secret"
	"triagebox/internal/text"
)

func (p *page) verified() {
	var items []string
	switch {
	case p.Commit == "":
	case p.Repository == "" && strings.HasPrefix(p.Commit, "sha256:"):
		items = append(items, "Source: a local directory with the digest "+inert.Code(p.Commit)+".")
	case p.Repository == "":
		items = append(items, "Source: a local directory, with any changes made since its commit "+inert.Code(p.Commit)+".")
	default:
		// A link to the commit's own page would leave a "mentioned in" note there.
		items = append(items, "Source: commit "+inert.Link(inert.Code(p.Commit), p.Repository, "/-/tree/"+p.Commit, "")+".")
	}
	if p.Checks.Citations > 0 {
		items = append(items, fmt.Sprintf("Citations: %d checked. The path, lines and quotation of each location match the source.", p.Checks.Citations))
	} else {
		items = append(items, "Citations: none to show.")
	}
	switch r := p.Reproduction; {
	case r == nil:
		items = append(items, "Replay: none.")
	case r.Reproduced:
		items = append(items, "Replay: **reproduced** in a fresh sandbox with no model and no network. The agent wrote the reproducer, so read it below.")
	default:
		items = append(items, "Replay: **not reproduced**. "+inert.Words(r.Reason))
	}
	if strings.Contains(p.Fix, secret.Mask) {
		items = append(items, "Fix: it applied to the source. The diff below is redacted, so it may not apply as shown.")
	} else if p.Fix != "" {
		items = append(items, "Fix: it applies to the source.")
	}
	if p.CVSS != nil {
		items = append(items, fmt.Sprintf("Score: %.1f, computed from the agent's vector %s.", p.CVSS.Score, inert.Code(p.CVSS.Vector)))
	}
	if p.SubmittedVerdict != "" && p.SubmittedVerdict != p.Verdict {
		items = append(items, "Verdict: the agent submitted "+inert.Code(string(p.SubmittedVerdict))+", and the host changed it.")
	}
	if p.Checks.SentBack > 0 {
		items = append(items, fmt.Sprintf("Submissions sent back to the agent over their facts: %d.", p.Checks.SentBack))
	}
	for _, more := range p.verifiedItems() {
		items = append(items, more()...)
	}
	if p.RefusedTotal == 0 {
		items = append(items, "Refused attempts: none.")
	}
	p.list("### Verified by the host", items, asIs)
	p.list("**Removed from the submission:**", p.Checks.Removed[:min(len(p.Checks.Removed), 50)], inert.Words)
	p.list("**Notices:**", p.Notices, inert.Words)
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
