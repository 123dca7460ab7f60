package job

import (
	"cmp"
	"fmt"
	"time"

	"triagebox/internal/policy"
)

// clock holds a job's times.
type clock struct {
	target policy.Target
	// timeout is the limit that applies, and setting names it if it is the caller's and not the policy's.
	timeout time.Duration
	setting string
	// deadline ends the script. If the caller has a limit, cutoff ends the replays and packed the packing of
	// the workspace's files.
	deadline, cutoff, packed time.Time
}

func newClock(started time.Time, target policy.Target, desc Description) clock {
	c := clock{target: target, timeout: target.Timeout.Duration, deadline: started.Add(target.Timeout.Duration)}
	return c.within(desc.Began, desc.Timeout, "the job's timeout")
}

// within ends all work ahead of a limit of the caller's, if that is set. The caller then aborts the job, which
// would leave no time to post what the agent had submitted, nor to upload it.
func (c clock) within(began time.Time, timeout time.Duration, setting string) clock {
	if timeout <= 0 {
		return c
	}
	abort := began.Add(timeout)
	margin := min(max(timeout/10, 5*time.Second), 2*time.Minute, timeout/2)
	c.cutoff, c.packed = earlier(abort.Add(-margin/2), c.cutoff), earlier(abort.Add(-margin/4), c.packed)
	if deadline := abort.Add(-margin); deadline.Before(c.deadline) {
		c.timeout, c.setting, c.deadline = timeout, setting, deadline
	}
	return c
}

// earlier takes a zero limit for none.
func earlier(t, limit time.Time) time.Time {
	if !limit.IsZero() && limit.Before(t) {
		return limit
	}
	return t
}

// lateStepTimeout is the runner's own default for after_script. A step that is told to stop may take stopTime.
const lateStepTimeout, stopTime = 5 * time.Minute, 2 * time.Second

// afterScriptEnd is when after_script must stop, and why. It gets no more time than the script could have had.
func (c clock) afterScriptEnd(now time.Time, asked time.Duration) (time.Time, error) {
	limit := min(cmp.Or(asked, lateStepTimeout), max(lateStepTimeout, c.deadline.Sub(now)))
	end := now.Add(limit - min(stopTime+time.Second, limit/2))
	if last := c.cutoff.Add(-stopTime); !c.cutoff.IsZero() && last.Before(end) {
		return last, &Failure{Code: exitTimeout, Message: "after_script was stopped, to leave time for the upload: shorten it, or raise the job's timeout"}
	}
	return end, &Failure{Code: exitTimeout, Message: fmt.Sprintf("after_script hit its time limit of %v: raise RUNNER_AFTER_SCRIPT_TIMEOUT, within %s",
		policy.Duration{Duration: limit.Round(time.Second)}, policyKey(c.target, "timeout"))}
}

// proofRuns is the most runs that the checks of one finding take.
const proofRuns = 14

// agentDeadline is when the agent should have submitted. A caller's limit leaves no time after the script, so
// the checks then get theirs out of the agent's, up to half of it.
func (c clock) agentDeadline(each time.Duration) time.Time {
	own := c.deadline.Add(-min(c.timeout/5, proofRuns*each+time.Minute))
	if c.cutoff.IsZero() {
		return own
	}
	return earlier(own, c.cutoff.Add(-min(c.timeout/2, proofRuns*each)))
}

// replayCutoff is when the replays after the script must end. A script that took all its time still gets a proof.
func (c clock) replayCutoff(each time.Duration) time.Time {
	return earlier(c.deadline.Add(proofRuns*each), c.cutoff)
}

// postBy is when a delivery must end. It takes the packing's time only if the replays have left it little.
func (c clock) postBy(now time.Time) time.Time {
	if now.Add(c.packed.Sub(c.cutoff)).After(c.cutoff) {
		return c.packed
	}
	return c.cutoff
}

// linger is how long the supervisor waits for another request.
func (c clock) linger() time.Duration {
	return max(time.Until(c.deadline), 0) + min(c.timeout, 30*time.Second)
}

// exitTimeout is the exit code that timeout(1) made usual.
const exitTimeout = 124

func (c clock) timedOut() error {
	key := policyKey(c.target, "timeout")
	if c.setting != "" {
		key = fmt.Sprintf("%s, and beyond %v also %s", c.setting, c.target.Timeout, key)
	}
	return &Failure{Code: exitTimeout, Message: fmt.Sprintf("the job hit its time limit of %v: raise %s", policy.Duration{Duration: c.timeout}, key)}
}
