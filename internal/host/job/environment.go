package job

import (
	"context"
	"slices"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/host/environment"
	"triagebox/internal/host/isolation"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/text"
)

// newMaker makes no layer yet.
func (i *isolated) newMaker() *environment.Maker {
	return &environment.Maker{
		Policy: i.policy, Target: i.target, Host: i.host, Image: i.image, Job: i.dir.Name(), Record: i.records.write, Log: i.log.Printf,
		// A fetch or a build that hangs must leave time to triage by reading.
		Limit: func() time.Duration { return time.Until(i.deadline) / 2 },
	}
}

// loadEnvironment returns the sandbox of the source under triage, with as many of its layers as can be had.
func (l *loaded) loadEnvironment(ctx context.Context) (sandbox.Spec, error) {
	spec, err := l.specFor(ctx, "", false)
	if ctx.Err() != nil {
		return spec, context.Cause(ctx)
	}
	if err != nil {
		l.noEnvironment = text.Line(err.Error(), 800)
		l.log.Printf("nothing can be run, so the triage goes on by reading: %s", l.noEnvironment)
	}
	// Other commits are replayed late in a job, and may be after its deadline.
	l.layers.Limit = func() time.Duration { return max(time.Until(l.deadline)/2, l.policy.Agent.ReplayTimeout.Duration) }
	return spec, l.checkLayers()
}

// specFor is the sandbox of one tree, for the script and for every replay.
func (l *loaded) specFor(ctx context.Context, commit string, skipBuild bool) (sandbox.Spec, error) {
	tree, err := l.tree(ctx, commit)
	if err != nil {
		return sandbox.Spec{}, err
	}
	tree.Brief = commit != ""
	return l.layers.Spec(ctx, tree, skipBuild)
}

// tree finds a commit's files. An empty commit is the source under triage.
func (l *loaded) tree(ctx context.Context, commit string) (environment.Tree, error) {
	if commit != "" {
		tree, err := l.repository.Tree(ctx, commit, false)
		return environment.Tree{Dir: tree.Dir, Digest: tree.TreeDigest}, err
	}
	return environment.Tree{Dir: l.dir.Path(sourceDir), Digest: l.snapshot.TreeDigest}, nil
}

// checkLayers brings the dossier's check of the layers up to date. No sandbox may use them unless it passes.
func (l *loaded) checkLayers() error {
	check, p := l.layers.Check(), l.predicate()
	if len(check.Facts) == 0 {
		return nil
	}
	p.Checks = append(slices.DeleteFunc(p.Checks, func(c audit.Check) bool { return c.ID == check.ID }), check)
	return isolation.Verdict([]audit.Check{check})
}
