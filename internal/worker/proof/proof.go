// Package proof decides whether a reproducer and a fix show a real flaw. It plans runs and judges their
// results, and does nothing else: the runs themselves are a replay.Func.
//
// That the reproducer fires before the fix and not after it is easy to fake, by searching the source for
// the fix or by tossing a coin. So the host also changes what should not matter, and breaks what should.
package proof

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/replay"
)

// The ids of the checks, in advisory.json.
const (
	CheckFixChangesCode  = "fix_changes_code"
	CheckFires           = "fires"
	CheckSourceUntouched = "source_untouched"
	CheckFixBuilds       = "fix_builds"
	CheckSilentWithFix   = "silent_with_fix"
	CheckNeedsCode       = "needs_the_code"
	CheckPlaceboAdded    = "placebo_added_lines"
	CheckPlaceboRemoved  = "placebo_removed_lines"
	CheckTestsPass       = "tests_pass"
)

type check struct {
	id, title string
	run       func(*prover) finding
}

// checks lists the cheapest first. A later one may count on the earlier ones having passed.
func checks() []check {
	return []check{
		{CheckFixChangesCode, "The fix changes behaviour", (*prover).fixChangesCode},
		{CheckFires, "The flaw shows every time", (*prover).fires},
		{CheckSourceUntouched, "The reproducer leaves the code as it is", (*prover).sourceUntouched},
		{CheckFixBuilds, "The fix builds", (*prover).fixBuilds},
		{CheckSilentWithFix, "The fix stops it every time", (*prover).silentWithFix},
		{CheckNeedsCode, "The reproducer runs the project's code", (*prover).needsCode},
		{CheckPlaceboAdded, "Comments can't pass for the fix", (*prover).addedAsComments},
		{CheckPlaceboRemoved, "Comments can't pass for the flaw", (*prover).removedAsComments},
		{CheckTestsPass, "The project's tests pass with the fix", (*prover).testsPass},
	}
}

// Project is the source under triage, and what the policy says about building it.
type Project struct {
	Source fs.FS
	// Commit names Source in a replay. It is empty for the source under triage.
	Commit string
	// Build and Test are the policy's commands, and may be empty.
	Build, Test string
	// LockFiles has the globs of the files by which the policy fetches dependencies.
	LockFiles []string
}

// NotStarted is the outcome of a proof that was not begun, for the reason given.
func NotStarted(r advisory.Reproducer, reason string) Outcome {
	out := Outcome{Reproduction: advisory.Reproduction{Reproducer: r, Reason: reason}}
	for _, c := range checks() {
		out.Checks = append(out.Checks, notRun(reason).check(c.id))
	}
	return out
}

// Outcome is the host's own evidence about one flaw.
type Outcome struct {
	Checks       []advisory.ProofCheck
	Reproduction advisory.Reproduction
	// Mend tells the agent what to do about the check that stopped the proof.
	Mend string
}

// Prove runs the checks in order until one fails or can't be finished. fix may be empty.
func Prove(ctx context.Context, run replay.Func, project Project, r advisory.Reproducer, fix patch.Fix) Outcome {
	p := &prover{ctx: ctx, run: Remember(run), project: project, trial: Trial{Reproducer: r, Commit: project.Commit}, fix: fix}
	return p.prove(checks())
}

// prover holds what the checks of one proof have seen so far.
type prover struct {
	ctx     context.Context
	run     replay.Func
	project Project
	trial   Trial
	fix     patch.Fix

	// before and after are one run each, without and with the fix. failedRun is any other that failed a check.
	before, after replay.Result
	failedRun     *replay.Result
	fired         int
	// These are what runs showed beside their main result.
	edited, silentWhenBroken, bringsFlaw bool
}

