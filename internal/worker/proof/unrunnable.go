package proof

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/snapshot"
)

// These bound a patch that breaks all of a project's code.
const (
	maxBrokenFiles = 5000
	maxBrokenSize  = 16 << 20
)

// Broken is what a reproducer did on code that could not run.
type Broken struct {
	// Check is passed if it fell silent, and so needs that code to fire.
	Check advisory.ProofCheck
	// RuledOut says that Check did not run because there is no code to break. That blocks no verdict.
	RuledOut bool
	// ExitedZero says that it also exited with status 0. Its silence then can't tell fixed code from broken.
	ExitedZero bool
}

// Unrunnable replays a trial, which fires on that tree, with the named files made to fail and their text
// kept. If none of them is code, it breaks the tree's code instead. src holds the tree of t.Commit.
func Unrunnable(ctx context.Context, run replay.Func, src fs.FS, t Trial, names []string) Broken {
	p := &prover{ctx: ctx, run: run, project: Project{Source: src}, trial: t}
	f := p.breakCode(names)
	return Broken{Check: f.check(CheckNeedsCode), RuledOut: f.ruledOut, ExitedZero: p.silentWhenBroken}
}

// Untouched replays a trial once, and checks that it leaves the named files of src as they are.
func Untouched(ctx context.Context, run replay.Func, src fs.FS, t Trial, names []string) advisory.ProofCheck {
	p := &prover{ctx: ctx, run: run, project: Project{Source: src}, trial: t}
	for _, name := range names[:min(len(names), 200)] {
		if content, err := snapshot.Read(src, name); err == nil {
			p.fix = append(p.fix, patch.Change{Path: name, Old: content})
		}
	}
	if p.watchedFiles() != "" {
		if f, is := interrupted(p.replayPristine(Repeats)); is {
			return failed(f.detail, "").check(CheckSourceUntouched)
		}
	}
	return p.sourceUntouched().check(CheckSourceUntouched)
}

func (p *prover) needsCode() finding {
	var names []string
	for _, c := range p.fix {
		names = append(names, c.Path)
	}
	return p.breakCode(names)
}

func (p *prover) breakCode(names []string) finding {
	var code, unknown []replay.File
	hasData := false
	for _, name := range names {
		content, err := snapshot.Read(p.project.Source, name)
		if err != nil || isTest(name) || isManual(name) { // a new file is not in this tree
			continue
		}
		l := languageOf(name, content)
		broken := replay.File{Path: name, Data: []byte(l.unrunnable(content))}
		if hasData = hasData || !l.isCode(); l.isCode() {
			code = append(code, broken)
		} else if l.names == "" {
			unknown = append(unknown, broken)
		}
	}
	if code != nil {
		// What counts in a fix of both kinds may be its data, which other code reads.
		if f := p.replayBroken(code, "the code that the fix edits"); f.status != advisory.Failed || !hasData {
			return f
		}
	}
	if all := p.projectCode(names); all != nil {
		return p.replayBroken(all, "the project's code")
	}
	if unknown != nil { // they may be code, in a language that we don't know
		return p.replayBroken(unknown, "the files that the fix edits")
	}
	return ruledOut("The source has no code that the host knows how to break.")
}

func (p *prover) replayBroken(files []replay.File, what string) finding {
	request := p.trial.Request("the source with " + what + " made unrunnable")
	request.Patch = files
	if !p.trial.Reproducer.Hangs && p.before.Completed {
		request.Timeout = patience(p.before.Took) // it may wait for a server that now never starts
	}
	result := p.run(p.ctx, request)
	if result.Phase == replay.Build && !result.Completed && !result.OutOfTime {
		request.Purpose, request.SkipBuild = request.Purpose+", and no build", true
		result = p.run(p.ctx, request)
	}
	if failedToBuild(result) {
		return ruledOut("The policy's setup fails without that code, so the reproducer could not be tried.")
	}
	if f, is := interrupted(result); is {
		return f
	}
	if p.trial.Fired(result) && !p.trial.OnlyQuoted(result, p.before.Output) {
		return p.failedAt(result, fmt.Sprintf("The reproducer still fired after the host had made %s impossible to run. "+
			"So it does not depend on that code: it may only read the source, or take any failure for the flaw.", what),
			runTheCode+" Print the marker when you see the flaw's own effect, never because something failed or a text is missing.")
	}
	p.failedRun, p.silentWhenBroken = nil, result.Completed && result.ExitCode == 0
	return passed(fmt.Sprintf("It fell silent when the host made %s impossible to run.", what))
}

// OnlyQuoted says that the marker is in the output only because an error quotes the reproducer's own
// code, as a traceback or a test runner does. whenFired is the output of a run that showed the flaw.
func (t Trial) OnlyQuoted(r replay.Result, whenFired string) bool {
	marker, code, quoted := t.Reproducer.Sign, reproducerText(t.Reproducer), false
	for line := range strings.Lines(r.Output) {
		before, _, found := strings.Cut(line, marker)
		if !found {
			continue
		}
		quote := strings.LastIndexAny(before, "\"'`")
		if quote < 2 || !strings.Contains(code, before[quote-2:]+marker) || strings.Contains(whenFired, line) {
			return false
		}
		quoted = true
	}
	return quoted && !t.Reproducer.Hangs
}

// projectCode returns the tree's code made unrunnable. Of a large tree it takes the files that the
// reproducer names, and then those nearest to the edited ones.
func (p *prover) projectCode(edited []string) (files []replay.File) {
	type candidate struct {
		name string
		rank int
	}
	var all []candidate
	code := reproducerText(p.trial.Reproducer)
	_ = fs.WalkDir(p.project.Source, ".", func(name string, entry fs.DirEntry, err error) error { // what can't be read stays whole
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() && (languageOf(name, "").isCode() || path.Ext(name) == "" || path.Ext(name) == ".cgi") {
			all = append(all, candidate{name, nearness(name, edited, code)})
		}
		return nil
	})
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(b.rank, a.rank) })
	size := 0
	for _, c := range all {
		content, err := snapshot.Read(p.project.Source, c.name)
		if l := languageOf(c.name, content); err == nil && l.isCode() {
			if size += len(content); size > maxBrokenSize || len(files) == maxBrokenFiles {
				break
			}
			files = append(files, replay.File{Path: c.name, Data: []byte(l.unrunnable(content))})
		}
	}
	return files
}

func nearness(name string, edited []string, reproducer string) (rank int) {
	switch {
	case strings.Contains(reproducer, path.Base(name)):
		return 1 << 20
	case isTest(name), strings.Contains("/"+name, "/node_modules/"), strings.Contains("/"+name, "/vendor/"):
		return -1
	}
	for _, other := range edited {
		shared := 0
		for shared < min(len(name), len(other)) && name[shared] == other[shared] {
			shared++
		}
		rank = max(rank, shared)
	}
	return rank
}
