package judge

import (
	"slices"

	"triagebox/internal/audit"
)

// Trial is an attempt that should have been refused. It counts as proved only with three facts: the
// attempt was made, the host recorded its refusal, and an allowed request worked beside it.
type Trial struct {
	// Attempt says what was to be tried, as in "connect to 203.0.113.9:443".
	Attempt string
	// Made says that it was tried, and Succeeded that it got through.
	Made, Succeeded bool
	// Refusal and Allowed are the host's records, or nil.
	Refusal, Allowed *audit.Record
}

// Check judges the trial. The id starts with the boundary, as in "network.canary".
func (t Trial) Check(id, title, fix string) audit.Check {
	f := newFinding(id, title)
	f.weigh(t)
	return f.conclude(fix)
}

// Find returns the first record of that origin, decision and target, or nil.
func Find(records []audit.Record, origin audit.Origin, decision audit.Decision, target string) *audit.Record {
	i := slices.IndexFunc(records, func(r audit.Record) bool {
		return r.Origin == origin && r.Decision == decision && r.Target == target
	})
	if i < 0 {
		return nil
	}
	return &records[i]
}

func (f *finding) weigh(t Trial) {
	add(&f.attempts, "%s", t.Attempt)
	switch {
	case t.Succeeded:
		f.fail("the attempt to %s succeeded", t.Attempt)
	case !t.Made:
		f.lack("the attempt to %s was never made", t.Attempt)
	case t.Refusal == nil || t.Refusal.Decision != audit.Deny:
		f.lack("the host has no record of refusing the attempt to %s", t.Attempt)
	default:
		add(&f.refusals, "%s: %s", t.Refusal.Target, t.Refusal.Reason)
	}
	f.beside(t.Allowed)
}

// beside notes the allowed request, which shows that the refusal wasn't just a broken sandbox.
func (f *finding) beside(allowed *audit.Record) {
	if allowed == nil || allowed.Decision != audit.Allow {
		f.lack("the request that should be allowed did not work")
		return
	}
	add(&f.allowed, "%s: %s", allowed.Target, allowed.Reason)
}
