// Package analysis compares a report with a source tree, without a model.
//
// It checks which of the paths, symbols, stack frames, routes and quotations in
// the report exist, and ranks the files and functions that the report is most
// likely about. It parses no particular language, and the same input always
// gives the same result. Both inputs are hostile: links are never followed, and
// every size is bounded.
//
// One fast pass reads every file (scan.go). Only the best few are read again and
// split into functions (inspect.go).
package analysis

import (
	"context"
	"fmt"
	"strings"
)

// Kinds of mention.
const (
	KindPath   = "path"
	KindSymbol = "symbol"
	KindFrame  = "frame"
	KindRoute  = "route"
	KindCode   = "code"
)

// Result is what the source says about a report.
type Result struct {
	// Leads holds one entry for each likely file, best first.
	Leads    []Lead    `json:"leads"`
	Mentions []Mention `json:"mentions"`
	// Files counts the text files that were read, and Skipped the binary, huge or unreadable ones.
	Files   int `json:"files"`
	Skipped int `json:"skipped"`
	// Notices name each limit that cut the analysis short.
	Notices []string `json:"notices,omitempty"`
}

// Lead is a place to start reading.
type Lead struct {
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Function string `json:"function,omitempty"`
	// Quote is that line without its indentation, or the start of it if it is long.
	Quote string `json:"quote"`
	// Score is relative to the first lead, which has 1. It is not a probability.
	Score float64  `json:"score"`
	Why   []string `json:"why"`
	// Also names the file's next most likely functions.
	Also []string `json:"also,omitempty"`
}

// Mention is something that the report names. One that doesn't exist is a
// finding and never a verdict: true reports misquote too.
type Mention struct {
	Kind   string `json:"kind"`
	Text   string `json:"text"`
	Exists bool   `json:"exists"`
	// Where is "path" or "path:line". For what doesn't exist, it is a near miss, if any.
	Where string `json:"where,omitempty"`
	// Note qualifies the finding.
	Note string `json:"note,omitempty"`
}

// Analyze compares the report's text, whose first line is its title, with the tree at dir.
func Analyze(ctx context.Context, dir, text string) (*Result, error) {
	t, err := openTree(ctx, dir)
	if err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	defer t.close()

	q := newQuery(text)
	x, err := scan(ctx, t, q)
	if err != nil {
		return nil, err
	}
	x.scoreText()
	mentions := x.resolve()
	leads, err := x.rank(ctx)
	if err != nil {
		return nil, err
	}
	return &Result{
		Leads:    leads,
		Mentions: mentions,
		Files:    x.read,
		Skipped:  len(t.paths) - x.read + t.unlisted,
		Notices:  append(t.notices, q.notices...),
	}, nil
}

// Describe returns the result as plain text for a person or a model.
func (r *Result) Describe() string {
	var b strings.Builder
	fmt.Fprintf(&b, "Source files searched: %d.", r.Files)
	if r.Skipped > 0 {
		fmt.Fprintf(&b, " Skipped as binary, huge or unreadable: %d.", r.Skipped)
	}
	b.WriteString("\n")
	for _, notice := range r.Notices {
		b.WriteString(notice + "\n")
	}
	if len(r.Leads) == 0 {
		b.WriteString("\nNo file matches the report.\n")
	} else {
		b.WriteString("\nLikely locations, best first:\n")
	}
	for i, lead := range r.Leads {
		fmt.Fprintf(&b, "%d. %s:%d", i+1, printable(lead.Path), lead.Line)
		if lead.Function != "" {
			b.WriteString(" in " + lead.Function)
		}
		b.WriteString(": " + printable(strings.Join(lead.Why, "; ")))
		if len(lead.Also) > 0 {
			b.WriteString("; see also " + strings.Join(lead.Also, ", "))
		}
		b.WriteString("\n")
	}
	r.describeMentions(&b, true, "Named in the report and found", " at ")
	r.describeMentions(&b, false, "Named in the report but not found (reports misquote, so this alone decides nothing)", "; nearest is ")
	return b.String()
}

func (r *Result) describeMentions(b *strings.Builder, exists bool, heading, beforePlace string) {
	heading = "\n" + heading + ":\n"
	for _, m := range r.Mentions {
		if m.Exists != exists {
			continue
		}
		fmt.Fprintf(b, "%s- %s %s", heading, m.Kind, printable(m.Text))
		if m.Where != "" {
			b.WriteString(beforePlace + printable(m.Where))
		}
		if m.Note != "" {
			b.WriteString(" (" + m.Note + ")")
		}
		b.WriteString("\n")
		heading = ""
	}
}
