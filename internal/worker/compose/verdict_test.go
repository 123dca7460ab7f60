package compose

import (
	"strings"
	"testing"

	"triagebox/internal/advisory"
	"triagebox/internal/report"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/submission"
)

// job starts as a proved flaw.
type job struct {
	submission.Accepted
	Facts
	runs advisory.Reproduction
}

func (j *job) dismiss(d advisory.Disposition) {
	j.Submission.Verdict, j.Submission.Disposition, j.runs = advisory.NotApplicable, d, advisory.Reproduction{}
}

func TestTheHostOnlyLowersAVerdict(t *testing.T) {
	const confirmed, likely, dismissed, review = advisory.Confirmed, advisory.Likely, advisory.NotApplicable, advisory.NeedsReview
	for name, c := range map[string]struct {
		change      func(*job)
		want        advisory.Verdict
		disposition advisory.Disposition
		says        string
		noFix       bool
	}{
		"proved":                 {change: func(*job) {}, want: confirmed, says: "Seen."},
		"proved, yet 'invented'": {change: func(j *job) { j.Submission.Disposition = advisory.Invented }, want: confirmed},
		"in a dependency":        {change: func(j *job) { j.Submission.Disposition = advisory.Dependency }, want: confirmed, disposition: advisory.Dependency},
		"no reproducer":          {change: func(j *job) { j.Submission.Reproducer = nil }, want: likely, says: "no reproducer"},
		"not replayed":           {change: func(j *job) { j.Proofs = nil }, want: likely, says: "was stopped"},
		"a failed check":         {change: func(j *job) { j.runs.Reproduced = false }, want: likely, says: "Not confirmed. Seen."},
		"never raised":           {change: func(j *job) { j.Submission.Verdict = likely }, want: likely, says: "did not call"},
		"a fix in reverse":       {change: func(j *job) { j.runs = advisory.Reproduction{DiffBringsFlaw: true} }, want: likely, noFix: true},
		"cites nothing":          {change: func(j *job) { j.Submission.Locations = nil }, want: review, says: "cited no evidence"},
		"a second look":          {change: func(j *job) { j.Submission.Disagreement = "Another flaw." }, want: review, says: "Another flaw."},
		"unfinished":             {change: func(j *job) { j.Submission.Unfinished = true }, want: review},
		"external":               {change: func(j *job) { j.External = true }, want: review, says: "checked none"},
		"false parts":            {change: func(j *job) { j.Checks.Removed = []string{"locations[1]: gone"} }, want: review, says: "were removed"},
		"another finding's":      {change: func(j *job) { j.Checks.Removed = []string{"further_findings[0].fix: no"} }, want: confirmed},
		"unread, but proved":     {change: func(j *job) { j.Unread = []report.Unread{{}} }, want: confirmed},

		"already fixed": {change: func(j *job) { j.dismiss(advisory.AlreadyFixed) }, want: dismissed, disposition: advisory.AlreadyFixed, noFix: true},
		"an absence": {change: func(j *job) {
			j.dismiss(advisory.Invented)
			j.Submission.Locations, j.Submission.Absences = nil, []advisory.Absence{{Text: "renderResults"}}
		}, want: dismissed, disposition: advisory.Invented, noFix: true},
		"a bare dismissal":     {change: func(j *job) { j.dismiss(advisory.Intended); j.Submission.Locations = nil }, want: review, noFix: true},
		"it fired once":        {change: func(j *job) { j.dismiss(""); j.runs.Fired = 1 }, want: review, says: "its own reproducer", noFix: true},
		"an unread attachment": {change: func(j *job) { j.dismiss(""); j.Unread = []report.Unread{{}} }, want: review, says: "unread", noFix: true},
	} {
		j := &job{Facts: Facts{Proofs: map[int]proof.Outcome{}}, runs: advisory.Reproduction{Reproduced: true, Fired: 3, Reason: "Seen."}}
		j.Submission = advisory.Submission{Verdict: confirmed, Locations: []advisory.Location{{}}, Fix: "a diff", Reproducer: &advisory.Reproducer{}}
		if c.change(j); j.Proofs != nil {
			j.Proofs[0] = proof.Outcome{Reproduction: j.runs}
		}
		a := Advisory(&j.Accepted, j.Facts)
		if a.Verdict != c.want || a.Disposition != c.disposition || !strings.Contains(a.Reason, c.says) || (a.Fix == "") != c.noFix {
			t.Errorf("%s: got %s, %q, fix %q: %s", name, a.Verdict, a.Disposition, a.Fix, a.Reason)
		}
		if feedback := Feedback(&j.Accepted, j.Facts, 1); !strings.Contains(feedback, "the verdict is "+string(c.want)) {
			t.Errorf("%s: the agent is told:\n%s", name, feedback)
		}
	}
}
