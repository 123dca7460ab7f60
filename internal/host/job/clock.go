package job

import (
	"fmt"
	"time"

	"triagebox/internal/policy"
)

// clock holds a job's times.
type clock struct {
	target policy.Target
	// timeout is the limit that applies, and callers says that it is the caller's and not the policy's.
	timeout time.Duration
	callers bool
	// deadline ends the script. cutoff, if it is set, ends the replays.
	deadline, cutoff time.Time
}

// newClock ends the script ahead of the caller's own timeout. That one aborts the job, which would
// leave no time to post what the agent had submitted, nor to upload it.
func newClock(started time.Time, target policy.Target, desc Description) clock {
	c := clock{target: target, timeout: target.Timeout.Duration, deadline: started.Add(target.Timeout.Duration)}
	if desc.Timeout <= 0 {
		return c
	}
	abort := desc.Began.Add(desc.Timeout)
	margin := min(max(desc.Timeout/10, 5*time.Second), 2*time.Minute, desc.Timeout/2)
	c.cutoff = abort.Add(-margin / 2)
	if deadline := abort.Add(-margin); deadline.Before(c.deadline) {
		c.timeout, c.callers, c.deadline = desc.Timeout, true, deadline
	}
	return c
}

// replayCutoff is when the replays after the script must end. A script that took all its time still gets two.
func (c clock) replayCutoff(each time.Duration) time.Time {
	own := c.deadline.Add(2 * each)
	if !c.cutoff.IsZero() && c.cutoff.Before(own) {
		return c.cutoff
	}
	return own
}

// linger is how long the supervisor waits for another request.
func (c clock) linger() time.Duration {
	return max(time.Until(c.deadline), 0) + min(c.timeout, 30*time.Second)
}

// exitTimeout is the exit code that timeout(1) made usual.
const exitTimeout = 124

func (c clock) timedOut() error {
	key := policyKey(c.target, "timeout")
	if c.callers {
		key = fmt.Sprintf("the job's timeout, and beyond %v also %s", c.target.Timeout, key)
	}
	return &Failure{Code: exitTimeout, Message: fmt.Sprintf("the job hit its time limit of %v: raise %s", policy.Duration{Duration: c.timeout}, key)}
}
