package exercise

import (
	"crypto/rand"
	"testing"

	"triagebox/internal/audit"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/internal/testenv"
)

// The drill's tests in e2e show that each exercise passes under its limit.
func TestNoExercisePassesWithoutItsLimit(t *testing.T) {
	testenv.Root(t)
	testenv.Program(t, "runc")
	testenv.Program(t, "busybox")
	roomy := policyfile.Default().Sandbox.Limits
	roomy.CPUs = 64
	for _, l := range limits(policy.Runc) {
		t.Run(l.key, func(t *testing.T) {
			l.lower = func(*policy.Limits) {}
			want := audit.Failed
			switch l.key {
			case "timeout":
				l.much = "true" // its time is never up
			case "cpus":
				want = audit.NotProved // only the kernel's record of throttling shows this limit
			}
			trial, err := l.try(t.Context(), sandbox.Config{
				Name: "test-" + rand.Text(), Runtime: policy.Runc, StateDir: t.TempDir(), HostUID: 2_099_000_100, Limits: roomy,
			})
			if c := trial.Check("execution.limit", "title", "fix"); err != nil || c.Status != want {
				t.Errorf("got %+v, %v; want %s", c, err, want)
			}
		})
	}
}
