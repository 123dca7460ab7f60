// Package render writes an advisory's files.
package render

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
	"triagebox/internal/text"
)

// maxMarkdown leaves room in a GitLab note, of 1,000,000 characters, for what the tracker adds.
const maxMarkdown = 890_000

// page collects whole blocks of Markdown while they fit. Outside text reaches it only through package inert.
type page struct {
	*advisory.Advisory
	out     bytes.Buffer
	omitted bool
}

// Markdown returns advisory.md: the verdict, then what the host verified, then what the agent says.
// No text from the agent, the report or the source has any effect in GitLab.
func Markdown(a *advisory.Advisory) string {
	p := &page{Advisory: a}
	for _, section := range p.sections() {
		section()
	}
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

// fold adds blocks that a reader opens by their title, which must be our own words.
func (p *page) fold(title string, blocks ...string) {
	if len(blocks) > 0 {
		p.folded(title, func() { p.add(blocks...) })
	}
}

func (p *page) folded(title string, write func()) {
	p.within("<details><summary>"+title+"</summary>", "</details>\n\n", write)
}

// within puts a start and an end around what write adds, if it adds anything.
func (p *page) within(start, end string, write func()) {
	before := p.out.Len()
	p.out.WriteString(start + "\n\n")
	empty := p.out.Len()
	if write(); p.out.Len() == empty {
		p.out.Truncate(before)
	} else {
		p.out.WriteString(end)
	}
}

func asIs(markdown string) string { return markdown }

func (p *page) footer() string {
	parts := []string{"Advice from triagebox, for a person to review. The report's status is unchanged."}
	if p.Reviewer != "" {
		parts = append(parts, "Reviewer: "+inert.Code(text.Clip(p.Reviewer, 200))+".")
	}
	if p.Model == "" {
		parts = append(parts, "No model was used.")
	} else {
		parts = append(parts, "Model: "+inert.Code(text.Clip(p.Model, 200))+".")
	}
	if p.JobURL != "" {
		parts = append(parts, inert.Link("Job and signed dossier", p.JobURL, "", "")+".")
	}
	if !p.Time.IsZero() {
		parts = append(parts, inert.Code(p.Time.Format(time.RFC3339)))
	}
	return strings.Join(parts, " ")
}

// place names a location, and links it to the exact commit.
func (p *page) place(l advisory.Location) string {
	lines := fmt.Sprint(l.Line)
	if l.EndLine > l.Line {
		lines += fmt.Sprintf("-%d", l.EndLine)
	}
	label := inert.Code(l.Path + ":" + lines)
	if l.Dependency {
		return label + " (in a dependency)"
	}
	commit := cmp.Or(p.CitedCommit, p.Commit)
	if commit == "" {
		return label
	}
	return inert.Link(label, p.Repository, "/-/blob/"+commit+"/"+l.Path, "L"+lines)
}

func (p *page) noted(l advisory.Location) string { return withNote(p.place(l), l.Note) }

func withNote(line, note string) string {
	if note = inert.Words(note); note != "" {
		return line + " · " + note
	}
	return line
}
