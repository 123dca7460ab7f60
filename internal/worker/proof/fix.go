package proof

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/diagnose"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/replay"
)

const (
	onlyRewords  = "The fix only rewords a message that the reproducer looks for. That hides the text, and shows no flaw."
	showTheHarm  = "Remove the cause of the flaw, and choose a marker that shows the harm itself, not one of the project's own messages."
	newDependent = "The fix needs new dependencies, which the host never fetches for a patch. So it could not be tested."
	leaveDeps    = "If the flaw can be fixed with what is installed, do that. Otherwise submit this as likely."
)

// fixChangesCode needs no run.
func (p *prover) fixChangesCode() finding {
	kept, reworded := keepWording(p.fix, watchedBy(p.trial.Reproducer))
	switch {
	case len(p.fix) == 0: // whether the reproducer fires is still worth knowing
		return ruledOut("No fix was given.")
	case !changesCode(p.fix):
		return failed("The fix only edits comments or blank lines, so it can't remove a flaw.", "Change the code that causes the flaw.")
	case reworded && !changesCode(kept):
		return failed(onlyRewords, showTheHarm)
	case !changesCode(slices.DeleteFunc(slices.Clone(p.fix), func(c patch.Change) bool { return isTest(c.Path) })):
		return failed("The fix only edits tests, so it can't remove a flaw.", "Change the code that causes the flaw.")
	}
	return passed("It does more than edit comments or reword a message.")
}

func (p *prover) replayFixed(n int) replay.Result {
	request := p.trial.Request(fmt.Sprintf("the source with the fix, run %d of %d", n, Repeats))
	request.Patch = p.fix.Files()
	if n == 1 {
		request.Timeout = 0 // this run measures the limit of a hang
	}
	return p.run(p.ctx, request)
}

func (p *prover) fixBuilds() finding {
	if len(p.fix) == 0 {
		return ruledOut("No fix was given.")
	}
	if slices.ContainsFunc(p.fix, func(c patch.Change) bool { return p.isLockFile(c.Path) && addsDependency(c) }) {
		return failed(newDependent, leaveDeps)
	}
	if p.project.Build == "" {
		return ruledOut("The policy has no `build` command.")
	}
	p.after = p.replayFixed(1)
	if f, is := interrupted(p.after); is {
		return f
	}
	switch {
	case failedToBuild(p.after):
		return p.fixFailed("The project does not build with the fix: "+quoted(diagnose.Cause(p.after.Output))+".", "Run the build with your fix, and mend what it says.")
	case len(p.after.Overwritten) > 0:
		return failed("The build overwrites "+quoted(p.after.Overwritten[0])+", which the fix edits, so the fix would not last.",
			"That file is generated. Edit the file from which the build makes it.")
	}
	return passed("The policy's `build` passed with the fix.")
}

func (p *prover) silentWithFix() finding {
	if len(p.fix) == 0 {
		return failed("The reproducer fired, but no fix was given to show that this flaw is the cause.", "Add the smallest fix that stops it.")
	}
	for n := 1; n <= Repeats; n++ {
		r := p.replayFixed(n)
		p.after = r
		if f, is := interrupted(r); is {
			return f
		}
		switch {
		case p.trial.Fired(r):
			return p.fixFailed(fmt.Sprintf("The reproducer still fired with the fix, in run %d of %d. "+
				"Either the fix does not work, or the reproducer does not depend on the flaw.", n, Repeats),
				"Mend the fix, or print the marker only when the flaw is triggered.")
		case !r.Completed:
			return p.fixFailed("With the fix, the replay did not finish"+because(r.Problem), "With the fix it must end by itself.")
		case r.ExitCode != 0:
			return p.fixFailed(fmt.Sprintf("With the fix the reproducer was silent, but exited with status %d, "+
				"so the fix may only have broken the build or the program.", r.ExitCode),
				"With the fix it must exit with status 0. If the fixed program refuses the input with an error, expect that error.")
		case newlyMissing(p.before.Output, r.Output), !p.policyChecksFix() && newBuildError(p.before.Output, r.Output):
			return p.fixFailed("With the fix the reproducer was silent, but its output shows a new build error, so the fix may only have broken the build.",
				"Mend that error.")
		}
	}
	// A real change may travel with the rewording that does the work.
	if kept, reworded := keepWording(p.fix, watchedBy(p.trial.Reproducer)); reworded {
		r := p.replay("the source with the fix and its old messages", kept.Files())
		if f, is := interrupted(r); is {
			return f
		}
		if p.trial.Fired(r) {
			return p.failedAt(r, "The reproducer fired again when the fix kept its old messages. "+onlyRewords, showTheHarm)
		}
	}
	return passed(fmt.Sprintf("With the fix the reproducer fired in 0 of %d runs, and exited with status 0.", Repeats))
}

