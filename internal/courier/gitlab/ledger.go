package gitlab

import (
	"slices"
	"time"
)

const (
	day = 24 * time.Hour
	// These bound how many results from before the last day stay listed.
	maxOldVerdicts, maxOldRetests = 100, 20
	notAffected                   = "not_affected"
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

	// Target and Ref are what someone asked for, with this job or an earlier one. Empty means the default.
	Target string `json:"target,omitzero"`
	Ref    string `json:"ref,omitzero"`
	// Commanded says that a reviewer's command named Ref, so a webhook's TRIAGE_REF does not replace it.
	Commanded bool `json:"commanded,omitzero"`
	// Commands are the notes that it followed.
	Commands []int64 `json:"commands,omitzero"`
	// Retests and RetestsToo name the jobs whose proofs a retest replays. Status is what it showed of them all,
	// and Gone of each.
	Retests    string   `json:"retests,omitzero"`
	RetestsToo []string `json:"retests_too,omitzero"`
	Status     string   `json:"status,omitzero"`
	Gone       []bool   `json:"gone,omitzero"`

	// Cost is in the currency of the policy's prices.
	Cost    float64 `json:"cost,omitzero"`
	Verdict string  `json:"verdict,omitzero"`
	// Refused says that the model refused the work, so its advisory is never current.
	Refused bool `json:"refused,omitzero"`
	// Replaced is the verdict that the note showed until this run delivered.
	Replaced string `json:"replaced,omitzero"`
	Commit   string `json:"commit,omitzero"`
	Failure  string `json:"failure,omitzero"`
}

func (r run) hadReport() bool   { return r.Fingerprint != "" }
func (r run) hasVerdict() bool  { return r.Verdict != "" }
func (r run) replays() []string { return append([]string{r.Retests}, r.RetestsToo...) }
func (r run) running(now time.Time) bool {
	return !r.hasVerdict() && r.Failure == "" && r.Status == "" && now.Before(r.Deadline)
}

// A ledger is the content of our note. Its methods decide, and do no I/O.
type ledger struct {
	Version int `json:"version"`
	// Runs are in the order in which they took the report: the later, the fresher their input.
	Runs []run `json:"runs"`
	// Followups are the retests, and the commands that needed no job.
	Followups []run `json:"followups,omitzero"`
	// Outcome is what a reviewer says the report turned out to be.
	Outcome *outcome `json:"outcome,omitzero"`
	// OldCommands and OldCost are what remains of the runs that trim has dropped.
	OldCommands []int64 `json:"old_commands,omitzero"`
	OldCost     float64 `json:"old_cost,omitzero"`

	// kept holds the advisories that the note shows, oldest first. All but the last have a proof.
	kept []kept
}

type outcome struct {
	Value string `json:"value"`
	By    string `json:"by"`
}

// cost is that of every job that the report has had.
func (l *ledger) cost() float64 {
	sum := l.OldCost
	for _, r := range l.Runs {
		sum += r.Cost
	}
	return sum
}

// taken holds the notes whose commands other jobs than this one have followed.
func (l *ledger) taken(butJob string) map[int64]bool {
	notes := map[int64]bool{}
	for _, r := range slices.Concat(l.Runs, l.Followups, []run{{Job: "old", Commands: l.OldCommands}}) {
		for _, note := range r.Commands {
			// What a job has settled at once is not left for its own claim.
			notes[note] = r.Job != butJob || !r.hadReport() && r.Retests == ""
		}
	}
	return notes
}

// find returns a job's triage or retest, or nil.
func (l *ledger) find(job string) *run {
	if at := l.index(job); at >= 0 {
		return &l.Runs[at]
	}
	if at := slices.IndexFunc(l.Followups, func(r run) bool { return r.Job == job && r.Retests != "" }); at >= 0 {
		return &l.Followups[at]
	}
	return nil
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

// current returns the fingerprint of the input that needs no further triage, or "".
func (l *ledger) current() string {
	if r := l.last(run.hasVerdict); !r.Refused {
		return r.Fingerprint
	}
	return ""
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

// record enters a job's result.
func (l *ledger) record(result run, advisory kept, now time.Time, dailyCap int) {
	at := l.index(result.Job)
	if at < 0 {
		if result.Failure != "" && !l.worthTelling(result, now, dailyCap) {
			return
		}
		for at = len(l.Runs); at > 0 && l.Runs[at-1].Started.After(result.Started); {
			at--
		}
		l.Runs = slices.Insert(l.Runs, at, run{Job: result.Job, Started: result.Started, Fingerprint: result.Fingerprint})
	}
	r := &l.Runs[at]
	if r.hasVerdict() {
		return
	}
	if result.hasVerdict() && !slices.ContainsFunc(l.Runs[at:], run.hasVerdict) {
		r.Replaced = l.last(run.hasVerdict).Verdict
	}
	r.URL, r.Verdict, r.Commit, r.Failure, r.Deadline = result.URL, result.Verdict, result.Commit, result.Failure, time.Time{}
	if r.Cost, r.Refused = result.Cost, result.Refused; r.hasVerdict() {
		l.keep(advisory)
	}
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

// trim forgets what neither the cap, the lists nor a later job needs.
func (l *ledger) trim(now time.Time) {
	asked := l.asked("", now).Job
	l.Runs = l.trimmed(l.Runs, now, run.hasVerdict, maxOldVerdicts, func(r run) bool {
		return r.Job == asked || slices.ContainsFunc(l.kept, func(k kept) bool { return k.job == r.Job })
	})
	l.Followups = l.trimmed(l.Followups, now, func(r run) bool { return r.Status != "" }, maxOldRetests, func(run) bool { return false })
}

// trimmed keeps the runs of the last day, those that are needed, and the latest of the older ones that are listed.
func (l *ledger) trimmed(runs []run, now time.Time, listed func(run) bool, room int, needed func(run) bool) (left []run) {
	for _, r := range slices.Backward(runs) {
		switch {
		case now.Sub(r.Started) < day || r.running(now) || needed(r):
		case listed(r) && room > 0:
			room--
		default:
			l.OldCommands, l.OldCost = append(l.OldCommands, r.Commands...), l.OldCost+r.Cost
			continue
		}
		left = append(left, r)
	}
	slices.Reverse(left)
	return left
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
