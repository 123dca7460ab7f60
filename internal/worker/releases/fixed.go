package releases

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"sort"

	"triagebox/internal/advisory"
	"triagebox/internal/gitref"
	"triagebox/internal/text"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/snapshot"
)

// The ids of the checks that only a flaw in an earlier release has.
const (
	CheckGoneNow  = "gone_now"
	CheckFixFound = "fix_commit_found"
)

// Earlier judges a finding that may be about a release, and not about the source under triage: because the
// agent says so, and then cited is that release, or because its reproducer never fired. It returns false
// if no release shows the flaw, and the verdict then stands.
func Earlier(ctx context.Context, r Repository, a *advisory.Advisory, cited *gitref.Named) bool {
	of := a.Reproduction
	if of == nil || cited == nil && of.Fired > 0 {
		return false
	}
	candidates := r.Named
	if cited != nil {
		candidates = []gitref.Named{*cited}
	} else if a.Disposition != "" && a.Disposition != advisory.AlreadyFixed {
		return false
	}
	f := r.flaw(of)
	for _, release := range candidates {
		if status, run := f.repeat(ctx, release.Commit, advisory.Affected); status == advisory.Affected {
			f.Named, f.fired = append(slices.Clone(f.Named), release), run.Output
			f.judgeEarlier(ctx, a, release, run, cited != nil)
			return true
		}
	}
	if cited != nil && of.Fired < proof.Repeats {
		a.Reason = fmt.Sprintf("The agent's answer is about `%s`, and the host could not show the flaw there. %s", cited.Ref, of.Reason)
	}
	return false
}

// repeat runs on a commit until one of three runs fails to show the wanted status, and returns the last.
func (f *flaw) repeat(ctx context.Context, commit string, want advisory.ReleaseStatus) (status advisory.ReleaseStatus, run replay.Result) {
	for n := 1; n <= proof.Repeats; n++ {
		run = f.replay(ctx, commit, fmt.Sprintf("%s, run %d of %d", describe(commit), n, proof.Repeats), nil)
		status, f.reasons[commit] = f.judge(run)
		if status == advisory.NotAffected && n > 1 && want == advisory.Affected {
			status, f.reasons[commit] = advisory.Unknown, fmt.Sprintf("the reproducer fired in only %d of %d runs", n-1, n)
		}
		if status != want {
			break
		}
	}
	f.known[commit], f.reasons[commit] = status, text.Line(f.reasons[commit], 400)
	return status, run
}

func (f *flaw) judgeEarlier(ctx context.Context, a *advisory.Advisory, release gitref.Named, run replay.Result, cited bool) {
	of, at := a.Reproduction, &advisory.Release{Ref: release.Ref, Commit: release.Commit, Status: advisory.Affected}
	saw := fmt.Sprintf("The host triggered the flaw on `%s` in %d of %d runs", release.Ref, proof.Repeats, proof.Repeats)
	now, _ := f.repeat(ctx, "", advisory.NotAffected)
	if now == advisory.Affected {
		a.Verdict, a.Disposition, a.Reason = advisory.NeedsReview, "", saw+", and it fires on the code under triage too, so it is not fixed. "+of.Reason
		if of.Reproduced && slices.Contains([]advisory.Verdict{advisory.Confirmed, advisory.Likely}, a.SubmittedVerdict) {
			a.Verdict, a.ConfirmedAt = a.SubmittedVerdict, at
			f.survey(ctx, a)
		}
		return
	}
	if !cited || !of.Reproduced { // no run showed that this diff mends the release
		a.Fix, a.RejectedDiff, of.After = "", cmp.Or(a.Fix, a.RejectedDiff), nil
	}
	fixedIn, checks := f.proveFixed(ctx, release, now)
	failed := slices.IndexFunc(checks, func(c advisory.ProofCheck) bool { return c.Status == advisory.Failed })
	if failed < 0 { // then the last check could not be finished
		failed = len(checks) - 1
	}
	a.Proof = append(a.Proof[:min(len(a.Proof), 1)], checks...)
	of.Before, of.Failed, of.Fired = &advisory.Run{Completed: run.Completed, Problem: run.Problem, ExitCode: run.ExitCode, Output: run.Output, SignSeen: run.MarkerSeen}, nil, proof.Repeats
	if of.Reproduced = fixedIn != ""; !of.Reproduced {
		of.Reason = saw + ", but could not show that it was fixed. " + checks[failed].Detail
		a.Verdict, a.Disposition, a.Reason = advisory.NeedsReview, "", of.Reason
		return
	}
	of.Reason = fmt.Sprintf("%s, and in none of %d on the code under triage. Runs on commit `%.12s` and on its parent show that it fixed the flaw.", saw, proof.Repeats, fixedIn)
	a.Verdict, a.Disposition, a.Reason, a.ConfirmedAt, a.FixedIn = advisory.Confirmed, advisory.AlreadyFixed, of.Reason, at, fixedIn
	f.survey(ctx, a)
}

