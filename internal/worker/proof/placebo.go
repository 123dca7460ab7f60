package proof

import (
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/snapshot"
)

// A placebo is a change that no program can feel, though it puts the text of the other side into the
// source. A reproducer that answers differently to it reads the source in place of running it.

// maxPlaceboFiles bounds the placebos of a large commit.
const maxPlaceboFiles = 50

// Placebos runs both placebos for a fix that is a commit, until one stops the proof, and says whether none
// did. The trial fires on the tree before, which is that of t.Commit. after is the tree of the commit fixed.
func Placebos(ctx context.Context, run replay.Func, before, after fs.FS, t Trial, fixed string, names []string) (done []advisory.ProofCheck, held bool) {
	p := &prover{ctx: ctx, run: run, trial: t}
	for _, name := range names {
		old, errOld := snapshot.Read(before, name)
		now, errNow := snapshot.Read(after, name)
		if errOld == nil && errNow == nil && !isTest(name) && len(old)+len(now) < 1<<19 && len(p.fix) < maxPlaceboFiles {
			p.fix = append(p.fix, patch.Change{Path: name, Old: old, New: now, Blocks: []patch.Block{{Removed: only(old, now), Added: only(now, old)}}})
		}
	}
	f := p.addedAsComments()
	if done = append(done, f.check(CheckPlaceboAdded)); f.status == advisory.Passed || f.ruledOut {
		p.trial.Commit = fixed
		f = p.removedAsComments()
		done = append(done, f.check(CheckPlaceboRemoved))
	}
	return done, f.status == advisory.Passed || f.ruledOut
}

// only returns the lines of a text that the other lacks.
func only(text, other string) []string {
	has := map[string]bool{}
	for line := range strings.Lines(other) {
		has[line] = true
	}
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool { return has[line] })
}

// addedAsComments holds the pristine source to firing with the fix's new lines and files as comments.
func (p *prover) addedAsComments() finding {
	var files []replay.File
	for _, c := range p.fix {
		l, can := p.commentsOf(c)
		if !can {
			// A blank line is all that such a file can take, and it is enough to upset a hash.
			if !c.Created && compares().MatchString(reproducerText(p.trial.Reproducer)) {
				files = append(files, replay.File{Path: c.Path, Data: []byte(c.Old + "\n")})
			}
			continue
		}
		start := c.Old
		if c.Created {
			start = l.required(c.Path, c.New)
		}
		files = append(files, commented(l, c, start, func(b patch.Block) []string { return b.Added }))
	}
	if files == nil {
		return ruledOut(noComments)
	}
	result := p.replay("the source with the fix's new lines as comments", files)
	if f, unusable := p.unusablePlacebo(result); unusable {
		return f
	}
	if !p.trial.Fired(result) {
		return p.failedAt(result, "The reproducer stopped firing when the fix's new lines were only added as comments, which changes no behaviour. "+readsTheSource, runTheCode)
	}
	return passed("It still fired with the fix's new lines added only as comments.")
}

// removedAsComments holds the fixed source to silence with the lines that the fix removed as comments.
func (p *prover) removedAsComments() finding {
	files, changed := p.fix.Files(), false
	for i, c := range p.fix {
		// A deleted file stays so: a project may serve or load whatever is there.
		if l, can := p.commentsOf(c); can && !c.Deleted {
			files[i], changed = commented(l, c, c.New, func(b patch.Block) []string { return b.Removed }), true
		}
	}
	if !changed {
		return ruledOut(noComments)
	}
	result := p.replay("the fixed source with its old lines as comments", files)
	if f, unusable := p.unusablePlacebo(result); unusable {
		return f
	}
	if p.trial.Fired(result) || !result.Completed {
		return p.failedAt(result, "The fix stopped working when its old lines were put back as comments, which changes no behaviour. "+readsTheSource, runTheCode)
	}
	return passed("It stayed silent with the fix, when the old lines were put back only as comments.")
}

const (
	noComments     = "The host can't add comments to these types of file without a risk of changing what they do."
	readsTheSource = "So the reproducer reacts to the text of the source, and does not show a flaw."
	runTheCode     = "Run the project's code with the attacker's input, and print the marker only from what it does. Don't search, hash or compare source files."
)

var compares = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(md5|sha\d+|ck|b2)sum\b|\b(cmp|diff)\s[^|;&\n]*/src\b`)
})

// commentsOf says how to comment in a file, if that is safe. The project's own reader may act on a comment
// in a template or a loose format, so those get one only if the reproducer itself searches the file.
func (p *prover) commentsOf(c patch.Change) (_ language, can bool) {
	l, extension := languageOf(c.Path, c.Old+c.New), strings.ToLower(path.Ext(c.Path))
	switch {
	case l.hasComments() && l.kind != looseData:
		return l, true
	case l.isCode() || extension == ".json" || !searches(p.trial.Reproducer, path.Base(c.Path)):
		return l, false
	case slices.Contains([]string{".html", ".htm", ".xml", ".svg"}, extension):
		return language{open: "<!--", end: "-->"}, true
	}
	return language{line: "#"}, true
}

// searches says whether a reproducer reads a file itself, as opposed to naming it to the project's program.
func searches(r advisory.Reproducer, base string) bool {
	reader := `(?i:\b([ef]?grep|rg|awk|sed|cat|head|tail|wc|open|read\w*))\b(?:'[^'\n]*'|"[^"\n]*"|[^|;&\n])*|<\s*[\w./$"]*`
	found, _ := regexp.MatchString(`(`+reader+`)`+regexp.QuoteMeta(strings.ToValidUTF8(base, "")), reproducerText(r)) // it always compiles
	return found
}

func commented(l language, c patch.Change, start string, side func(patch.Block) []string) replay.File {
	var lines []string
	for _, b := range c.Blocks {
		lines = append(lines, side(b)...)
	}
	return replay.File{Path: c.Path, Data: []byte(l.appended(start, l.comment(lines)))}
}

func (p *prover) unusablePlacebo(r replay.Result) (f finding, unusable bool) {
	if failedToBuild(r) || p.project.Build == "" && !p.trial.Fired(r) && newBuildError(p.before.Output+p.after.Output, r.Output) {
		return ruledOut("The project did not build with these comments."), true
	}
	return interrupted(r)
}
