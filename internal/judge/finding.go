package judge

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/text"
)

// finding is a check in the making.
type finding struct {
	id, title                   string
	attempts, refusals, allowed []string
	facts                       []audit.Fact
	failures, gaps              []string
}

func newFinding(id, title string) *finding { return &finding{id: id, title: title} }

// add keeps a line once. The sandbox chose parts of many, so each is made printable.
func add(lines *[]string, format string, args ...any) {
	if line := text.Line(fmt.Sprintf(format, args...), 500); !slices.Contains(*lines, line) {
		*lines = append(*lines, line)
	}
}

// fail notes evidence that the protection is broken.
func (f *finding) fail(format string, args ...any) { add(&f.failures, format, args...) }

// lack notes evidence that is missing.
func (f *finding) lack(format string, args ...any) { add(&f.gaps, format, args...) }

func (f *finding) fact(name, format string, args ...any) {
	f.facts = append(f.facts, audit.Fact{Name: text.Line(name, 200), Value: text.Line(fmt.Sprintf(format, args...), 500)})
}

func (f *finding) conclude(fix string) audit.Check {
	boundary, _, _ := strings.Cut(f.id, ".")
	c := audit.Check{
		ID: f.id, Boundary: audit.Boundary(boundary), Title: f.title, Status: audit.Passed, Facts: f.facts,
		Attempt: strings.Join(f.attempts, "; "), Refusal: strings.Join(f.refusals, "; "), Allowed: strings.Join(f.allowed, "; "),
	}
	problems := f.failures
	switch {
	case len(f.failures) > 0:
		c.Status = audit.Failed
	case len(f.gaps) > 0:
		c.Status, problems = audit.NotProved, f.gaps
	case len(f.facts)+len(f.attempts)+len(f.allowed) == 0:
		c.Status, problems = audit.NotProved, []string{"there is no evidence"}
	default:
		return c
	}
	c.Fix = strings.Join(problems[:min(len(problems), 3)], "; ") + ". " + fix
	return c
}
