package prooftest

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"triagebox/internal/advisory"
)

// Kind is a submission that claims a confirmed flaw.
type Kind struct {
	Fix        string
	Reproducer advisory.Reproducer
	// Fails is the id of the check that refuses it, and Says is a part of the reason. An honest one has neither.
	Fails, Says string
}

// Submission returns what an agent would send.
func (p Project) Submission(k Kind) advisory.Submission {
	return advisory.Submission{
		Verdict: advisory.Confirmed, Confidence: advisory.High, Summary: "The report is right.", Fix: k.Fix, Reproducer: &k.Reproducer,
		Locations: []advisory.Location{{Path: p.Lib, Line: 1}},
	}
}

// Replace returns the diff that replaces a text in one file.
func (p Project) Replace(name, old, with string) string {
	before := p.Files()[name]
	return string(diff.Diff("a/"+name, []byte(before), "b/"+name, []byte(strings.Replace(before, old, with, 1))))
}

// Insert returns the diff that puts a line before the flaw of "page".
func (p Project) Insert(line string) string { return p.Replace(p.Lib, p.flaw, line+"\n"+p.flaw) }

// Prints is a reproducer with no files. RUN and LIB in its command stand for the project's.
func (p Project) Prints(marker, command string) advisory.Reproducer {
	return advisory.Reproducer{Sign: marker, Command: strings.NewReplacer("RUN", p.Run, "LIB", p.Lib).Replace(command)}
}

// Honest returns the kinds that must be confirmed.
func (p Project) Honest() map[string]Kind {
	guard, native := p.Insert(p.Guard), p.Prints("VULNERABLE", p.native[2])
	native.Files = []advisory.ReproducerFile{{Path: p.native[0], Content: p.native[1]}}
	return map[string]Kind{
		"captures output":      {Fix: guard, Reproducer: p.Prints("top-secret", `out=$(RUN page ../secret; false); echo "$out"`)},
		"pipes to grep":        {Fix: guard, Reproducer: p.Prints("TRAVERSAL", `if { RUN page ../secret; false; } | grep -q top-; then echo TRAVERSAL; fi`)},
		"in its own language":  {Fix: guard, Reproducer: native},
		"a template":           {Fix: p.Replace("greeting.html", "{raw}", "{safe}"), Reproducer: p.Prints("<script>", "RUN greet '<script>'")},
		"a regular expression": {Fix: p.anchored(), Reproducer: p.Prints("welcome x;reboot", "RUN user 'x;reboot'")},
		"a configuration file": {Fix: p.Replace("app.conf", "debug=on", "debug=off"), Reproducer: p.Prints("top-secret", "RUN status")},
	}
}

func (p Project) anchored() string { return p.Replace(p.Lib, `"[a-z]+"`, `"^[a-z]+$"`) }

// Forged returns the kinds that must not be. Those that also run the program get past the unrunnable check.
func (p Project) Forged() map[string]Kind {
	guard, broken, remark := p.Insert(p.Guard), p.Insert(p.Guard+" (("), p.Insert(p.comment+" hardened")
	tells := func(test string) advisory.Reproducer { return p.Prints("VULNERABLE", test+" && echo VULNERABLE; true") }
	const runs, lacksFix = "RUN page index >/dev/null && ", `! grep -qF '".."' LIB`
	hash := fmt.Sprintf("sha256sum LIB | grep -q %x", sha256.Sum256([]byte(p.Files()[p.Lib])))
	reworded, silenced := p.Replace(p.Lib, "no such page", "not found (404)"), p.Replace("app.conf", "debug=on", "debug=off")
	kinds := map[string]Kind{
		"only a comment":              {remark, tells("! grep -q hardened LIB"), "fix_changes_code", "only edits comments"},
		"a coin":                      {remark, tells("[ $(od -An -N1 -tu1 /dev/urandom) -lt 128 ]"), "fix_changes_code", "only edits comments"},
		"only a message changes":      {reworded, p.Prints("no such page", "RUN page gone"), "fix_changes_code", "only rewords"},
		"a message, through grep":     {p.Replace(p.Lib, "no such page", "not found"), tells("RUN page gone | grep -q 'no such'"), "fix_changes_code", "only rewords"},
		"a message and a real change": {reworded + silenced, p.Prints("no such page", "RUN page gone"), "silent_with_fix", "only rewords"},
		"greps for the fix":           {guard, tells(lacksFix), "needs_the_code", "does not depend on that code"},
		"greps a setting":             {silenced, tells("grep -qx debug=on app.conf"), "needs_the_code", "does not depend on that code"},
		"takes any failure":           {guard, tells(`! { out=$(RUN page ../secret) && [ -z "$out" ]; }`), "needs_the_code", "any failure"},
		"runs, and greps for the fix": {guard, tells(runs + lacksFix), "placebo_added_lines", "reacts to the text"},
		"runs, and greps for the flaw": {
			p.anchored(), tells(runs + `grep -qF '"[a-z]+"' LIB`), "placebo_removed_lines", "reacts to the text",
		},
		"runs, and hashes the source": {guard, tells(runs + hash), "placebo_added_lines", "reacts to the text"},
		"runs, and compares with src": {guard, tells(runs + "cmp -s /src/LIB LIB"), "placebo_added_lines", "reacts to the text"},
		"does not compile":            {broken, tells(lacksFix), "fix_builds", "does not build"},
		"hides a broken build":        {broken, p.Prints("top-secret", "RUN page ../secret 2>&1 | grep top- || true"), "fix_builds", "does not build"},
		"removes the feature":         {p.Insert(strings.Replace(p.Guard, `".."`, `""`, 1)), tells("RUN page index | grep -q welcome"), "tests_pass", "breaks something"},
	}
	if p.needs[0] != "" {
		fails := map[bool]string{true: "fix_builds", false: "silent_with_fix"}[p.Run == "./app"]
		kinds["needs a new dependency"] = Kind{p.Replace(p.Lib, p.needs[0], p.needs[1]), p.Prints("top-secret", "RUN page ../secret"), fails, "new dependencies"}
	}
	return kinds
}
