package advisory

import (
	"fmt"
	"strings"
	"time"

	"triagebox/internal/secret"
	"triagebox/internal/text"
)

// maxMarkdown leaves room in a GitLab note, of 1,000,000 characters, for what the tracker adds.
const maxMarkdown = 890_000

// page collects whole blocks of Markdown while they fit. Outside text reaches it only through inert.go.
type page struct {
	*Advisory
	out     strings.Builder
	omitted bool
}

// Markdown returns advisory.md: the verdict, then what the host verified, then what the agent says.
// No text from the agent, the report or the source has any effect in GitLab.
func (a *Advisory) Markdown() string {
	p := &page{Advisory: a}
	p.lead()
	p.verified()
	p.refused()
	p.analysis()
	p.reproduction()
	p.followUp()
	if p.omitted {
		p.out.WriteString("**Parts were left out to fit a note.** `advisory.json` in the job's artifacts has everything.\n\n")
	}
	return p.out.String() + "---\n\n" + p.footer() + "\n"
}

func (p *page) add(blocks ...string) {
	text := strings.Join(blocks, "\n\n") + "\n\n"
	if p.out.Len()+len(text) > maxMarkdown {
		p.omitted = true
		return
	}
	p.out.WriteString(text)
}

// list adds a heading and its items, or nothing if there are none.
func (p *page) list(heading string, items []string, render func(string) string) {
	if len(items) == 0 {
		return
	}
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = "- " + render(item)
	}
	p.add(heading, strings.Join(lines, "\n"))
}

func asIs(markdown string) string { return markdown }

func (p *page) lead() {
	title := map[Verdict]string{Confirmed: "Confirmed", Likely: "Likely", NotApplicable: "Not applicable", NeedsReview: "Needs review"}[p.Verdict]
	p.add("## Triage verdict: " + title)
	facts := []string{"Report " + code(p.ReportID)}
	if p.ReportTitle != "" {
		facts[0] += " " + code(text.Clip(p.ReportTitle, 200))
	}
	if p.CVSS != nil {
		facts = append(facts, fmt.Sprintf("**CVSS %.1f, %s**", p.CVSS.Score, p.CVSS.Severity))
	}
	for _, id := range p.CWE {
		facts = append(facts, code(id))
	}
	if len(p.Locations) > 0 {
		facts = append(facts, p.place(p.Locations[0]))
	}
	p.add(strings.Join(facts, " · "))
	p.add("**Why:** " + words(p.Reason))
	p.add("**The agent's summary**, with "+words(string(p.Confidence))+" confidence:", quoted(p.Summary))
}

func (p *page) verified() {
	var items []string
	switch {
	case p.Commit == "":
	case p.Repository == "" && strings.HasPrefix(p.Commit, "sha256:"):
		items = append(items, "Source: a local directory with the digest "+code(p.Commit)+".")
	case p.Repository == "":
		items = append(items, "Source: a local directory, with any changes made since its commit "+code(p.Commit)+".")
	default:
		// A link to the commit's own page would leave a "mentioned in" note there.
		items = append(items, "Source: commit "+link(code(p.Commit), p.Repository, "/-/tree/"+p.Commit, "")+".")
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
		items = append(items, "Replay: **not reproduced**. "+words(r.Reason))
	}
	if strings.Contains(p.Fix, secret.Mask) {
		items = append(items, "Fix: it applied to the source. The diff below is redacted, so it may not apply as shown.")
	} else if p.Fix != "" {
		items = append(items, "Fix: it applies to the source.")
	}
	if p.CVSS != nil {
		items = append(items, fmt.Sprintf("Score: %.1f, computed from the agent's vector %s.", p.CVSS.Score, code(p.CVSS.Vector)))
	}
	if p.SubmittedVerdict != "" && p.SubmittedVerdict != p.Verdict {
		items = append(items, "Verdict: the agent submitted "+code(string(p.SubmittedVerdict))+", and the host changed it.")
	}
	if p.Checks.SentBack > 0 {
		items = append(items, fmt.Sprintf("Submissions sent back to the agent over their facts: %d.", p.Checks.SentBack))
	}
	if p.RefusedTotal == 0 {
		items = append(items, "Refused attempts: none.")
	}
	p.list("### Verified by the host", items, asIs)
	p.list("**Removed from the submission:**", p.Checks.Removed[:min(len(p.Checks.Removed), maxProblems)], words)
	p.list("**Notices:**", p.Notices, words)
}

