package releases

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"triagebox/internal/advisory"
	"triagebox/internal/diagnose"
	"triagebox/internal/gitref"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/proof"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/snapshot"
)

const (
	maxFindings, maxFiles = 5, 10
	// oldShell has the options that reproducers ran with before advisories listed their proof.
	oldShell = `case "$(set -o)" in *pipefail*) set -o pipefail;; esac; set -e; `
)

// Saved is what a retest takes from an advisory.json, which anyone may have edited. No claim in it is believed.
type Saved struct {
	ReportID string
	original gitref.Named
	findings []advisory.Finding
}

// ReadSaved takes one advisory.json, or several in a row.
func ReadSaved(data []byte) (all []*Saved, err error) {
	for stream := json.NewDecoder(bytes.NewReader(data)); all == nil || len(bytes.TrimSpace(data[stream.InputOffset():])) > 0; {
		var a advisory.Advisory
		if err := stream.Decode(&a); err != nil || a.Version < 1 {
			return nil, errors.New("it is not an advisory.json of triagebox: name the results of a triage")
		}
		s, err := savedOf(&a)
		if err != nil {
			return nil, err
		}
		all = append(all, s)
	}
	return all, nil
}

// savedOf takes the proved findings or, if there are none, those with a reproducer.
func savedOf(a *advisory.Advisory) (*Saved, error) {
	s := &Saved{ReportID: text.Line(a.ReportID, 256), original: gitref.Named{Ref: a.Ref, Commit: a.Commit}}
	if a.ConfirmedAt != nil {
		s.original = gitref.Named{Ref: a.ConfirmedAt.Ref, Commit: a.ConfirmedAt.Commit}
	}
	s.original.Ref = text.Line(cmp.Or(s.original.Ref, s.original.Commit), 255)
	s.findings = slices.DeleteFunc(a.Findings(), func(f advisory.Finding) bool { return f.Reproduction == nil })
	if unproved := func(f advisory.Finding) bool { return !f.Reproduction.Reproduced }; len(slices.DeleteFunc(slices.Clone(s.findings), unproved)) > 0 {
		s.findings = slices.DeleteFunc(s.findings, unproved)
	}
	switch {
	case len(s.findings) == 0:
		return nil, errors.New("it holds no reproducer, so there is nothing to replay: triage the report again")
	case len(s.findings) > maxFindings:
		return nil, fmt.Errorf("it holds more than %d findings, which triagebox never writes", maxFindings)
	case !gitref.IsID(s.original.Commit):
		return nil, errors.New("it names no commit, since its source was not in a git repository: triage the report again, with --ref")
	}
	for _, f := range s.findings {
		if err := checkReproducer(&f.Reproduction.Reproducer); err != nil {
			return nil, fmt.Errorf("its reproducer can't be used: %w", err)
		}
		if a.Proof == nil {
			f.Reproduction.Reproducer.Command = oldShell + f.Reproduction.Reproducer.Command
		}
	}
	return s, nil
}

func checkReproducer(r *advisory.Reproducer) (err error) {
	if r.Command == "" || r.Sign == "" && !r.Hangs || len(r.Sign) > 1000 || len(r.Files) > maxFiles {
		return fmt.Errorf("it needs a command and a short marker, and may have %d files", maxFiles)
	}
	for i := 0; i < len(r.Files) && err == nil; i++ {
		r.Files[i].Path, err = snapshot.Path(r.Files[i].Path)
	}
	return err
}

// Retest shows that each saved reproducer still fires on its own commit, and then runs it on the refs.
// The first of those is the source under triage.
func Retest(ctx context.Context, r Repository, all []*Saved, refs []gitref.Named) *advisory.Retest {
	originals, flaws := make([]advisory.Retested, len(all)), make([][]*flaw, len(all))
	for i, saved := range all {
		originals[i], flaws[i] = r.reproduce(ctx, saved)
	}
	out := &advisory.Retest{Version: advisory.Version, ReportID: all[0].ReportID, Original: originals[0]}
	out.FurtherOriginals = append(out.FurtherOriginals, originals[1:]...)
	for i, ref := range refs {
		row := newRow(ref)
		if i == 0 {
			ref.Commit = ""
		}
		for at, saved := range all {
			gone := true
			for _, f := range flaws[at] {
				status, _ := f.repeat(ctx, ref.Commit, advisory.NotAffected)
				add(&row, status, f.reasons[ref.Commit])
				gone = gone && status == advisory.NotAffected
			}
			row.Gone = append(row.Gone, gone && r.descends(ctx, row.Commit, saved.original.Commit))
		}
		if row.Tests, row.TestsDetail = r.test(ctx, ref.Commit); row.Tests == advisory.Failed && out.Original.Tests == advisory.NotRun {
			out.Original.Tests, out.Original.TestsDetail = r.test(ctx, out.Original.Commit)
		}
		out.Releases = append(out.Releases, row)
	}
	return out
}

