package submission

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/snapshot"
)

const minSign = 4

// checker compares a write with the source. It notes each false part and takes that part out.
type checker struct {
	src fs.FS
	// dependency reads a file that is not in src. It may be nil.
	dependency func(name string) ([]byte, error)
	wrong      problems
	// quotations counts the citations whose quotation was given, and matched.
	quotations int
	files      map[string]*citedFile
	filesSize  int
}

// submission checks s in place, and returns the fix of each finding.
func (c *checker) submission(s *advisory.Submission) (fixes []patch.Fix) {
	first := s.Findings()[0]
	fixes = append(fixes, c.finding(&first))
	s.Locations, s.Absences, s.CWE, s.CVSS, s.Fix, s.Reproducer = first.Locations, first.Absences, first.CWE, first.CVSS, first.Fix, first.Reproducer
	s.DataFlow = c.locations("data_flow", s.DataFlow)
	for i, claim := range s.Claims {
		c.points(fmt.Sprintf("claims[%d].for", i), claim.For)
		c.points(fmt.Sprintf("claims[%d].against", i), claim.Against)
	}
	for i := range s.FurtherFindings {
		before := len(c.wrong)
		fixes = append(fixes, c.finding(&s.FurtherFindings[i]))
		for j := before; j < len(c.wrong); j++ {
			c.wrong[j] = furtherField(i) + "." + c.wrong[j]
		}
	}
	return fixes
}

func furtherField(i int) string { return fmt.Sprintf("further_findings[%d]", i) }

func (c *checker) finding(s *advisory.FurtherFinding) patch.Fix {
	s.Locations = c.locations("locations", s.Locations)
	s.Absences = c.absences(s.Absences)
	s.CWE = slices.DeleteFunc(s.CWE, func(id string) bool {
		if !validCWE(id) {
			c.wrong.add("cwe", "%.20q must look like CWE-22", id)
		}
		return !validCWE(id)
	})
	if s.CVSS != "" {
		if _, err := Score(s.CVSS); err != nil {
			c.wrong.add("cvss", "%v", err)
			s.CVSS = ""
		}
	}
	var fix patch.Fix
	if strings.TrimSpace(s.Fix) != "" {
		var wrong []error
		fix, wrong = patch.Apply(c.src, s.Fix)
		for _, err := range wrong {
			c.wrong.add("fix", "%v", err)
		}
	}
	s.Fix = fix.Diff()
	if s.Reproducer != nil && !c.reproducer(s.Reproducer, fix) {
		s.Reproducer = nil
	}
	return fix
}

func (c *checker) locations(field string, all []advisory.Location) []advisory.Location {
	var kept []advisory.Location
	for i, l := range all {
		if checked := c.location(fmt.Sprintf("%s[%d]", field, i), l); checked != nil {
			kept = append(kept, *checked)
		}
	}
	return kept
}

func (c *checker) points(field string, all []advisory.Point) {
	for i, p := range all {
		if p.Location != nil {
			all[i].Location = c.location(fmt.Sprintf("%s[%d].location", field, i), *p.Location)
		}
	}
}

func (c *checker) location(field string, l advisory.Location) *advisory.Location {
	checked, err := c.cite(l)
	if err != nil {
		c.wrong.add(field, "%v", err)
		return nil
	}
	return &checked
}

func validCWE(id string) bool {
	digits, ok := strings.CutPrefix(id, "CWE-")
	n, err := strconv.ParseUint(digits, 10, 16)
	return ok && err == nil && n > 0 && digits[0] != '0'
}

// reproducer says whether r can be replayed. It must add to the source and never alter it, or it
// could plant the flaw that it then shows.
func (c *checker) reproducer(r *advisory.Reproducer, fix patch.Fix) bool {
	before := len(c.wrong)
	if len(strings.TrimSpace(r.Sign)) < minSign && !r.Hangs || strings.ContainsFunc(r.Sign, unicode.IsControl) {
		c.wrong.add("reproducer.sign", "must be one line of at least %d characters", minSign)
	}
	if strings.ContainsRune(r.Command, 0) {
		c.wrong.add("reproducer.command", "holds a NUL character")
	}
	for i, f := range r.Files {
		field := fmt.Sprintf("reproducer.files[%d]", i)
		name, err := snapshot.Path(f.Path)
		if err == nil {
			err = snapshot.Vacant(c.src, name)
		}
		switch {
		case err != nil:
			c.wrong.add(field, "%v; a reproducer may only add new files", err)
		case slices.ContainsFunc(r.Files[:i], func(o advisory.ReproducerFile) bool { return snapshot.Overlaps(o.Path, name) }):
			c.wrong.add(field, "%.200q clashes with an earlier file", name)
		case slices.ContainsFunc(fix, func(o patch.Change) bool { return snapshot.Overlaps(o.Path, name) }):
			c.wrong.add(field, "the fix may not touch the reproducer's file %.200q", name)
		default:
			r.Files[i].Path = name
		}
	}
	return len(c.wrong) == before
}