// policyChecksFix says that the policy's commands will find a broken fix. A syntax error in the output is
// then the fixed program's answer to the attacker's input.
func (p *prover) policyChecksFix() bool { return p.project.Build != "" && p.project.Test != "" }

// fixFailed gives the deeper reason, if the fix counted on a dependency that is not there.
func (p *prover) fixFailed(detail, mend string) finding {
	if newlyMissing(p.before.Output, p.after.Output) && !strings.Contains(diagnose.Missing(p.after.Output), "not found") ||
		slices.ContainsFunc(p.fix, func(c patch.Change) bool { return isManifest(c.Path) && addsDependency(c) }) {
		return failed(newDependent, leaveDeps)
	}
	return failed(detail, mend)
}

// testsPass runs the tests without the reproducer's files, and without the fix only if they fail with it.
func (p *prover) testsPass() finding {
	if p.project.Test == "" {
		return ruledOut("The policy has no `test` command.")
	}
	test := func(purpose string, files []replay.File) (replay.Result, bool) {
		r := p.run(p.ctx, replay.Request{Purpose: purpose, Commit: p.trial.Commit, Patch: files, Command: "set -e\n" + p.project.Test})
		return r, r.Completed && r.ExitCode == 0
	}
	with, ok := test("the source with the fix, running its tests", p.fix.Files())
	if f, is := interrupted(with); is {
		return f
	}
	if ok && slices.ContainsFunc(p.fix, func(c patch.Change) bool { return isTest(c.Path) && !c.Created }) {
		return passed("The policy's `test` passed with the fix. The fix also edits those tests, so read that part.")
	} else if ok {
		return passed("The policy's `test` passed with the fix.")
	}
	without, ok := test("the pristine source, running its tests", nil)
	if f, is := interrupted(without); is {
		return f
	}
	if !ok {
		return ruledOut("The project's tests already fail without the fix.")
	}
	return p.failedAt(with, "The project's own tests pass without the fix and fail with it, so the fix breaks something that worked.",
		"Refuse only the attacker's input, and keep the feature working. Run the tests with your fix.")
}

func (p *prover) isLockFile(name string) bool {
	return slices.ContainsFunc(p.project.LockFiles, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) })
}

func newlyMissing(before, after string) bool {
	// The script that a shell can't open may be the attacker's, which the fix keeps from it.
	line := diagnose.Missing(after)
	return line != "" && !strings.Contains(line, "can't open") && !strings.Contains(line, ": .: ") && diagnose.Missing(before) == ""
}

func isManifest(name string) bool {
	return slices.Contains([]string{
		"go.mod", "go.sum", "package.json", "package-lock.json", "yarn.lock", "pnpm-lock.yaml", "requirements.txt", "pyproject.toml",
		"poetry.lock", "Gemfile", "Gemfile.lock", "pom.xml", "build.gradle", "Cargo.toml", "Cargo.lock", "composer.json", "composer.lock",
	}, path.Base(name))
}

// addsDependency takes any new line for one, except in package.json, which also holds a project's settings.
func addsDependency(c patch.Change) bool {
	var before, after struct{ Dependencies, DevDependencies, OptionalDependencies, Overrides json.RawMessage }
	if path.Base(c.Path) == "package.json" && json.Unmarshal([]byte(c.Old), &before) == nil && json.Unmarshal([]byte(c.New), &after) == nil {
		return !reflect.DeepEqual(before, after)
	}
	return slices.ContainsFunc(c.Blocks, func(b patch.Block) bool { return len(b.Added) > 0 })
}

// newBuildError catches the commonest build failures when a reproducer hides its exit status, as a pipe
// or "|| true" does.
func newBuildError(before, after string) bool {
	// A parser that took the place of eval refuses the attacker's input in a compiler's words.
	after = strings.Join(slices.DeleteFunc(strings.Split(after, "\n"), func(line string) bool {
		return strings.Contains(line, "JSON") || strings.Contains(line, "(<unknown>, line")
	}), "\n")
	return newlyMissing(before, after) || slices.ContainsFunc([]string{
		"[build failed]", "[setup failed]", "# command-line-arguments", ": undefined: ", ": syntax error", ": Syntax error",
		"SyntaxError", "IndentationError", "ImportError", "PHP Parse error", "compilation terminated", "undefined reference to",
		"could not compile", "COMPILATION ERROR", "cannot find symbol",
	}, func(mark string) bool { return strings.Contains(after, mark) && !strings.Contains(before, mark) })
}
