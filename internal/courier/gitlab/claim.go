package gitlab

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"triagebox/internal/tracker"
)

// A claim is a job's request to take the report as it is now.
type claim struct {
	run
	// content is the report's digest, and target the one that the job runs with, asked for or not.
	content, target string
	// retest is the ref that the job itself was asked to retest.
	retest string
	// commands are the reviewers' new ones, oldest first.
	commands []command
	force    bool
	dailyCap int
}

func skip(format string, args ...any) error {
	return &tracker.Skip{Reason: fmt.Sprintf(format, args...)}
}

// resolve settles what the job is to do. Its own variables come first, then reviewers' commands, and then
// what was asked for earlier. But nobody chose a ref for a webhook's job, so that is only a default for commands.
func (l *ledger) resolve(c claim) (claim, error) {
	retesting, chosen := c.retest != "", c.retest
	if c.Webhook == 0 {
		chosen = cmp.Or(chosen, c.Ref)
	}
	if chosen == "" {
		for _, command := range l.nextCommands(c) {
			c.Commands, chosen, c.Commanded = append(c.Commands, command.note), cmp.Or(command.ref, chosen), c.Commanded || command.ref != ""
			c.force, retesting = true, command.action == retest
		}
	}
	if retesting {
		jobs, err := l.toRetest()
		if err == nil {
			c.Retests, c.RetestsToo, c.Ref = jobs[0], jobs[1:], cmp.Or(chosen, l.runOf(kept{job: jobs[0]}).Ref, c.Ref)
		}
		return c, err
	}
	if earlier := l.asked(c.Job, c.Started); earlier.Target == "" || earlier.Target == c.target {
		if c.Target = cmp.Or(c.Target, earlier.Target); chosen == "" && (c.Ref == "" || earlier.Commanded) {
			chosen, c.Commanded = earlier.Ref, earlier.Commanded
		}
	}
	if c.Ref = cmp.Or(chosen, c.Ref); c.Ref != "" { // a ref means something only in its repository
		c.Target = c.target
	}
	// It starts with the content's digest, so that Settled can compare that alone.
	subject := sha256.Sum256([]byte(c.target + "@" + c.Ref))
	c.Fingerprint = fmt.Sprintf("%s-%x", c.content, subject[:8])
	return c, nil
}

// nextCommands returns what one job can do: the oldest retest, or else every request for another look.
func (l *ledger) nextCommands(c claim) (next []command) {
	taken := l.taken(c.Job)
	for _, command := range c.commands {
		switch {
		case taken[command.note]:
		case command.action == retest && next == nil:
			return append(next, command)
		case command.action == lookAgain:
			next = append(next, command)
		}
	}
	return next
}

// asked returns the run whose target and ref stick: the latest that found its source, or may yet.
func (l *ledger) asked(butJob string, now time.Time) run {
	return l.last(func(r run) bool { return r.Job != butJob && (r.Commit != "" || r.running(now)) })
}

// retestable returns the jobs whose proofs a retest replays, and their advisories in a row. It also counts the
// proofs that it leaves out.
func (l *ledger) retestable() (jobs []string, saved []byte, leftOut int) {
	for _, k := range l.kept {
		switch data := k.unpack(); {
		case len(l.proved(k)) == 0:
		case k.advisory() == nil || len(saved)+len(data) > 2*maxSaved:
			leftOut++
		default:
			jobs, saved = append(jobs, k.job), append(saved, data...)
		}
	}
	return jobs, saved, leftOut
}

// toRetest returns the jobs of retestable, or says why there are none.
func (l *ledger) toRetest() ([]string, error) {
	jobs, _, leftOut := l.retestable()
	switch {
	case jobs != nil:
		return jobs, nil
	case leftOut == 0:
		return nil, fmt.Errorf("%w, as the note holds no confirmed finding: have the report triaged first", tracker.ErrNoProof)
	}
	return nil, fmt.Errorf("%w, as the note holds only the advisory's text: have the report triaged again, "+
		"or run `triagebox retest` on that job's artifacts", tracker.ErrNoProof)
}

// refuse returns a *tracker.Skip if the job should leave the report alone. The claim is a resolved one.
func (l *ledger) refuse(c claim) error {
	if l.find(c.Job) != nil {
		return nil
	}
	latest := l.last(run.hadReport)
	same := latest.Fingerprint == c.Fingerprint
	// A running job will replace the advisory, so then only its own input counts.
	current := !latest.running(c.Started) && l.current() == c.Fingerprint
	switch {
	case c.force || c.Retests != "":
	case current:
		return skip("the report has not changed since its advisory; set TRIAGE_FORCE=true to triage it again")
	case same && latest.running(c.Started):
		return skip("another job is triaging this report, until %s at the latest; if that job is dead, set TRIAGE_FORCE=true", stamp(latest.Deadline))
	case same && (latest.Failure != "" || latest.Refused) && c.Webhook != 0 && c.Webhook != latest.Webhook:
		return skip("the last triage of this report failed, and a webhook does not repeat it; retry that job, or run `triagebox trigger`")
	case !same && c.Webhook != 0 && (latest.Webhook == 0 || latest.Commands != nil) && sameContent(latest.Fingerprint, c.Fingerprint):
		// That job's ref may not stick, as when it doesn't exist. Then its own note would start a triage of another.
		return skip("the report has not changed since someone asked for its triage against another target or ref; run `triagebox trigger` to triage it again")
	}
	return l.refuseOverCap(c)
}

func (l *ledger) refuseOverCap(c claim) error {
	var today []time.Time
	for _, r := range slices.Concat(l.inLastDay(c.Started, true), l.Followups) {
		if c.Started.Sub(r.Started) < day {
			today = append(today, r.Started)
		}
	}
	if len(today) < c.dailyCap {
		return nil
	}
	slices.SortFunc(today, time.Time.Compare)
	return skip("the report has had %d triages and commands in 24 hours, which is its cap; wait until %s, or raise tracker.daily_cap",
		len(today), stamp(today[len(today)-c.dailyCap].Add(day)))
}

// claim adds the job as the latest run, unless it is refused, and returns that run. It is safe to repeat.
func (l *ledger) claim(c claim) (run, error) {
	c, err := l.resolve(c)
	if err = cmp.Or(err, l.refuse(c)); err != nil {
		return run{}, err
	}
	switch own := l.find(c.Job); {
	case own != nil && own.running(c.Started):
		*own = c.run // a placeholder has only a part of it
	case own != nil:
	case c.Retests != "":
		l.Followups = append(l.Followups, c.run)
	default:
		l.Runs = append(l.Runs, c.run)
	}
	l.trim(c.Started)
	return c.run, nil
}
