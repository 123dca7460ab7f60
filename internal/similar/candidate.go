package similar

import (
	"strings"
	"time"

	"triagebox/internal/advisory"
)

// Query is what a job's worker asks of the courier that sees all reports.
type Query struct {
	Profile    Profile
	Repository string
	// OnlyRepository says that the policy has one repository, so a report with no advisory is on it too.
	OnlyRepository bool
	// Proved says that the report has a reproducer and a fix to compare.
	Proved bool
	// Until is when the answer is needed.
	Until time.Time
}

// Candidate is the little that a worker learns of another report.
type Candidate struct {
	ReportID string
	// Alike is as in Match, and Later says that it came after this report.
	Alike, Later bool
	Profile      Profile
	// The rest is set only if that report was confirmed.
	Commit, FixedIn, Fix string
	// Fixed says that its flaw was shown to be gone.
	Fixed        bool
	Reproduction *advisory.Reproduction
}

// ProfileOf has only the agent's words if the advisory holds none of its report's.
func ProfileOf(a *advisory.Advisory) Profile {
	p := placed(a.Locations, a.CWE)
	if a.Comparison != nil {
		p.Words = Words(a.Comparison.Words)
	}
	if p.Words == "" {
		p.Words = WordsOf(a.ReportTitle, SummaryOf(a))
	}
	for _, f := range a.FurtherFindings {
		p.Further = append(p.Further, placed(f.Locations, f.CWE))
	}
	return p
}

// SummaryOf leaves out a summary that the built-in agent wrote with no model's help, which is much the same for every report.
func SummaryOf(a *advisory.Advisory) string {
	if a.Verdict == advisory.NeedsReview && strings.Contains(a.Summary, "\nFiles searched: ") {
		return ""
	}
	return a.Summary
}

func placed(locations []advisory.Location, cwe []string) Profile {
	p := Profile{CWE: cwe}
	for _, l := range locations[:min(len(locations), PlacesCompared)] {
		p.Places = append(p.Places, Place{l.Path, l.Line})
	}
	return p
}

// CandidateOf takes nil for a report with no advisory.
func CandidateOf(a *advisory.Advisory) (c Candidate) {
	if a == nil {
		return c
	}
	if c.Profile = ProfileOf(a); a.Verdict == advisory.Confirmed && a.Reproduction != nil {
		r := *a.Reproduction
		r.Before, r.After, r.Failed = nil, nil, nil
		c.Commit, c.FixedIn, c.Fix, c.Fixed, c.Reproduction = a.Commit, a.FixedIn, a.Fix, a.Disposition == advisory.AlreadyFixed, &r
	}
	return c
}
