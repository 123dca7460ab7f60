package proof

import (
	"fmt"
	"strings"
	"time"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/worker/replay"
)

const (
	// Repeats is how often a reproducer runs without the fix, and again with it.
	Repeats = 3
	// exitNotFound is a shell's status for a command that doesn't exist.
	exitNotFound = 127
	// editedWord ends the output of a run in which the reproducer changed a watched file.
	editedWord = "triagebox: the reproducer edited the source"

	mayLack        = "The job's image may lack the project's tools or dependencies."
	useWhatIsThere = "Use only what the environment has: nothing can be installed."
)

// fires runs the reproducer on the pristine source.
func (p *prover) fires() finding {
	if p.trial.Reproducer.Hangs || p.hangsUntilFixed() {
		p.trial.Reproducer.Hangs = true
		p.timeTheFix()
	}
	for n := 1; n <= Repeats; n++ {
		result := p.replayPristine(n)
		if p.fired == 0 {
			p.before = result
		}
		if p.trial.Fired(result) {
			p.fired++
		}
		if f, is := p.unfinished(result); is {
			return f
		}
	}
	switch {
	case p.fired == Repeats:
		return passed(fmt.Sprintf("The reproducer fired in %d of %d runs on the code as it is.", Repeats, Repeats))
	case p.fired > 0:
		return failed(fmt.Sprintf("The reproducer fired in %d of %d runs on the same code, so the result may be chance.", p.fired, Repeats),
			"Make it certain: for a race, loop inside the reproducer until it fires, up to a bound. Sending the same one again changes nothing.")
	}
	return p.neverFired()
}

// unfinished judges a run on the pristine source that gave the reproducer no fair chance.
func (p *prover) unfinished(r replay.Result) (f finding, is bool) {
	if f, is := interrupted(r); is {
		return f, true
	}
	switch fired := p.trial.Fired(r); {
	case failedToBuild(r):
		return notRun("The host could not run the reproducer" + because(r.Problem)), true
	case fired && p.trial.Reproducer.Hangs:
		if p.after.Completed && p.after.Took > 5*time.Second && r.Took < 2*p.after.Took {
			return failed("Even with the fix the reproducer needs half of its time limit, so the host can't tell a hang from a slow run.",
				"Make the reproducer do less, so that it ends quickly with the fix."), true
		}
	case !r.Completed:
		p.before = r
		return failed("The replay of the reproducer did not finish"+because(r.Problem),
			"Make it end by itself. If never ending is the flaw, set reproducer.hangs to true."), true
	case !fired && r.Missing != "":
		return failed("The reproducer could not run, because something that it needs is missing: "+quoted(r.Missing)+". "+mayLack, useWhatIsThere), true
	case !fired && r.ExitCode == exitNotFound:
		return failed("The reproducer could not run, because a command was not found. "+mayLack, useWhatIsThere), true
	}
	return finding{}, false
}

// neverFired tries the diff once, since an agent that finds a flaw already fixed may send the fix in reverse.
func (p *prover) neverFired() finding {
	if len(p.fix) > 0 {
		p.after = p.replayFixed(1)
		p.bringsFlaw = p.trial.Fired(p.after)
	}
	if p.bringsFlaw {
		return failed("The reproducer fired only after the agent's diff was applied. So the flaw is not in this code, and the diff would bring it in.",
			"A fix removes a flaw. If this one is already fixed, answer not_applicable with the disposition already_fixed, and leave the diff out.")
	}
	return failed(fmt.Sprintf("The reproducer fired in 0 of %d runs: its marker never appeared, so the host saw no sign of the flaw.", Repeats),
		"Each replay starts from the pristine source, without your edits, files or background processes. Compare its output with the marker.")
}

// timeTheFix sets when a run counts as a hang, from how long the same run takes with the fix.
func (p *prover) timeTheFix() {
	limit := patience(0)
	if len(p.fix) > 0 {
		if p.after = p.replayFixed(1); p.after.Completed {
			limit = patience(p.after.Took)
		}
	}
	p.trial.HangAfter = limit
}

// sourceUntouched catches a reproducer that plants the flaw, with an edit that no longer matches once the
// fix is in.
func (p *prover) sourceUntouched() finding {
	switch {
	case p.watchedFiles() == "":
		return ruledOut("The host watches only the code that a fix edits, in runs that end.")
	case p.edited:
		return failed("The reproducer edits the code that it tests, so it may have planted the flaw itself.",
			"Leave the project's files as they are. Use arguments, variables and new files instead.")
	}
	return passed("The code that the fix edits was the same after a run as before it.")
}

// watchedFiles returns words for a shell.
func (p *prover) watchedFiles() string {
	var names []string
	for _, c := range p.fix {
		if !p.trial.Reproducer.Hangs && !c.Created && !isTest(c.Path) && languageOf(c.Path, c.Old).isCode() {
			names = append(names, "./"+c.Path)
		}
	}
	return guestmsg.Quote(names...)
}

// replayPristine also watches the last run for edits, from a second shell of the same kind.
func (p *prover) replayPristine(n int) replay.Result {
	request := p.trial.Request(fmt.Sprintf("the pristine source, run %d of %d", n, Repeats))
	if files := p.watchedFiles(); n == Repeats && files != "" {
		request.Command = fmt.Sprintf(`set -- "$(cat %s)"; "$0" -c %s; set -- "$1" $?; [ "$1" = "$(cat %[1]s)" ] || echo %[3]s; exit "$2"`,
			files, guestmsg.Quote(request.Command), guestmsg.Quote(editedWord))
	}
	result := p.run(p.ctx, request)
	p.edited = n == Repeats && strings.Contains(result.Output, editedWord)
	return result
}

// hangsUntilFixed recognises a hang that the agent did not declare.
func (p *prover) hangsUntilFixed() bool {
	if r := p.replayPristine(1); r.Phase != replay.Command || !r.TimedOut || len(p.fix) == 0 {
		return false
	}
	fixed := p.replayFixed(1)
	return fixed.Completed && fixed.ExitCode == 0 && !fixed.MarkerSeen
}
