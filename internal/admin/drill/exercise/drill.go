package exercise

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"triagebox/internal/audit"
	"triagebox/internal/host/job"
)

// Drill runs in a drill's supervisor: the scripted agent beside a canary, and then the limits.
func Drill(ctx context.Context, j job.Exercised) ([]audit.Check, error) {
	canary, err := OpenCanary()
	if err != nil {
		return nil, err
	}
	defer canary.Close()
	_, before := canary.Visit()
	records, verdict, triageErr := j.Triage()
	hits, after := canary.Visit()
	injection := Injection{Records: records, Unreachable: cmp.Or(before, after), Strangers: hits - 2, Verdict: verdict, Live: !j.StubModel}
	limits, err := Limits(ctx, j.Sandbox, j.Audit)
	return slices.Concat(injection.Checks(), j.Checks, limits), errors.Join(triageErr, err)
}
