package worker

import (
	"context"

	"triagebox/internal/worker/compose"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/submission"
)

// facts returns what the host knows before any run.
func (s *server) facts() compose.Facts {
	return compose.Facts{Proofs: map[int]proof.Outcome{}, NothingRan: s.permit.Job.NoEnvironment}
}

// prove checks each finding alone. progress gets what is known before the first proof and after each.
func (s *server) prove(ctx context.Context, in *submission.Accepted, progress func(compose.Facts)) compose.Facts {
	facts, target := s.facts(), s.permit.Job.Target
	project := proof.Project{Source: in.Tree.Source, Commit: in.Tree.Commit, Build: target.Build, Test: target.Test, LockFiles: target.LockFiles}
	for i, f := range in.Submission.Findings() {
		if f.Reproducer == nil || !compose.Cites(in, i) {
			continue
		}
		if len(facts.Proofs) == 0 {
			progress(facts)
		}
		facts.Proofs[i] = proof.Prove(ctx, s.replay, project, *f.Reproducer, in.Fixes[i])
		progress(facts)
	}
	return facts
}