// proveFixed returns the commit that fixed the flaw, unless a check stopped the proof.
func (f *flaw) proveFixed(ctx context.Context, release gitref.Named, now advisory.ReleaseStatus) (fixedIn string, checks []advisory.ProofCheck) {
	const stopped = "An earlier check stopped the proof."
	checks = []advisory.ProofCheck{
		{ID: proof.CheckFires, Title: "The flaw shows every time", Status: advisory.Passed, Detail: fmt.Sprintf("The reproducer fired in 3 of 3 runs on `%s`.", release.Ref)},
		{ID: CheckGoneNow, Title: "It is gone from the code under triage", Status: advisory.Passed, Detail: "There it fired in 0 of 3 runs, and exited with status 0."},
		{ID: CheckFixFound, Title: "One commit fixed it", Status: advisory.NotRun, Detail: stopped},
		{ID: proof.CheckNeedsCode, Title: "The reproducer runs the project's code", Status: advisory.NotRun, Detail: stopped},
	}
	gone, found, needsCode := &checks[1], &checks[2], &checks[3]
	if now != advisory.NotAffected {
		gone.Status, gone.Detail = advisory.Failed, "On the code under triage, "+f.reasons[""]+"."
		return "", checks
	}
	b, whyNot := f.findFix(ctx, release.Commit)
	if !b.exact {
		found.Status, found.Detail = advisory.Failed, "The runs single out no commit that fixed it: "+text.Line(whyNot, 500)+"."
		if b.before != "" {
			found.Detail += fmt.Sprintf(" It went after `%.12s`, and by `%.12s`.", b.before, b.first)
		}
		return "", checks
	}
	found.Status, found.Detail = advisory.Passed, fmt.Sprintf("The reproducer is silent on `%.12s`, and fires on its parent.", b.first)
	tree, after, edited, err := f.editedBy(ctx, b)
	if err != nil {
		needsCode.Detail = text.Line(err.Error(), 400)
		return "", checks
	}
	trial := f.trial
	trial.Commit = b.before
	broken := proof.Unrunnable(ctx, f.Run, tree, trial, edited)
	switch *needsCode = broken.Check; {
	case broken.ExitedZero:
		gone.Status, gone.Detail = advisory.Failed, "On the code under triage, "+blindWhenBroken+"."
	case broken.Check.Status == advisory.Passed || broken.RuledOut:
		untouched := proof.Untouched(ctx, f.Run, tree, trial, edited)
		if checks = append(checks, untouched); untouched.Status == advisory.Failed {
			break
		}
		placebos, held := proof.Placebos(ctx, f.Run, tree, after, trial, b.first, edited)
		if checks = append(checks, placebos...); held {
			return b.first, checks
		}
	}
	return "", checks
}

// findFix searches the line of the code under triage, back to where the release left it.
func (f *flaw) findFix(ctx context.Context, release string) (_ bounds, whyNot string) {
	g, err := f.graph(ctx)
	if err != nil {
		return bounds{}, err.Error()
	}
	tip := f.Triaged.Commit
	line := g.line(tip, g.ancestors(release))
	for _, n := range f.listed() { // a later release may have the flaw again, and the table needs these runs anyway
		f.try(ctx, n.Commit)
	}
	b, whyNot := f.search(ctx, g, advisory.NotAffected, func(s search) bounds {
		if !s.try(tip) || s.known[tip] != s.since {
			return bounds{first: tip}
		}
		if s.try(line[len(line)-1]); !slices.ContainsFunc(line, s.lacks) { // then the flaw may have come with the release's merge
			s.try(line[max(sort.Search(len(line), func(i int) bool { return !g.Contains(line[i], release) })-1, 0)])
		}
		return s.find(line)
	})
	if b.before == "" && b.first == line[len(line)-1] {
		whyNot = "it fires on no commit that was tried since the release branched off"
	}
	return b, whyNot
}

// editedBy returns the trees just before and after a fix, and the files of the first that it edits.
func (f *flaw) editedBy(ctx context.Context, b bounds) (before, after fs.FS, edited []string, err error) {
	before, err = f.Tree(ctx, b.before)
	if err != nil {
		return nil, nil, nil, err
	}
	after, err = f.Tree(ctx, b.first)
	if err != nil {
		return nil, nil, nil, err
	}
	err = fs.WalkDir(before, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			old, _ := snapshot.Read(before, name) // what is no text can't be made unrunnable
			if now, _ := snapshot.Read(after, name); old != now {
				edited = append(edited, name)
			}
		}
		return cmp.Or(err, context.Cause(ctx))
	})
	if err != nil {
		return nil, nil, nil, fmt.Errorf("can't tell which files the fix edits: %w", err)
	}
	return before, after, edited, nil
}
