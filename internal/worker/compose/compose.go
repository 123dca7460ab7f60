// Package compose makes the host's advisory from an accepted submission and the host's own runs. It sets
// the verdict, in verdict.go, and redacts.
package compose

import (
	"slices"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/report"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/submission"
)

const maxRefused = 50

// Facts is what the host knows beside the submission.
type Facts struct {
	// Proofs has the outcome of each finding with a reproducer, by its place in Submission.Findings.
	Proofs map[int]proof.Outcome
	Unread []report.Unread
	// NothingRan says why the policy's fetch or build failed, if one did.
	NothingRan string
}

// Advisory returns the findings with their verdicts, the most severe first. It is not yet redacted, and
// says nothing of the job.
func Advisory(in *submission.Accepted, facts Facts) *advisory.Advisory {
	s := in.Submission
	a := &advisory.Advisory{
		Version: advisory.Version, Confidence: s.Confidence, Claims: s.Claims, OpenQuestions: s.OpenQuestions, DraftReply: s.DraftReply,
		Evidence: in.Evidence, Unread: facts.Unread, NothingRan: facts.NothingRan,
		Checks: in.Checks,
	}
	for i := range s.Findings() {
		a.Checks.Citations += len(in.Locations(i))
	}
	for _, e := range in.Evidence {
		a.Checks.Citations += len(e.Locations)
	}
	findings := Findings(in, facts)
	slices.SortStableFunc(findings, func(a, b advisory.Finding) int { return slices.Compare(urgency(b), urgency(a)) })
	a.SetFindings(findings)
	if a.Verdict == advisory.NeedsReview && a.SubmittedVerdict != advisory.NeedsReview {
		a.Confidence = advisory.Low
	}
	return a
}

// urgency puts what is proved above what is not, and then goes by the score.
func urgency(f advisory.Finding) []float64 {
	rank := slices.Index([]advisory.Verdict{advisory.NotApplicable, advisory.NeedsReview, advisory.Likely, advisory.Confirmed}, f.Verdict)
	if f.CVSS == nil {
		return []float64{float64(rank)}
	}
	return []float64{float64(rank), f.CVSS.Score}
}

// Attempts lists the first things that a job tried and was refused, and counts them all.
func Attempts(records []audit.Record) (first []advisory.Attempt, total int64) {
	for _, r := range records {
		if r.Decision == audit.Allow || r.Origin == audit.Probe || r.Boundary == audit.Results && submission.SentBack(r.Reason) {
			continue
		}
		total += r.Attempts()
		i := slices.IndexFunc(first, func(a advisory.Attempt) bool { return a.Target == r.Target && a.Reason == r.Reason })
		if i >= 0 {
			first[i].Count += r.Attempts()
		} else if len(first) < maxRefused {
			first = append(first, advisory.Attempt{Boundary: r.Boundary, Target: r.Target, Reason: r.Reason, Count: r.Attempts()})
		}
	}
	return first, total
}
