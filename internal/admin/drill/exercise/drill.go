package exercise

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"triagebox/internal/admin/drill/junit"
	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/job"
)

// Drill is what a drill's supervisor does in place of a triage.
type Drill struct{}

// Report writes the checks for a CI system.
func (Drill) Report(results string, p dossier.Predicate) error {
	data, err := junit.Marshal(p)
	return errors.Join(err, os.WriteFile(filepath.Join(results, junit.File), data, 0o644))
}

// Run runs the scripted agent beside a canary, and then tries the limits.
func (Drill) Run(ctx context.Context, j job.Exercised) ([]audit.Check, error) {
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
