package queue

import (
	"cmp"
	"slices"

	"triagebox/internal/advisory"
	"triagebox/internal/similar"
)

// Flaws are a report's top finding and its other proofs, from one advisory or from several.
type Flaws []flaw

type flaw struct {
	// finding has only what tells it from another, since a queue holds thousands.
	finding   advisory.Finding
	candidate similar.Candidate
}

// FlawsOf takes nil for a report with no advisory.
func FlawsOf(a *advisory.Advisory) (flaws Flaws) {
	if a == nil {
		return nil
	}
	for _, one := range a.Apart() {
		f := advisory.Finding{Verdict: one.Verdict, CWE: one.CWE, Fix: one.Fix}
		for _, l := range one.Locations {
			f.Locations = append(f.Locations, advisory.Location{Path: l.Path, Line: l.Line})
		}
		if one.Reproduction != nil {
			f.Reproduction = new(advisory.Reproduction)
		}
		flaws = append(flaws, flaw{f, similar.CandidateOf(one)})
	}
	return flaws
}

// Candidates has an empty one for a report with no advisory.
func (flaws Flaws) Candidates() []similar.Candidate {
	candidates := make([]similar.Candidate, max(len(flaws), 1))
	for at, f := range flaws {
		candidates[at] = f.candidate
	}
	return candidates
}

// AddProofs takes from another job of the report the proofs of flaws that are not known yet, and then its rating if
// that is more urgent. It returns known with those.
func (i *Item) AddProofs(known Flaws, other *Item, theirs Flaws) Flaws {
	var proved, again []advisory.Finding
	for _, f := range known {
		if f.finding.Verdict == advisory.Confirmed {
			proved = append(proved, f.finding)
		}
	}
	before := len(known)
	for _, f := range theirs {
		switch with := append(slices.Clip(again), f.finding); {
		case f.finding.Verdict != advisory.Confirmed:
		case advisory.Covers(proved, with):
			again = with
		case other.Repository == i.Repository:
			known, i.Profile.Further = append(known, f), append(i.Profile.Further, similar.Profile{Places: f.candidate.Profile.Places, CWE: f.finding.CWE})
		default: // no report on this repository is compared with it
			known = append(known, flaw{finding: f.finding})
		}
	}
	if len(known) == before {
		return known
	}
	i.Findings += len(known) - before
	for _, d := range other.Duplicates { // as for a further finding, a shared flaw joins no group
		if d.Proved && !slices.ContainsFunc(i.Duplicates, func(have advisory.Duplicate) bool { return have.ReportID == d.ReportID }) {
			i.Duplicates = append(i.Duplicates, advisory.Duplicate{ReportID: d.ReportID, Relation: advisory.Possible})
		}
	}
	if cmp.Or(cmp.Compare(other.urgency(), i.urgency()), cmp.Compare(i.Score, other.Score)) < 0 {
		i.Verdict, i.Disposition, i.Severity, i.Score, i.Affected = other.Verdict, other.Disposition, other.Severity, other.Score, other.Affected
	}
	return known
}