func (p *prover) prove(checks []check) Outcome {
	var out Outcome
	var stop *finding
	for _, c := range checks {
		f := notRun("An earlier check stopped the proof.")
		if stop == nil {
			if f = c.run(p); f.status != advisory.Passed && !f.ruledOut {
				stop = &f
			}
		}
		out.Checks = append(out.Checks, f.check(c.id))
	}
	out.Reproduction = advisory.Reproduction{
		Reproduced: stop == nil, Reproducer: p.trial.Reproducer, Before: seen(p.before), After: seen(p.after), Fired: p.fired,
		HangSeconds: int(p.trial.HangAfter.Seconds()), SilentWhenBroken: p.silentWhenBroken, DiffBringsFlaw: p.bringsFlaw,
	}
	if p.failedRun != nil {
		out.Reproduction.Failed = seen(*p.failedRun)
	}
	if stop != nil {
		out.Reproduction.Reason, out.Mend = stop.detail, stop.mend
	} else {
		out.Reproduction.Reason = p.sumUp(out.Checks)
	}
	return out
}

// sumUp says what the host saw of a proved flaw.
func (p *prover) sumUp(done []advisory.ProofCheck) string {
	has := func(id string) bool {
		return slices.ContainsFunc(done, func(c advisory.ProofCheck) bool { return c.ID == id && c.Status == advisory.Passed })
	}
	reason := "The host triggered the flaw in 3 of 3 runs, and in none of 3 with the suggested fix."
	if p.trial.Reproducer.Hangs {
		reason = "The program hung in 3 of 3 runs by the host, and in none of 3 with the suggested fix."
	}
	if has(CheckNeedsCode) {
		reason += " The reproducer does run the project's code."
	}
	switch {
	case has(CheckTestsPass):
		return reason + " The project's tests pass with the fix."
	case p.project.Test != "":
		return reason + " The fix is untested: the project's tests already fail without it."
	case has(CheckFixBuilds):
		return reason + " The fix builds, but is untested: the policy has no `test` command."
	}
	return reason + " The fix is untested: the policy has no `build` or `test` command."
}

func (p *prover) replay(purpose string, files []replay.File) replay.Result {
	request := p.trial.Request(purpose)
	request.Patch = files
	return p.run(p.ctx, request)
}

func seen(r replay.Result) *advisory.Run {
	if r.Phase == "" && r.Problem == "" {
		return nil
	}
	return &advisory.Run{Completed: r.Completed, Problem: r.Problem, ExitCode: r.ExitCode, Output: r.Output, SignSeen: r.MarkerSeen}
}

// finding is the result of one check. detail is for the reviewer, and mend for the agent.
type finding struct {
	status       advisory.Status
	detail, mend string
	// ruledOut marks a check that the policy or a file's type leaves no way to run. It blocks nothing.
	ruledOut bool
}

func passed(detail string) finding { return finding{status: advisory.Passed, detail: detail} }
func notRun(detail string) finding { return finding{status: advisory.NotRun, detail: detail} }

func ruledOut(detail string) finding {
	return finding{status: advisory.NotRun, detail: detail, ruledOut: true}
}

func failed(detail, mend string) finding {
	return finding{status: advisory.Failed, detail: detail, mend: mend}
}

func (p *prover) failedAt(r replay.Result, detail, mend string) finding {
	p.failedRun = &r
	return failed(detail, mend)
}

func (f finding) check(id string) advisory.ProofCheck {
	all := checks()
	title := all[slices.IndexFunc(all, func(c check) bool { return c.id == id })].title
	return advisory.ProofCheck{ID: id, Status: f.status, Title: title, Detail: f.detail}
}

// failedToBuild says that the policy's own commands failed on this source, before the reproducer began.
func failedToBuild(r replay.Result) bool {
	return (r.Phase == replay.Setup || r.Phase == replay.Build) && !r.Completed && !r.OutOfTime && (r.ExitCode != 0 || r.TimedOut)
}

// interrupted recognises a run that says nothing about the submission, because the host could not make it.
func interrupted(r replay.Result) (f finding, is bool) {
	switch {
	case r.OutOfTime:
		return notRun("The job's time ran out before the host had finished its checks."), true
	case !r.Completed && r.Phase != replay.Command && !failedToBuild(r):
		return notRun("The host could not run the reproducer" + because(r.Problem)), true
	}
	return finding{}, false
}

func because(problem string) string {
	if problem == "" {
		return "."
	}
	return ": " + strings.TrimSuffix(problem, ".") + "."
}

// quoted sets outside text apart within the host's own words.
func quoted(s string) string { return "`" + strings.ReplaceAll(text.Line(s, 300), "`", "'") + "`" }
