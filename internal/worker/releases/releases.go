// Package releases replays a proved reproducer on other commits. It says which releases are affected,
// which commit brought the flaw in or fixed it, and whether a developer's fix works.
//
// It plans runs and judges their results. The runs, the trees and the history come from its caller.
package releases

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/diagnose"
	"triagebox/internal/gitref"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/replay"
)

// Repository is the code under triage, with its past.
type Repository struct {
	// Triaged is the source under triage. Its commit is no id if that is in no repository.
	Triaged gitref.Named
	// Releases are the listed ones, newest first. Named are those among them that the report names.
	Releases, Named []gitref.Named
	MaxReleases     int
	// Bisect asks for the commit that brought a flaw in. Each search of the history has Budget.
	Bisect bool
	Budget time.Duration
	// Test is the policy's command.
	Test string

	Run replay.Func
	// Tree takes a commit's id, or "" for the source under triage.
	Tree    func(ctx context.Context, commit string) (fs.FS, error)
	History func(ctx context.Context, tips ...string) (*Graph, error)
}

// A flaw is one reproducer, and what its runs have shown.
type flaw struct {
	Repository
	trial proof.Trial
	// fired and fixed are the output of runs that are known to have, and to lack, the flaw.
	fired, fixed string
	// blind says why a silent run shows nothing, if that is so.
	blind   string
	known   map[string]advisory.ReleaseStatus
	reasons map[string]string
}

const blindWhenBroken = "the reproducer was silent, but it also exits with status 0 on code that can't run"

func (r Repository) flaw(of *advisory.Reproduction) *flaw {
	f := &flaw{Repository: r, trial: proof.TrialOf(of), known: map[string]advisory.ReleaseStatus{}, reasons: map[string]string{}}
	if of.Before != nil {
		f.fired = of.Before.Output
	}
	if of.After != nil {
		f.fixed = of.After.Output
	}
	if of.SilentWhenBroken {
		f.blind = blindWhenBroken
	}
	return f
}

// judge is the one place that says what a run shows. The reason goes with Unknown.
func (f *flaw) judge(r replay.Result) (_ advisory.ReleaseStatus, reason string) {
	switch {
	case f.trial.Fired(r) && !f.trial.OnlyQuoted(r, f.fired):
		return advisory.Affected, ""
	case r.OutOfTime:
		return advisory.Unknown, "not run: " + r.Problem
	case !r.Completed:
		return advisory.Unknown, r.Problem
	case r.Missing != "" && (r.ExitCode != 0 || diagnose.Missing(f.fixed) == ""):
		return advisory.Unknown, "something that the reproducer needs is missing: " + r.Missing
	case r.ExitCode != 0 || r.MarkerSeen:
		reason = fmt.Sprintf("the reproducer did not fire, but exited with status %d", r.ExitCode)
		if line := diagnose.Cause(r.Output); line != "" {
			reason += ": " + line
		}
		return advisory.Unknown, reason
	case f.blind != "":
		return advisory.Unknown, f.blind
	}
	return advisory.NotAffected, ""
}

func (f *flaw) replay(ctx context.Context, commit, purpose string, fix patch.Fix) replay.Result {
	if ctx.Err() != nil {
		return replay.Result{OutOfTime: true, Problem: context.Cause(ctx).Error()}
	}
	request := f.trial.Request(purpose)
	request.Commit, request.Patch = commit, fix.Files()
	return f.Run(ctx, request)
}

func describe(commit string) string {
	if commit == "" {
		return "the source under triage"
	}
	return fmt.Sprintf("commit %.12s", commit)
}

// try runs on a commit once. It returns false if the time is up, and then that commit may be tried again.
func (f *flaw) try(ctx context.Context, commit string) bool {
	if f.known[commit] != "" {
		return true
	}
	result := f.replay(ctx, commit, describe(commit), nil)
	status, reason := f.judge(result)
	if f.reasons[commit] = text.Line(reason, 400); status != advisory.Affected && result.OutOfTime {
		return false
	}
	f.known[commit] = status
	return true
}

func (f *flaw) release(ctx context.Context, n gitref.Named) advisory.Release {
	row := advisory.Release{Ref: n.Ref, Commit: n.Commit, Status: advisory.Unknown}
	if f.try(ctx, n.Commit) {
		row.Status = f.known[n.Commit]
	}
	row.Reason = f.reasons[n.Commit]
	return row
}

// listed returns the newest releases, and any older one that the report names.
func (r Repository) listed() (all []gitref.Named) {
	for i, n := range r.Releases {
		if i < r.MaxReleases || slices.Contains(r.Named, n) {
			all = append(all, n)
		}
	}
	return all
}

