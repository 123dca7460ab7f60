package worker

import (
	"context"
	"io/fs"
	"path"

	"triagebox/internal/report"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/compose"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/submission"
	"triagebox/internal/worker/tools"
	"triagebox/internal/worker/workermsg"
)

// receiving gives the gate's tools a new receiver. Their runs end with the script and not with the request,
// so an agent can't hang up on a run that is going badly.
func (s *server) receiving(ctx context.Context, config tools.Config) tools.Config {
	s.receiver, s.replayOnce = submission.NewReceiver(s.source, s.permit.ReportID), proof.Remember(s.replay)
	config.Receiver = s.receiver
	if config.Probe { // the isolation checks have no source and no advisory
		return config
	}
	if s.lookup = newLookup(ctx, s.source, s.permit.Report); s.permit.Job.SourceFiles > quickSearch {
		s.lookup.start()
	}
	s.receiver.Dependency = func(commit, name string) ([]byte, error) {
		if t := s.permit.Job.Target; !path.IsAbs(name) && t.Fetch+t.Build+t.Setup == "" { // nothing adds to /work or $HOME
			return nil, fs.ErrNotExist
		}
		return s.runner().ReadFile(ctx, commit, name)
	}
	s.offerReleases(ctx)
	config.Check = func(arguments []byte) (string, error) {
		in, left, err := s.receiver.Draft(arguments)
		if err != nil {
			return "", err
		}
		return s.feedback(ctx, in, s.prove(ctx, in, func(compose.Facts) {}), left), nil
	}
	config.Keep = func(held []tracker.Call) error {
		s.held = held
		return s.keepUnfinished(ctx, compose.Advisory(s.receiver.Accepted(), s.facts()))
	}
	return config
}

// facts returns what the host knows before any run.
func (s *server) facts() compose.Facts {
	observed, err := workermsg.Observe.Call(context.Background(), s.supervisor, workermsg.None{}, nil)
	if err != nil {
		observed.Unread = []report.Unread{{Name: "any attachment", Reason: "the host did not say what was read: " + err.Error()}}
	}
	return compose.Facts{Proofs: map[int]proof.Outcome{}, Unread: observed.Unread, NothingRan: s.permit.Job.NoEnvironment}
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
		facts.Proofs[i] = proof.Prove(ctx, s.replayOnce, project, *f.Reproducer, in.Fixes[i])
		progress(facts)
	}
	return facts
}
