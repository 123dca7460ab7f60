package gitlab

import (
	"fmt"
	"slices"
	"time"

	"triagebox/internal/tracker"
)

const (
	day = 24 * time.Hour
	// maxOldVerdicts bounds how many verdicts from before the last day stay listed.
	maxOldVerdicts = 100
)

// A run is one job's dealings with a report. With neither Verdict nor Failure, it is a claim.
type run struct {
	Job     string `json:"job"`
	URL     string `json:"url,omitzero"`
	Webhook int64  `json:"webhook,omitzero"`
	// Fingerprint is empty if the job failed before it had the report.
	Fingerprint string    `json:"fingerprint,omitzero"`
	Started     time.Time `json:"started"`
	Deadline    time.Time `json:"deadline,omitzero"`

	Verdict string `json:"verdict,omitzero"`
	// Replaced is the verdict that the note showed until this run delivered.
	Replaced string `json:"replaced,omitzero"`
	Commit   string `json:"commit,omitzero"`
	Failure  string `json:"failure,omitzero"`
}

func (r run) hadReport() bool  { return r.Fingerprint != "" }
func (r run) hasVerdict() bool { return r.Verdict != "" }
func (r run) running(now time.Time) bool {
	return !r.hasVerdict() && r.Failure == "" && now.Before(r.Deadline)
}

// A ledger is the content of our note. Its methods decide, and do no I/O.
type ledger struct {
	Version int `json:"version"`
	// Runs are in the order in which they took the report: the later, the fresher their input.
	Runs []run `json:"runs"`
	// advisory is the Markdown of the last run that has a verdict.
	advisory string
}

// last returns the latest run that satisfies match, or the zero run.
func (l *ledger) last(match func(run) bool) run {
	for _, r := range slices.Backward(l.Runs) {
		if match(r) {
			return r
		}
	}
	return run{}
}

func (l *ledger) index(job string) int {
	return slices.IndexFunc(l.Runs, func(r run) bool { return r.Job == job })
}

// inLastDay returns the runs of the last 24 hours that had the report, or those that didn't.
func (l *ledger) inLastDay(now time.Time, hadReport bool) []run {
	return slices.DeleteFunc(slices.Clone(l.Runs), func(r run) bool {
		return r.hadReport() != hadReport || now.Sub(r.Started) >= day
	})
}

// A claim is a job's request to triage the report as it is now.
type claim struct {
	run
	force    bool
	dailyCap int
}

// refuse returns a *tracker.Skip if the job should leave the report alone.
func (l *ledger) refuse(c claim) error {
	if l.index(c.Job) >= 0 {
		return nil
	}
	skip := func(format string, args ...any) error { return &tracker.Skip{Reason: fmt.Sprintf(format, args...)} }
	latest := l.last(run.hadReport)
	same := latest.Fingerprint == c.Fingerprint
	// A running job will replace the advisory, so then only its own input counts.
	current := !latest.running(c.Started) && l.last(run.hasVerdict).Fingerprint == c.Fingerprint
	switch today := l.inLastDay(c.Started, true); {
	case !c.force && current:
		return skip("the report has not changed since its advisory; set TRIAGE_FORCE=true to triage it again")
	case !c.force && same && latest.running(c.Started):
		return skip("another job is triaging this report, until %s at the latest; if that job is dead, set TRIAGE_FORCE=true", stamp(latest.Deadline))
	case !c.force && same && latest.Failure != "" && c.Webhook != 0 && c.Webhook != latest.Webhook:
		return skip("the last triage of this report failed, and a webhook does not repeat it; retry that job, or run `triagebox trigger`")
	case !c.force && !same && c.Webhook != 0 && latest.Webhook == 0 && sameContent(latest.Fingerprint, c.Fingerprint):
		// Otherwise that job's own note, or a label edit, would replace its advisory with one of the default ref.
		return skip("the report has not changed since someone asked for its triage against another target or ref; run `triagebox trigger` to triage it again")
	case len(today) >= c.dailyCap:
		return skip("the report has had %d triages in 24 hours, which is its cap; wait until %s, or raise tracker.daily_cap",
			len(today), stamp(today[len(today)-c.dailyCap].Started.Add(day)))
	}
	return nil
}

// claim adds the job as the latest run, unless it is refused.
func (l *ledger) claim(c claim) error {
	if err := l.refuse(c); err != nil {
		return err
	}
	if at := l.index(c.Job); at >= 0 {
		l.Runs[at].URL = c.URL
		return nil
	}
	l.Runs = append(l.Runs, c.run)
	l.trim(c.Started)
	return nil
}

// record enters a job's outcome. The advisory changes only if no later run has a verdict.
func (l *ledger) record(outcome run, advisory string, now time.Time, dailyCap int) {
	at := l.index(outcome.Job)
	if at < 0 {
		if outcome.Failure != "" && !l.worthTelling(outcome, now, dailyCap) {
			return
		}
		for at = len(l.Runs); at > 0 && l.Runs[at-1].Started.After(outcome.Started); {
			at--
		}
		l.Runs = slices.Insert(l.Runs, at, run{Job: outcome.Job, Started: outcome.Started, Fingerprint: outcome.Fingerprint})
	}
	r := &l.Runs[at]
	if r.hasVerdict() {
		return
	}
	if outcome.hasVerdict() && !slices.ContainsFunc(l.Runs[at:], run.hasVerdict) {
		r.Replaced, l.advisory = l.last(run.hasVerdict).Verdict, advisory
	}
	r.URL, r.Verdict, r.Commit, r.Failure, r.Deadline = outcome.URL, outcome.Verdict, outcome.Commit, outcome.Failure, time.Time{}
	if r.hasVerdict() && l.last(run.hadReport).Job == r.Job {
		// The report is triaged, whatever became of jobs that never got as far as reading it.
		l.Runs = slices.DeleteFunc(l.Runs, func(r run) bool { return !r.hadReport() && !r.hasVerdict() })
	}
}

// worthTelling judges a failure of a job that made no claim. Telling fires a webhook, whose job may
// fail in the same way; so each reason is told once in a row, and only so many a day.
func (l *ledger) worthTelling(failed run, now time.Time, dailyCap int) bool {
	if len(l.Runs) == 0 {
		return true
	}
	return l.Runs[len(l.Runs)-1].Failure != failed.Failure && len(l.inLastDay(now, failed.hadReport())) < dailyCap
}

// trim forgets what neither the cap nor the list of verdicts needs.
func (l *ledger) trim(now time.Time) {
	var kept []run
	oldVerdicts := 0
	for _, r := range slices.Backward(l.Runs) {
		if now.Sub(r.Started) >= day && !r.running(now) {
			if !r.hasVerdict() || oldVerdicts == maxOldVerdicts {
				continue
			}
			oldVerdicts++
		}
		kept = append(kept, r)
	}
	slices.Reverse(kept)
	l.Runs = kept
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
