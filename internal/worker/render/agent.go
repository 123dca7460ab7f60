package render

import (
	"fmt"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
)

func (p *page) analysis() {
	if len(p.Locations)+len(p.DataFlow)+len(p.Claims)+len(p.Preconditions)+len(p.Fix) == 0 {
		return
	}
	p.add("### What the agent says", "The host checked the cited lines, not the reasoning.")
	if len(p.Locations) > 0 {
		p.add("#### Locations")
	}
	for _, l := range p.Locations {
		p.add(p.noted(l), inert.Block("text", l.Quote))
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
		claims = append(claims, "**"+inert.Words(c.Status)+"**: "+inert.Words(c.Claim)+p.points("For", c.For)+p.points("Against", c.Against))
	}
	p.list("#### The report's claims", claims, asIs)
	p.list("#### Preconditions", p.Preconditions, inert.Words)
	if p.Fix != "" {
		p.add("#### Suggested fix", inert.Block("diff", p.Fix))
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

func (p *page) reproduction() {
	r := p.Reproduction
	if r == nil {
		return
	}
	p.add("### Reproducer (agent-written)",
		"A reproducer could detect the fix rather than the flaw. Read it before you rely on it, and run it only in a sandbox.",
		"The sign is "+inert.Code(r.Reproducer.Sign)+", and the command:", inert.Block("text", r.Reproducer.Command))
	for _, f := range r.Reproducer.Files {
		p.add("File "+inert.Code(f.Path)+":", inert.Block("text", f.Content))
	}
	p.run("On the pristine source", r.Before)
	p.run("With the fix", r.After)
}

func (p *page) run(title string, r *advisory.Run) {
	if r == nil {
		return
	}
	seen, end := "no sign", fmt.Sprintf("exit status %d.", r.ExitCode)
	if r.SignSeen {
		seen = "sign seen"
	}
	if !r.Completed {
		end = inert.Words("did not complete: " + r.Problem)
	}
	line := "**" + title + "**, as the host saw it: " + seen + ", " + end
	if strings.TrimSpace(r.Output) == "" {
		p.add(line + " No output.")
		return
	}
	p.add(line, inert.Block("text", r.Output))
}

func (p *page) followUp() {
	p.list("### The agent's open questions", p.OpenQuestions, inert.Words)
	if p.DraftReply != "" {
		p.add("### The agent's draft reply (not sent)", inert.Quoted(p.DraftReply))
	}
	if len(p.Evidence) > 0 {
		p.add("### Evidence that the agent noted")
	}
	for i, e := range p.Evidence {
		line := fmt.Sprintf("**%d.** %s", i+1, inert.Words(e.Summary))
		for _, l := range e.Locations {
			line += " · " + p.place(l)
		}
		if e.Output == "" {
			p.add(line)
		} else {
			p.add(line, inert.Block("text", e.Output))
		}
	}
}
