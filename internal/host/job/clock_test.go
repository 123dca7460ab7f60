package job

import (
	"strings"
	"testing"
	"time"

	"triagebox/internal/policy"
)

func TestTheScriptEndsBeforeTheCallerAborts(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct{ waited, policy, caller, deadline time.Duration }{
		"no caller":         {0, time.Hour, 0, time.Hour},
		"the same limit":    {time.Second, time.Hour, time.Hour, 58 * time.Minute},
		"after a long wait": {30 * time.Minute, time.Hour, time.Hour, 58 * time.Minute},
		"a short policy":    {time.Minute, 10 * time.Minute, time.Hour, 11 * time.Minute},
		"a short job":       {0, time.Hour, 10 * time.Minute, 9 * time.Minute},
	} {
		got := newClock(began.Add(c.waited), policy.Target{Limits: policy.Limits{Timeout: policy.Duration{Duration: c.policy}}}, Description{Began: began, Timeout: c.caller})
		inOrder := c.caller == 0 || got.deadline.Before(got.cutoff) && got.cutoff.Before(began.Add(c.caller))
		if got.deadline.Sub(began) != c.deadline || !inOrder {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestAfterScriptLeavesTimeForTheUpload(t *testing.T) {
	began, minute := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), time.Minute
	c := newClock(began, policy.Target{Limits: policy.Limits{Timeout: policy.Duration{Duration: 30 * minute}}}, Description{Began: began, Timeout: 40 * minute})
	for name, step := range map[string]struct {
		starts, asked, ends time.Duration
		says                string
	}{
		"the default":       {minute, 0, 6 * minute, "of 5m"},
		"shorter":           {minute, minute, 2 * minute, "of 1m"},
		"longer":            {minute, 10 * minute, 11 * minute, "of 10m"},
		"beyond the policy": {minute, 35 * minute, 30 * minute, "sandbox.timeout"},
		"late":              {37 * minute, 0, 39 * minute, "time for the upload"},
	} {
		end, why := c.afterScriptEnd(began.Add(step.starts), step.asked)
		if early := step.ends - end.Sub(began); early < stopTime || early > 2*stopTime || !strings.Contains(why.Error(), step.says) {
			t.Errorf("%s: %v early, since %v", name, early, why)
		}
	}
}

func TestTheAgentsDeadlineLeavesTimeForEveryCheck(t *testing.T) {
	began, minute := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), time.Minute
	for name, c := range map[string]struct{ policy, caller, each, atLeast time.Duration }{
		"no caller":            {30 * minute, 0, 5 * minute, proofRuns * 5 * minute},
		"a generous caller":    {30 * minute, 180 * minute, 5 * minute, proofRuns * 5 * minute},
		"a tight caller":       {60 * minute, 30 * minute, minute, proofRuns * minute},
		"never more than half": {60 * minute, 30 * minute, 5 * minute, 15 * minute},
	} {
		clock := newClock(began, policy.Target{Limits: policy.Limits{Timeout: policy.Duration{Duration: c.policy}}}, Description{Began: began, Timeout: c.caller})
		submitted := clock.agentDeadline(c.each)
		if left := clock.replayCutoff(c.each).Sub(submitted); left < c.atLeast || submitted.Sub(began) < 13*minute || !submitted.Before(clock.deadline) {
			t.Errorf("%s: the agent gets %v, and the checks %v", name, submitted.Sub(began), left)
		}
	}
}
