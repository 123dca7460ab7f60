package job

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
)

// openRepository says where the code under triage comes from. It reads none of it.
func (p *planned) openRepository() (r *snapshot.Repository, err error) {
	origin := p.desc.Project
	if !p.ownProject() {
		origin.Commit, origin.Ref = "", cmp.Or(p.desc.Ref, p.target.Ref)
		origin.Project = cmp.Or(p.target.Repository, origin.Project)
		if p.target.TokenFile != "" {
			origin.Username = cmp.Or(p.target.Username, "triagebox")
			origin.Token, err = policy.ReadSecret(p.target.TokenFile)
		}
	}
	return p.repositoryOf(origin, p.target.Source, sourceDir), err
}

func (p *planned) repositoryOf(origin snapshot.Origin, rules policy.Source, dest string) *snapshot.Repository {
	return &snapshot.Repository{
		Origin: origin, Rules: rules, Owner: p.dir.sandboxUID(), Scratch: p.dir.Path(dest + ".scratch"), Trees: p.dir.Path(treesDir), Job: p.dir.Name(),
		Skip: slices.Concat(p.desc.Skip, p.policy.CredentialFiles(), []string{p.policy.StateDir}),
	}
}

func (l *loaded) loadSource(ctx context.Context) (err error) {
	if l.snapshot, err = l.take(ctx, l.repository, sourceDir); err != nil {
		return err
	}
	if l.snapshot.Files == 0 {
		return Refuse("the source holds no files: check its directory or ref, and source.exclude in the policy")
	}
	name := cmp.Or(l.repository.Project, filepath.Base(l.repository.Dir))
	l.predicate().Source = dossier.Source{Repository: name, Commit: l.snapshot.Commit}
	l.records.host(audit.Files, audit.Allow, "source "+name, "loaded read-only at "+l.snapshot.Commit)
	l.log.Printf("source %s at %s: %d files", name, l.snapshot.Commit, l.snapshot.Files)
	l.notice("source", l.snapshot.Notices)
	if l.ownProject() || l.saved != nil || l.desc.Project.Project == "" { // a backtest has no pipeline
		return nil
	}
	// What the target excludes is kept out of the project's overlay too.
	rules := policy.Source{Exclude: l.target.Exclude, MaxSize: l.policy.Source.MaxSize, Submodules: l.policy.Source.Submodules}
	_, err = l.take(ctx, l.repositoryOf(l.desc.Project, rules, projectDir), projectDir)
	return err
}

// take makes one snapshot, in as many attempts as the job asked for.
func (l *loaded) take(ctx context.Context, r *snapshot.Repository, dest string) (info snapshot.Info, err error) {
	plan := retry.Plan{Attempts: l.desc.SourceAttempts, Log: l.say}
	err = plan.Do(ctx, func() error {
		if info, err = r.Take(ctx, l.dir.Path(dest)); err != nil {
			return &retry.Transient{Err: err} // the runner, too, repeats after any failure
		}
		return nil
	})
	return info, err
}
