package job

import (
	"context"
	"errors"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/sandbox"
)

// Exercise takes the place of the triage in a job of another Kind.
type Exercise interface {
	// Run returns further checks for the job's dossier.
	Run(context.Context, Exercised) ([]audit.Check, error)
	// Report adds its own files to the results, just before they are sealed.
	Report(results string, p dossier.Predicate) error
}

// Exercised is what an Exercise may do with its job.
type Exercised struct {
	Description
	// Triage runs the script as any job does, and closes the job's sandboxes. It returns the agent's records.
	Triage  func() (records []audit.Record, verdict string, err error)
	Sandbox sandbox.Config
	Audit   audit.Sink
}

func (p *progress) run(ctx context.Context, step Step) error {
	l := p.loaded
	if l.journal.exercise == nil {
		return l.triage(ctx, step)
	}
	checks, err := l.journal.exercise.Run(ctx, Exercised{
		Description: l.desc, Sandbox: l.sandboxConfig(), Audit: l.records.write,
		Triage: func() ([]audit.Record, string, error) {
			err := l.triage(ctx, step)
			records, _ := l.records.since()
			return records, l.predicate().Verdict, errors.Join(err, l.closeSandboxes())
		},
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(err, l.judge(checks...))
}
