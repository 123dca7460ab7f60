package proof

import (
	"fmt"
	"strings"
	"time"

	"triagebox/internal/worker/replay"
)

const (
	repeats = 3
	// exitNotFound is a shell's status for a command that doesn't exist.
	exitNotFound = 127
	// editedWord ends the output of a run in which the reproducer changed a watched file.
	editedWord = "triagebox: the reproducer edited the source"
)

// fires runs the reproducer on the pristine source.
func (p *prover) fires() finding {
	if p.trial.Reproducer.Hangs {
		p.timeTheFix()
	}
	for n := 1; n <= repeats; n++ {
		request := p.trial.Request(fmt.Sprintf("the pristine source, run %d of %d", n, repeats))
		result := p.run(p.ctx, request)
		fired := p.trial.Fired(result)
		if p.fired == 0 {
			p.before = result
		}
		if fired {
			p.fired++
		}
		if f, is := p.unfinished(result); is {
			return f
		}
	}
	switch {
	case p.fired == repeats:
		return passed(fmt.Sprintf("The reproducer fired in %d of %d runs on the code as it is.", repeats, repeats))
	case p.fired > 0:
		return failed(fmt.Sprintf("The reproducer fired in %d of %d runs on the same code, so the result may be chance.", p.fired, repeats),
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
	case !fired && r.ExitCode == exitNotFound:
		return failed("The reproducer could not run, because a command was not found. The job's image may lack the project's tools.",
			"Use only commands that the image has."), true
	case !fired && needsModule(r.Output):
		return failed("The reproducer could not run, because a module or library is missing. The job's environment may lack the project's dependencies.",
			"Use only what the environment has: nothing can be installed."), true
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
	return failed(fmt.Sprintf("The reproducer fired in 0 of %d runs, so the host never saw the flaw.", repeats),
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
	var names []string
	for _, c := range p.fix {
		if !c.Created && !isTest(c.Path) && languageOf(c.Path, c.Old).isCode() {
			names = append(names, quote("./"+c.Path))
		}
	}
	if names == nil || p.trial.Reproducer.Hangs {
		return ruledOut("The host watches only the code that a fix edits, in runs that end.")
	}
	files := strings.Join(names, " ")
	request := p.trial.Request("the pristine source, watching it for edits")
	request.Command = fmt.Sprintf("set -- \"$(cat %s)\"\n(set --; eval %s)\n[ \"$1\" = \"$(cat %[1]s)\" ] || echo %[3]s", files, quote(request.Command), quote(editedWord))
	result := p.run(p.ctx, request)
	if f, is := interrupted(result); is {
		return f
	}
	if strings.Contains(result.Output, editedWord) {
		return p.failedAt(result, "The reproducer edits the code that it tests, so it may have planted the flaw itself.",
			"Leave the project's files as they are. Use arguments, variables and new files instead.")
	}
	return passed("The code that the fix edits was the same after a run as before it.")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
