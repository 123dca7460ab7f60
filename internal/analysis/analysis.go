// Package analysis compares a report with a source tree, without a model.
//
// It checks which of the paths, symbols, stack frames, routes and quotations in
// the report exist, and ranks the files and functions that the report is most
// likely about. It parses no particular language, and the same input always
// gives the same result. Both inputs are hostile: links are never followed, and
// every size is bounded.
//
// One fast pass reads every file (scan.go). Only the best few are read again and
// split into functions (inspect.go). signals.go lists what ranks them.
package analysis

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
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
	Leads []Lead `json:"leads"`
	// Mentions has the missing ones first, the weightiest at the top. Unchecked counts those that a limit left out.
	Mentions  []Mention `json:"mentions"`
	Unchecked int       `json:"unchecked,omitempty"`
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

// Status says whether the source has a mention.
type Status string

// A mention is Missing only if the report says it of the project, and no file has it in any form.
const (
	Found   Status = "found"
	Missing Status = "missing"
	Unclear Status = "unclear"
)

// Mention is something that the report names. One that is missing is a
// finding and never a verdict: true reports misquote too.
type Mention struct {
	Kind   string `json:"kind"`
	Text   string `json:"text"`
	Status Status `json:"status"`
	// Where is "path" or "path:line". For what is not found, it is a near miss, if any.
	Where string `json:"where,omitempty"`
	// Note qualifies the finding.
	Note string `json:"note,omitempty"`
	// Remnant marks an unclear mention of which little is left: a word in a comment, or a file's name elsewhere.
	Remnant bool `json:"-"`
}

// Analyze compares the report's text, whose first line is its title, with the tree at dir.
// The files that are attached to the report are not expected there.
func Analyze(ctx context.Context, dir, text string, attachments ...string) (*Result, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	defer root.Close()
	return compare(ctx, root.FS(), text, attachments, true)
}

// Mentions is Analyze without the leads. The tree must be a directory on a disk, as os.Root gives one.
func Mentions(ctx context.Context, root fs.FS, text string, attachments ...string) (*Result, error) {
	return compare(ctx, root, text, attachments, false)
}

func compare(ctx context.Context, root fs.FS, text string, attachments []string, ranks bool) (*Result, error) {
	t, err := openTree(ctx, root)
	if err != nil {
		return nil, fmt.Errorf("read the source: %w", err)
	}
	defer t.close()

	q := newQuery(text, attachments, t.projectNames(), ranks)
	r := &Result{Unchecked: q.unchecked, Notices: q.notices}
	if t.cut {
		r.Notices = append(r.Notices, fmt.Sprintf("The tree is too large: only its first %d files were listed.", len(t.paths)))
	}
	if !ranks && len(q.clues) == 0 {
		return r, nil
	}
	x, err := scan(ctx, t, q)
	if err != nil {
		return nil, err
	}
	if ranks {
		x.scoreText()
	}
	r.Files, r.Skipped = x.read, len(t.paths)-x.read+t.unlisted
	if r.Mentions, err = x.mentions(ctx, x.resolve()); ranks && err == nil {
		r.Leads, err = x.rank(ctx)
	}
	return r, err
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
	r.describeMentions(&b, Missing, "Named in the report but missing (reports misquote, so this alone decides nothing)", "; nearest is ")
	r.describeMentions(&b, Unclear, "Named in the report, and unclear", "; nearest is ")
	r.describeMentions(&b, Found, "Named in the report and found", " at ")
	if r.Unchecked > 0 {
		fmt.Fprintf(&b, "\nThe report names %d more, which were not looked up.\n", r.Unchecked)
	}
	return b.String()
}

func (r *Result) describeMentions(b *strings.Builder, status Status, heading, beforePlace string) {
	const maxDescribed = 40
	mentions := slices.DeleteFunc(slices.Clone(r.Mentions), func(m Mention) bool { return m.Status != status })
	if len(mentions) > 0 {
		b.WriteString("\n" + heading + ":\n")
	}
	for i, m := range mentions {
		if i == maxDescribed {
			fmt.Fprintf(b, "- and %d more\n", len(mentions)-i)
			break
		}
		fmt.Fprintf(b, "- %s %s", m.Kind, printable(m.Text))
		if m.Where != "" {
			b.WriteString(beforePlace + printable(m.Where))
		}
		if m.Note != "" {
			b.WriteString(" (" + printable(m.Note) + ")")
		}
		b.WriteString("\n")
	}
}
