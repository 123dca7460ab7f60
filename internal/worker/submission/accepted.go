package submission

import (
	"io/fs"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/patch"
)

// Accepted is a submission that passed the checks. Every citation in it quotes the source itself.
type Accepted struct {
	Submission advisory.Submission
	Evidence   []advisory.Evidence
	// Tree is what it is about, and Fixes has the fix of each of Submission.Findings, which may be empty.
	Tree  Tree
	Fixes []patch.Fix
	// Checks has no count of citations yet. Its Removed says what the submission still had wrong.
	Checks advisory.Checks
	// External marks a result that went to the tracker's own tools, unchecked.
	External bool
}

// Tree is the source under triage, or that of a release.
type Tree struct {
	Source fs.FS
	// Commit is empty for the source under triage.
	Commit string
}

// Mended says whether parts had to be removed from one of Submission.Findings.
func (a *Accepted) Mended(finding int) bool {
	return slices.ContainsFunc(a.Checks.Removed, func(problem string) bool {
		if finding == 0 {
			return !strings.HasPrefix(problem, "further_findings[")
		}
		return strings.HasPrefix(problem, furtherField(finding-1))
	})
}

// Locations returns every location that one of Submission.Findings cites.
func (a *Accepted) Locations(finding int) []advisory.Location {
	s := a.Submission
	if finding > 0 {
		return s.FurtherFindings[finding-1].Locations
	}
	all := slices.Concat(s.Locations, s.DataFlow)
	for _, c := range s.Claims {
		for _, p := range slices.Concat(c.For, c.Against) {
			if p.Location != nil {
				all = append(all, *p.Location)
			}
		}
	}
	return all
}
