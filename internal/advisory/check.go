package advisory

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const minSign = 4

// checker compares a write with the source. It notes each false part and takes that part out.
type checker struct {
	src   snapshot
	wrong problems
}

// submission checks s in place, and returns the files as the fix of each finding leaves them.
func (c *checker) submission(s *Submission) (patched []File, further [][]File) {
	first := FurtherFinding{Locations: s.Locations, Absences: s.Absences, CWE: s.CWE, CVSS: s.CVSS, Fix: s.Fix, Reproducer: s.Reproducer}
	patched = c.finding(&first)
	s.Locations, s.Absences, s.CWE, s.CVSS, s.Fix, s.Reproducer = first.Locations, first.Absences, first.CWE, first.CVSS, first.Fix, first.Reproducer
	s.DataFlow = c.locations("data_flow", s.DataFlow)
	for i, claim := range s.Claims {
		c.points(fmt.Sprintf("claims[%d].for", i), claim.For)
		c.points(fmt.Sprintf("claims[%d].against", i), claim.Against)
	}
	for i := range s.FurtherFindings {
		before := len(c.wrong)
		further = append(further, c.finding(&s.FurtherFindings[i]))
		for j := before; j < len(c.wrong); j++ {
			c.wrong[j] = fmt.Sprintf("further_findings[%d].%s", i, c.wrong[j])
		}
	}
	return patched, further
}

func (c *checker) finding(s *FurtherFinding) []File {
	s.Locations = c.locations("locations", s.Locations)
	s.Absences = c.absences(s.Absences)
	s.CWE = slices.DeleteFunc(s.CWE, func(id string) bool {
		if !validCWE(id) {
			c.wrong.add("cwe", "%.20q must look like CWE-22", id)
		}
		return !validCWE(id)
	})
	if s.CVSS != "" {
		if _, err := score(s.CVSS); err != nil {
			c.wrong.add("cvss", "%v", err)
			s.CVSS = ""
		}
	}
	var patched []File
	if strings.TrimSpace(s.Fix) == "" {
		s.Fix = ""
	} else {
		patched, s.Fix = c.fix(s.Fix)
	}
	if s.Reproducer != nil && !c.reproducer(s.Reproducer, patched) {
		s.Reproducer = nil
	}
	return patched
}

func (c *checker) locations(field string, all []Location) []Location {
	var kept []Location
	for i, l := range all {
		if checked := c.location(fmt.Sprintf("%s[%d]", field, i), l); checked != nil {
			kept = append(kept, *checked)
		}
	}
	return kept
}

func (c *checker) points(field string, all []Point) {
	for i, p := range all {
		if p.Location != nil {
			all[i].Location = c.location(fmt.Sprintf("%s[%d].location", field, i), *p.Location)
		}
	}
}

func (c *checker) location(field string, l Location) *Location {
	checked, err := c.src.cite(l)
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
func (c *checker) reproducer(r *Reproducer, patched []File) bool {
	before := len(c.wrong)
	if len(strings.TrimSpace(r.Sign)) < minSign && !r.Hangs || strings.ContainsFunc(r.Sign, unicode.IsControl) {
		c.wrong.add("reproducer.sign", "must be one line of at least %d characters", minSign)
	}
	if strings.ContainsRune(r.Command, 0) {
		c.wrong.add("reproducer.command", "holds a NUL character")
	}
	for i, f := range r.Files {
		field := fmt.Sprintf("reproducer.files[%d]", i)
		name, err := sourcePath(f.Path)
		if err == nil {
			err = c.src.vacant(name)
		}
		switch {
		case err != nil:
			c.wrong.add(field, "%v; a reproducer may only add new files", err)
		case slices.ContainsFunc(r.Files[:i], func(o ReproducerFile) bool { return overlaps(o.Path, name) }):
			c.wrong.add(field, "%.200q clashes with an earlier file", name)
		case slices.ContainsFunc(patched, func(o File) bool { return overlaps(o.Path, name) }):
			c.wrong.add(field, "the fix may not touch the reproducer's file %.200q", name)
		default:
			r.Files[i].Path = name
		}
	}
	return len(c.wrong) == before
}

// Salvage returns a submission without the parts that a Desk over src would object to, and what those
// were. It returns nil for one that is misshapen.
func Salvage(src fs.FS, raw []byte) (s *Submission, removed []string) {
	s, misshapen := decode[Submission](raw)
	if len(misshapen) > 0 {
		return nil, nil
	}
	s.ReportID = ""
	c := checker{src: snapshot{fs: src}}
	c.submission(s)
	return s, c.wrong
}