func (p *page) refused() {
	const shown = 10
	var items []string
	rest := p.RefusedTotal
	for _, a := range p.Refused[:min(len(p.Refused), shown)] {
		item := code(text.Clip(a.Target, 300)) + ": " + words(text.Clip(a.Reason, 300))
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

func (p *page) analysis() {
	if len(p.Locations)+len(p.DataFlow)+len(p.Claims)+len(p.Preconditions)+len(p.Fix) == 0 {
		return
	}
	p.add("### What the agent says", "The host checked the cited lines, not the reasoning.")
	if len(p.Locations) > 0 {
		p.add("#### Locations")
	}
	for _, l := range p.Locations {
		p.add(p.noted(l), block("text", l.Quote))
	}
	if len(p.DataFlow) > 0 {
		steps := make([]string, len(p.DataFlow))
		for i, l := range p.DataFlow {
			steps[i] = fmt.Sprintf("%d. %s", i+1, p.noted(l))
		}
		p.add("#### From input to flaw", strings.Join(steps, "\n"))
	}
	var claims []string
	for _, c := range p.Claims {
		claims = append(claims, "**"+words(c.Status)+"**: "+words(c.Claim)+p.points("For", c.For)+p.points("Against", c.Against))
	}
	p.list("#### The report's claims", claims, asIs)
	p.list("#### Preconditions", p.Preconditions, words)
	if p.Fix != "" {
		p.add("#### Suggested fix", block("diff", p.Fix))
	}
}

func (p *page) points(side string, points []Point) string {
	var out strings.Builder
	for _, point := range points {
		out.WriteString("\n  - " + side + ": " + words(point.Text))
		if point.Location != nil {
			out.WriteString(" · " + p.place(*point.Location))
		}
	}
	return out.String()
}

func (p *page) reproduction() {
	r := p.Reproduction
	if r == nil {
		return
	}
	p.add("### Reproducer (agent-written)",
		"A reproducer could detect the fix rather than the flaw. Read it before you rely on it, and run it only in a sandbox.",
		"The sign is "+code(r.Reproducer.Sign)+", and the command:", block("text", r.Reproducer.Command))
	for _, f := range r.Reproducer.Files {
		p.add("File "+code(f.Path)+":", block("text", f.Content))
	}
	p.run("On the pristine source", r.Before)
	p.run("With the fix", r.After)
}

func (p *page) run(title string, r *Run) {
	if r == nil {
		return
	}
	seen, end := "no sign", fmt.Sprintf("exit status %d.", r.ExitCode)
	if r.SignSeen {
		seen = "sign seen"
	}
	if !r.Completed {
		end = words("did not complete" + because(r.Problem))
	}
	line := "**" + title + "**, as the host saw it: " + seen + ", " + end
	if strings.TrimSpace(r.Output) == "" {
		p.add(line + " No output.")
		return
	}
	p.add(line, block("text", r.Output))
}

func (p *page) followUp() {
	p.list("### The agent's open questions", p.OpenQuestions, words)
	if p.DraftReply != "" {
		p.add("### The agent's draft reply (not sent)", quoted(p.DraftReply))
	}
	if len(p.Evidence) > 0 {
		p.add("### Evidence that the agent noted")
	}
	for i, e := range p.Evidence {
		line := fmt.Sprintf("**%d.** %s", i+1, words(e.Summary))
		for _, l := range e.Locations {
			line += " · " + p.place(l)
		}
		if e.Output == "" {
			p.add(line)
		} else {
			p.add(line, block("text", e.Output))
		}
	}
}

func (p *page) footer() string {
	parts := []string{"Advice from triagebox, for a person to review. The report's status is unchanged."}
	if p.Reviewer != "" {
		parts = append(parts, "Reviewer: "+code(text.Clip(p.Reviewer, 200))+".")
	}
	if p.Model == "" {
		parts = append(parts, "No model was used.")
	} else {
		parts = append(parts, "Model: "+code(text.Clip(p.Model, 200))+".")
	}
	if p.JobURL != "" {
		parts = append(parts, link("Job and signed dossier", p.JobURL, "", "")+".")
	}
	if !p.Time.IsZero() {
		parts = append(parts, code(p.Time.Format(time.RFC3339)))
	}
	return strings.Join(parts, " ")
}

// place names a location, and links it to the exact commit.
func (p *page) place(l Location) string {
	lines := fmt.Sprint(l.Line)
	if l.EndLine > l.Line {
		lines += fmt.Sprintf("-%d", l.EndLine)
	}
	label := code(l.Path + ":" + lines)
	if p.Commit == "" {
		return label
	}
	return link(label, p.Repository, "/-/blob/"+p.Commit+"/"+l.Path, "L"+lines)
}

func (p *page) noted(l Location) string {
	if note := words(l.Note); note != "" {
		return p.place(l) + " · " + note
	}
	return p.place(l)
}