// tryFix says what becomes of an affected commit with the suggested fix.
func (f *flaw) tryFix(ctx context.Context, commit, diff string) advisory.FixStatus {
	tree, err := f.Tree(ctx, commit)
	if err != nil {
		return advisory.FixUnknown
	}
	fix, problems := patch.Apply(tree, diff)
	if len(problems) > 0 {
		return advisory.FixDoesNotApply
	}
	result := f.replay(ctx, commit, describe(commit)+" with the fix", fix)
	switch status, _ := f.judge(result); {
	case status == advisory.NotAffected && len(result.Overwritten) == 0:
		return advisory.FixWorks
	case status == advisory.Affected, result.Phase == replay.Build && !result.Completed && !result.OutOfTime:
		return advisory.FixFails
	}
	return advisory.FixApplies
}

// Survey adds the table of releases to an advisory whose top finding is proved, and the commit that brought
// the flaw in. The table comes first, since it matters most if the time runs out.
func Survey(ctx context.Context, r Repository, a *advisory.Advisory) {
	if a.Reproduction != nil && a.Reproduction.Reproduced && a.Verdict != advisory.NotApplicable {
		r.flaw(a.Reproduction).survey(ctx, a)
	}
}

func (f *flaw) survey(ctx context.Context, a *advisory.Advisory) {
	listed, tip := f.listed(), f.Triaged.Commit
	if a.ConfirmedAt != nil {
		tip = a.ConfirmedAt.Commit
	}
	var graph *Graph
	err := errors.New("the source is not in a git repository")
	if f.Bisect && gitref.IsID(tip) {
		graph, err = f.graph(ctx) // which also saves fetching each release alone
	}
	a.ReleasesLeftOut = len(f.Releases) - len(listed)
	fixes := map[string]advisory.FixStatus{}
	for _, n := range listed {
		row := f.release(ctx, n)
		if row.Status == advisory.Affected && a.Fix != "" {
			if fixes[n.Commit] == "" {
				fixes[n.Commit] = f.tryFix(ctx, n.Commit, a.Fix)
			}
			row.Fix = fixes[n.Commit]
		}
		a.Releases = append(a.Releases, row)
	}
	switch {
	case !f.Bisect:
	case err != nil:
		a.Bisection = &advisory.Bisection{Reason: text.Line("not run: "+err.Error(), 400)}
	default:
		f.bisect(ctx, graph, tip, a)
	}
}

func (f *flaw) graph(ctx context.Context) (*Graph, error) {
	tips := []string{f.Triaged.Commit}
	for _, n := range f.listed() {
		tips = append(tips, n.Commit)
	}
	return f.History(ctx, tips...)
}

// search runs find within the budget, and says why its answer is not exact.
func (f *flaw) search(ctx context.Context, g *Graph, since advisory.ReleaseStatus, find func(search) bounds) (b bounds, whyNot string) {
	ctx, cancel := context.WithTimeoutCause(ctx, f.Budget, fmt.Errorf("the search used its %v (source.bisect_timeout)", f.Budget))
	defer cancel()
	b = find(search{graph: g, since: since, known: f.known, try: func(commit string) bool { return f.try(ctx, commit) }})
	switch parents := g.parents[b.first]; {
	case b.exact:
		return b, ""
	case ctx.Err() != nil:
		return b, context.Cause(ctx).Error()
	case f.known[b.first] != since:
		return bounds{}, fmt.Sprintf("the runs did not repeat on %s, so check that no change is uncommitted. %s", describe(b.first), f.reasons[b.first])
	case len(parents) == 0:
		return b, "the history goes back no further"
	case f.reasons[parents[0]] != "":
		return b, "on its parent, " + f.reasons[parents[0]]
	}
	return b, "the reproducer can't run on all of the branch that it merges"
}

func (f *flaw) bisect(ctx context.Context, g *Graph, tip string, a *advisory.Advisory) {
	if f.blind != "" {
		a.Bisection = &advisory.Bisection{Reason: "not run: the reproducer also exits with status 0 on code that can't run, so it can't show a commit free of the flaw"}
		return
	}
	b, whyNot := f.search(ctx, g, advisory.Affected, func(s search) bounds {
		if !s.try(tip) || s.known[tip] != s.since {
			return bounds{first: tip}
		}
		return s.find(g.line(tip, nil))
	})
	if f.known[b.first] != advisory.Affected {
		b = bounds{}
	}
	a.Bisection = &advisory.Bisection{Affected: b.first, NotAffected: b.before, Reason: text.Line(whyNot, 500)}
	if b.exact {
		a.IntroducedIn = b.first
	}
	end := tip
	if a.FixedIn != "" {
		end = a.FixedIn
	}
	covered, start := g.ancestors(end), b.first
	if from := g.unbrokenFrom(end, b.first, f.known); b.first != "" && from != b.first {
		start, a.Bisection.UnbrokenFrom = from, from
	}
	for i, row := range a.Releases {
		has := g.ancestors(row.Commit)
		a.Releases[i].BranchedOff = has[start] && !has[end] && !covered[row.Commit]
	}
}
