package job

import (
	"cmp"
	"context"
	"io"
	"path"
	"slices"

	"triagebox/internal/audit"
	"triagebox/internal/gitref"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

// loadReleases lists the policy's releases, and returns a mount for each that the report names. The triage
// goes on without what can't be had.
func (l *loaded) loadReleases(ctx context.Context) (mounts []sandbox.Mount) {
	l.past = workermsg.Past{Ref: l.snapshot.Ref, Bisect: len(l.target.Releases) > 0 || l.desc.Project.Dir != "" && l.desc.Project.Ref != ""}
	l.past.Uncommitted = l.desc.Project.Dir != "" && l.desc.Project.Ref == "" && l.desc.Project.Before.IsZero()
	if l.target.Bisect != nil {
		l.past.Bisect = *l.target.Bisect
	}
	if l.desc.Pipeline != nil && l.ownProject() {
		l.past.Ref = cmp.Or(l.desc.Pipeline.Ref, l.past.Ref)
	}
	if len(l.target.Releases) == 0 || l.saved != nil {
		return nil
	}
	var err error
	var named []gitref.Named
	if l.past.Releases, err = l.repository.Releases(ctx); err == nil {
		named, err = ask(ctx, l.worker, workermsg.Name, workermsg.Naming{Report: l.report, Releases: l.past.Releases})
	}
	if err != nil {
		l.notice("source", []string{"the releases could not be listed: " + text.Line(err.Error(), 400)})
	} else if len(l.past.Releases) == 0 {
		l.notice("source", []string{"no tag or branch matches the policy's releases"})
	}
	for _, n := range named[:min(len(named), workermsg.MaxNamed)] {
		target := path.Join(inside.Releases, n.Dir())
		if !slices.Contains(l.past.Releases, n) || slices.ContainsFunc(mounts, func(m sandbox.Mount) bool { return m.Target == target }) {
			continue
		}
		tree, err := l.repository.Tree(ctx, n.Commit, true)
		if err != nil {
			l.notice("source", []string{"the release " + n.Ref + " could not be read: " + text.Line(err.Error(), 400)})
			continue
		}
		l.past.Named, mounts = append(l.past.Named, n), append(mounts, sandbox.Mount{Source: tree.Dir, Target: target})
		l.records.host(audit.Files, audit.Allow, "release "+n.Ref, "loaded read-only at "+n.Commit)
		l.log.Printf("the report names the release %s, which is in %s", n.Ref, target)
	}
	return mounts
}

func (s *service) readTree(ctx context.Context, commit string, _ io.Writer) (dir string, err error) {
	ctx, done := s.during(ctx)
	defer done()
	tree, err := s.repository.Tree(ctx, commit, true)
	return tree.Dir, err
}

func (s *service) history(ctx context.Context, query gitref.Query, out io.Writer) (none workermsg.None, err error) {
	ctx, done := s.during(ctx)
	defer done()
	return none, s.repository.History(ctx, query, out)
}

// during ends a request along with this part of the job.
func (s *service) during(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.replays, func() { cancel(context.Cause(s.replays)) })
	return ctx, func() { stop(); cancel(nil) }
}