func newRow(n gitref.Named) advisory.Retested {
	return advisory.Retested{Release: advisory.Release{Ref: n.Ref, Commit: n.Commit, Status: advisory.NotAffected}}
}

// reproduce runs an advisory's reproducers on its own commit.
func (r Repository) reproduce(ctx context.Context, saved *Saved) (original advisory.Retested, flaws []*flaw) {
	original = newRow(saved.original)
	original.Tests, original.TestsDetail = advisory.NotRun, "they run there only if they fail on a ref"
	for _, finding := range saved.findings {
		f := r.flaw(&advisory.Reproduction{Reproducer: finding.Reproduction.Reproducer, HangSeconds: max(finding.Reproduction.HangSeconds, 10)})
		if !f.trial.Reproducer.Hangs {
			f.trial.HangAfter = 0
		}
		f.fired = f.firedOutput(ctx, original.Commit)
		status, _ := f.repeat(ctx, original.Commit, advisory.Affected)
		add(&original, status, f.reasons[original.Commit])
		if f.blind = "the reproducer was silent, but it does not fire on its original commit either; redaction may have altered it"; status == advisory.Affected {
			f.blind = f.trust(ctx, original.Commit, finding)
		}
		flaws = append(flaws, f)
	}
	return original, flaws
}

// descends says whether the history shows that the commit is the other, or comes after it. Code that is older, or on
// another branch, may never have had the flaw, so silence there shows no fix.
func (r Repository) descends(ctx context.Context, commit, from string) bool {
	if commit == from {
		return true
	}
	g, err := r.History(ctx, commit)
	return err == nil && g.Contains(commit, from)
}

// firedOutput makes the first run of repeat, which is remembered.
func (f *flaw) firedOutput(ctx context.Context, commit string) string {
	if run := f.replay(ctx, commit, fmt.Sprintf("%s, run 1 of %d", describe(commit), proof.Repeats), nil); f.trial.Fired(run) {
		return run.Output
	}
	return ""
}

func add(row *advisory.Retested, status advisory.ReleaseStatus, reason string) {
	row.Findings = append(row.Findings, status)
	if row.Status == advisory.NotAffected || status == advisory.Affected {
		row.Status, row.Reason = status, reason
	}
}

// trust proof.Repeats the unrunnable check, and returns the reason if a silent run of the reproducer shows nothing.
func (f *flaw) trust(ctx context.Context, commit string, finding advisory.Finding) (blind string) {
	tree, err := f.Tree(ctx, commit)
	if err != nil {
		return err.Error()
	}
	var names []string
	fix, _ := patch.Apply(tree, finding.Fix) // without it, the whole project's code is broken
	for _, change := range fix {
		names = append(names, change.Path)
	}
	trial := f.trial
	trial.Commit = commit
	switch broken := proof.Unrunnable(ctx, f.Run, tree, trial, names); {
	case broken.ExitedZero:
		return blindWhenBroken
	case broken.Check.Status != advisory.Passed && !broken.RuledOut:
		return "the reproducer was silent, but that shows nothing. " + broken.Check.Detail
	}
	return ""
}

func (r Repository) test(ctx context.Context, commit string) (advisory.Status, string) {
	if r.Test == "" {
		return advisory.NotRun, "the policy has no test command"
	}
	run := r.Run(ctx, replay.Request{Purpose: describe(commit) + ", running its tests", Commit: commit, Command: "set -e\n" + r.Test})
	switch {
	case run.Completed && run.ExitCode == 0:
		return advisory.Passed, ""
	case run.Phase != replay.Command || run.OutOfTime:
		return advisory.NotRun, text.Line(run.Problem, 400)
	}
	return advisory.Failed, text.Line(cmp.Or(run.Problem, diagnose.Cause(run.Output)), 400)
}

// Outcome sums a retest up. It passed if the flaw is gone from every ref, and no ref fails tests that pass
// on the original commit.
func Outcome(r *advisory.Retest) (status advisory.ReleaseStatus, passed bool) {
	all, passed := advisory.Retested{Release: advisory.Release{Status: advisory.NotAffected}}, true
	for _, row := range r.Releases {
		add(&all, row.Status, "")
		passed = passed && (row.Tests != advisory.Failed || r.Original.Tests == advisory.Failed)
	}
	return all.Status, passed && all.Status == advisory.NotAffected
}
