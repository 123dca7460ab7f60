// Package judge plans what the probe attempts, and judges a job's isolation. Each check is a pure function of
// the evidence, and missing evidence never passes. It reads what a sandbox wrote, so a job runs it in a courier.
package judge

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/courier/judgemsg"
	"triagebox/internal/policy"
)

// evidence is all that the checks may look at.
type evidence struct {
	judgemsg.Setup
	judgemsg.Seen
	plan plan
}

// Serve is the errand judgemsg.Judge.
func Serve(setup judgemsg.Setup, in io.Reader, out io.Writer) ([]audit.Check, error) {
	e := &evidence{Setup: setup, plan: newPlan(setup)}
	if err := json.NewEncoder(out).Encode(e.plan.forProbe()); err != nil {
		return nil, fmt.Errorf("hand over the probe's plan: %w", err)
	}
	if err := json.NewDecoder(in).Decode(&e.Seen); err != nil {
		return nil, fmt.Errorf("read the evidence: %w", err)
	}
	return judge(e), nil
}

// sharedKernel says whether the host can see the step's own process. Otherwise it sees the monitor: the
// process that holds the guest's kernel.
func (e *evidence) sharedKernel() bool { return e.Runtime == policy.Runc }

// status is /proc/PID/status, by field.
type status map[string]string

// ids returns the real, effective, saved and filesystem ids of the user and the group, and the further groups.
func (s status) ids() []string {
	if s["Uid"] == "" || s["Gid"] == "" {
		return nil
	}
	return strings.Fields(s["Uid"] + " " + s["Gid"] + " " + s["Groups"])
}

func (s status) uid() string { return at(s.ids(), 0) }
