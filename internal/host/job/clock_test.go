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
