package render

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
)

// shortDiff is how many lines of a fix are shown without a click.
const shortDiff = 60

func (p *page) analysis() {
	own := p.Findings()[0]
	p.within("### What the agent says\n\nThe host checked what is cited, not the reasoning.", "", func() {
		p.citations(own)
		p.folded("The report's claims", p.claims)
		p.diff(own)
	})
}

func (p *page) citations(f advisory.Finding) {
	show := func(all []advisory.Location) {
		for _, l := range all {
			p.add(p.noted(l), inert.Block("text", l.Quote))
		}
	}
	shown := min(len(f.Locations), 2)
	show(f.Locations[:shown])
	p.folded("More locations", func() { show(f.Locations[shown:]) })
	var absences, steps []string
	for _, a := range f.Absences {
		line := inert.Code(a.Text) + " is nowhere in the source"
		if a.Path != "" {
			line = inert.Code(a.Text) + " is not in " + inert.Code(a.Path)
		}
		absences = append(absences, withNote(line, a.Note))
	}
	p.list("**Searched for, and not found:**", absences, asIs)
	for i, l := range f.DataFlow {
		steps = append(steps, fmt.Sprintf("%d. %s", i+1, p.noted(l)))
	}
	if len(steps) > 0 {
		p.fold("From input to flaw", strings.Join(steps, "\n"))
	}
	p.list("**An attack needs:**", f.Preconditions, inert.Words)
}

func (p *page) claims() {
	var claims []string
	for _, c := range p.Claims {
		claims = append(claims, "- **"+inert.Words(c.Status)+"**: "+inert.Words(c.Claim)+p.points("For", c.For)+p.points("Against", c.Against))
	}
	if len(claims) > 0 {
		p.add(strings.Join(claims, "\n"))
	}
}

func (p *page) points(side string, points []advisory.Point) string {
	var out strings.Builder
	for _, point := range points {
		out.WriteString("\n  - " + side + ": " + inert.Words(point.Text))
		if point.Location != nil {
			out.WriteString(" · " + p.place(*point.Location))
		}
	}
	return out.String()
}

// diff suggests a fix only if no check speaks against it.
func (p *page) diff(f advisory.Finding) {
	switch {
	case f.RejectedDiff != "":
		p.fold("The agent's diff: do not apply it", "There is no flaw here for it to fix, and it may bring one in.", inert.Diff(f.RejectedDiff))
	case f.Fix == "":
	case slices.ContainsFunc(f.Proof, func(c advisory.ProofCheck) bool { return c.Status == advisory.Failed }):
		p.fold("The agent's diff, whose proof failed", inert.Diff(f.Fix))
	case strings.Count(f.Fix, "\n") > shortDiff:
		p.add(fixHeading(f))
		p.fold("The diff", inert.Diff(f.Fix))
	default:
		p.add(fixHeading(f), inert.Diff(f.Fix))
	}
}

func fixHeading(f advisory.Finding) string {
	if f.Reproduction == nil || !f.Reproduction.Reproduced {
		return "#### Suggested fix (not proved)"
	}
	return "#### Suggested fix"
}

func (p *page) reproduction() { p.reproducer(p.Reproduction) }

func (p *page) reproducer(r *advisory.Reproduction) {
	if r == nil {
		return
	}
	without := "On the code as it is"
	if r == p.Reproduction && p.ConfirmedAt != nil {
		without = "On " + inert.Code(p.ConfirmedAt.Ref)
	}
	p.folded("The reproducer (agent-written) and its output", func() {
		shows := "The flaw shows when it prints the marker " + inert.Code(r.Reproducer.Sign) + "."
		if r.Reproducer.Hangs {
			shows = fmt.Sprintf("The flaw shows when it is still running after %d seconds.", r.HangSeconds)
		}
		p.add("Read it before you rely on it, and run it only in a sandbox. "+shows+" The command:", inert.Block("text", r.Reproducer.Command))
		for _, f := range r.Reproducer.Files {
			p.add("File "+inert.Code(f.Path)+":", inert.Block("text", f.Content))
		}
		p.run(without, r.Before, r.Reproducer.Hangs)
		p.run("With the agent's diff", r.After, r.Reproducer.Hangs)
		p.run("In the check that failed", r.Failed, r.Reproducer.Hangs)
	})
}

func (p *page) run(title string, r *advisory.Run, hangs bool) {
	if r == nil {
		return
	}
	line := fmt.Sprintf("**%s**, it exited with status %d.", title, r.ExitCode)
	switch {
	case !r.Completed:
		line = "**" + title + "**, it did not finish: " + inert.Words(strings.TrimSuffix(r.Problem, ".")) + "."
	case r.SignSeen && !hangs:
		line += " It printed the marker."
	}
	if strings.TrimSpace(r.Output) == "" {
		p.add(line + " No output.")
		return
	}
	p.add(line, inert.Block("text", r.Output))
}

func (p *page) furtherFindings() {
	for i, f := range p.FurtherFindings {
		p.add(fmt.Sprintf("### Finding %d: %s", i+2, advisory.Headline(f.Verdict, f.Disposition)))
		if facts := p.facts(f); len(facts) > 0 {
			p.add(strings.Join(facts, " · "))
		}
		p.add("**What the host saw:** "+inert.Words(f.Reason), inert.Quoted(f.Summary))
		p.folded("Its evidence and its fix", func() {
			p.citations(f)
			p.diff(f)
		})
		p.proof(f.Proof)
		p.reproducer(f.Reproduction)
	}
}

func (p *page) followUp() {
	p.list("### The agent's open questions", p.OpenQuestions, inert.Words)
	if p.DraftReply != "" {
		p.add("### The agent's draft reply (not sent)")
		if p.SubmittedVerdict != p.Verdict {
			p.add("The agent wrote it before the host changed the verdict, so it may claim too much.")
		}
		p.add(inert.Block("text", p.DraftReply)) // a block keeps every character, so it can be copied as it is
	}
	p.folded("Evidence that the agent noted on the way", func() {
		for i, e := range p.Evidence {
			line := fmt.Sprintf("**%d.** %s", i+1, inert.Words(e.Summary))
			for _, l := range e.Locations {
				line += " · " + p.place(l)
			}
			if p.add(line); e.Output != "" {
				p.add(inert.Block("text", e.Output))
			}
		}
	})
}
