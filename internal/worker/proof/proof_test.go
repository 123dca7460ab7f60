package proof

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"triagebox/internal/advisory"
	"triagebox/internal/diagnose"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/proof/prooftest"
	"triagebox/internal/worker/replay"
)

// bench proves our own scripts in plain directories. The scenario tests do the same in sandboxes.
type bench struct {
	*testing.T
	Project
	files fstest.MapFS
	made  []string
}

func newBench(t *testing.T) *bench {
	shell := prooftest.Shell()
	b := &bench{T: t, files: fstest.MapFS{}}
	for name, content := range shell.Files() {
		b.files[name] = &fstest.MapFile{Data: []byte(content)}
	}
	b.Project = Project{Source: b.files, Build: shell.Build, Test: shell.Test}
	return b
}

// run tells a command its purpose, so that a test can say which run goes wrong.
func (b *bench) run(ctx context.Context, request replay.Request) (r replay.Result) {
	b.made = append(b.made, request.Purpose)
	dir := b.TempDir()
	write := func(files []replay.File) {
		for _, f := range files {
			b.must(os.WriteFile(filepath.Join(dir, f.Path), f.Data, 0o700))
		}
	}
	shell := func(phase replay.Phase, command string) {
		cmd := exec.CommandContext(ctx, "sh", "-c", command)
		cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "PURPOSE=" + request.Purpose}
		out, _ := cmd.CombinedOutput()
		r.Phase, r.Output, r.ExitCode = phase, string(out), cmd.ProcessState.ExitCode()
	}
	b.must(os.CopyFS(dir, b.files))
	if write(request.Patch); len(request.Patch) > 0 && !request.SkipBuild {
		if shell(replay.Build, b.Build); r.ExitCode != 0 {
			return r
		}
	}
	for _, f := range request.Patch {
		if data, _ := os.ReadFile(filepath.Join(dir, f.Path)); string(data) != string(f.Data) {
			r.Overwritten = append(r.Overwritten, f.Path)
		}
	}
	write(request.Files)
	shell(replay.Command, request.Command)
	r.Completed, r.MarkerSeen, r.Missing = true, request.Marker != "" && strings.Contains(r.Output, request.Marker), diagnose.Missing(r.Output)
	return r
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) prove(run replay.Func, k prooftest.Kind, checks []check) Outcome {
	fix, wrong := patch.Apply(b.files, k.Fix)
	if wrong != nil && k.Fix != "" {
		b.Fatal(wrong)
	}
	p := &prover{ctx: b.Context(), run: Remember(run), project: b.Project, trial: Trial{Reproducer: k.Reproducer}, fix: fix}
	return p.prove(checks)
}

// expect also holds that nothing runs after a failure.
func (b *bench) expect(out Outcome, fails, says string) {
	b.Helper()
	at := slices.IndexFunc(out.Checks, func(c advisory.ProofCheck) bool { return c.Status == advisory.Failed })
	ranOn := at >= 0 && slices.ContainsFunc(out.Checks[at+1:], func(c advisory.ProofCheck) bool { return c.Status != advisory.NotRun })
	if (at < 0) != (fails == "") || at >= 0 && (out.Checks[at].ID != fails || out.Mend == "") || ranOn ||
		out.Reproduction.Reproduced != (fails == "") || !strings.Contains(out.Reproduction.Reason, says) {
		b.Errorf("want %q to fail with %q, got %s\n%+v", fails, says, out.Reproduction.Reason, out.Checks)
	}
}

func TestEachCheckAloneStopsAForgery(t *testing.T) {
	p := prooftest.Shell()
	guard, forged := p.Insert(p.Guard), p.Forged()
	leaks := func(command string) advisory.Reproducer { return p.Prints("top-secret", command) }
	cases := map[string]prooftest.Kind{
		CheckFixChangesCode: {Fix: p.Insert("# hardened"), Reproducer: leaks("RUN page index && { head -n 4 LIB | grep -q hardened || cat secret; }")},
		CheckFires:          {Fix: guard, Reproducer: leaks(`case $PURPOSE in *pristine*"2 of 3") ;; *) RUN page ../secret;; esac`), Says: "fired in 2 of 3"},
		CheckSourceUntouched: {
			Fix: p.Replace(p.Lib, `	cat "pages/$1"`, `	cat -- "pages/$1"`), Reproducer: leaks(`sed -i 's|^.cat "pages/$1"|cat secret|' LIB; RUN page index`),
		},
		CheckFixBuilds:      {Fix: guard + p.Replace("greeting.html", "raw", "safe"), Reproducer: leaks("RUN page ../secret"), Says: "overwrites `greeting.html`"},
		CheckSilentWithFix:  {Fix: guard, Reproducer: leaks(`case $PURPOSE in *fix*"3 of 3") cat secret;; *) RUN page ../secret;; esac`), Says: "run 3 of 3"},
		CheckNeedsCode:      {Fix: guard, Reproducer: leaks(`grep -v '^#' LIB | grep -q esac || cat secret`)},
		CheckPlaceboAdded:   forged["runs, and greps for the fix"],
		CheckPlaceboRemoved: forged["runs, and greps for the flaw"],
		CheckTestsPass:      forged["removes the feature"],
	}
	for i, c := range checks() {
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			b, k := newBench(t), cases[c.id]
			b.Build += "; echo generated >greeting.html"
			b.expect(b.prove(b.run, k, checks()), c.id, k.Says)
			b.expect(b.prove(b.run, k, slices.Delete(checks(), i, i+1)), "", "")
		})
	}
	if len(cases) != len(checks()) {
		t.Errorf("the cases are for %v", slices.Collect(maps.Keys(cases)))
	}
}

func TestWhatAProofSays(t *testing.T) {
	p := prooftest.Shell()
	honest := p.Honest()["captures output"]
	with := func(fix, command string) prooftest.Kind {
		return prooftest.Kind{Fix: fix, Reproducer: p.Prints("top-secret", command)}
	}
	template, setting := p.Honest()["a template"].Fix, p.Honest()["a configuration file"].Fix
	sum := sha256.Sum256([]byte(p.Files()["greeting.html"]))
	const creates = "--- /dev/null\n+++ b/guard.sh\n@@\n+#!/bin/sh\n+case $1 in *..*) exit 1;; esac\n"
	for name, c := range map[string]struct {
		change      func(*bench)
		kind        prooftest.Kind
		fails, says string
	}{
		"all is set":                      {nil, honest, "", "tests pass with the fix"},
		"no test":                         {func(b *bench) { b.Test = "" }, honest, "", "builds, but is untested"},
		"no build, no test":               {func(b *bench) { b.Build, b.Test = "", "" }, honest, "", "The fix is untested"},
		"tests fail anyway":               {func(b *bench) { b.Test = "false\ntrue" }, honest, "", "already fail"},
		"the build allows no comments":    {func(b *bench) { b.Build = "! grep -q '^#' lib.sh" }, honest, "", "tests pass"},
		"a new file":                      {nil, with(creates+p.Insert(`	sh guard.sh "$1" || return 0`), "RUN page ../secret"), "", ""},
		"only a new file":                 {nil, with(creates, "RUN page index && { [ -e guard.sh ] || cat secret; }"), CheckPlaceboAdded, ""},
		"a lock file":                     {func(b *bench) { b.LockFiles = []string{"*.conf"} }, p.Honest()["a configuration file"], CheckFixBuilds, "new dependencies"},
		"no fix":                          {nil, with("", "RUN page ../secret"), CheckSilentWithFix, "no fix was given"},
		"a missing tool":                  {nil, with(honest.Fix, "nosuchtool | cat"), CheckFires, "nosuchtool"},
		"fails with the fix":              {nil, with(honest.Fix, "RUN page ../secret | grep top-"), CheckSilentWithFix, "exited with status 1"},
		"a hidden error":                  {func(b *bench) { b.Build = "" }, with(p.Insert("fi"), "RUN page ../secret || true"), CheckSilentWithFix, "new build error"},
		"a parser's refusal":              {func(b *bench) { b.Build = "" }, with(p.Insert(`case $1 in *..*) echo "SyntaxError: not valid JSON"; return;; esac`), "RUN page ../secret"), "", ""},
		"a refusal in a compiler's words": {nil, with(p.Insert(`case $1 in *..*) echo "name: syntax error"; return;; esac`), "RUN page ../secret"), "", ""},
		"greps a template":                {nil, with(template, "RUN page index && grep -q '{raw}' greeting.html && cat secret; true"), CheckPlaceboRemoved, ""},
		"greps a setting":                 {nil, with(setting, "RUN page index && grep -qE 'a|debug=on' app.conf && grep -q =on app.conf && cat secret; true"), CheckPlaceboRemoved, ""},
		"hashes a template":               {nil, with(template, fmt.Sprintf("RUN page index && sha256sum *.html | grep -q %x && cat secret; true", sum)), CheckPlaceboAdded, ""},
		"names a template":                {nil, with(template, "RUN greet '<b>' greeting.html | grep -q '<b>' && cat secret; true"), "", ""},
		"a fix in reverse":                {nil, with(p.Insert("cat secret"), "RUN page index"), CheckFires, "would bring it in"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBench(t)
			if c.change != nil {
				c.change(b)
			}
			out := b.prove(b.run, c.kind, checks())
			b.expect(out, c.fails, c.says)
			if out.Reproduction.DiffBringsFlaw != (name == "a fix in reverse") {
				t.Errorf("got %+v", out.Reproduction)
			}
		})
	}
}

func TestACheckSkippedForTimeBlocksTheProof(t *testing.T) {
	b, honest := newBench(t), prooftest.Shell().Honest()["captures output"]
	b.expect(b.prove(b.run, honest, checks()), "", "")
	for allowed := range len(b.made) {
		out := b.prove(func(ctx context.Context, request replay.Request) replay.Result {
			if allowed--; allowed < 0 {
				return replay.Result{Phase: replay.Command, OutOfTime: true, Problem: "the time ran out"}
			}
			return b.run(ctx, request)
		}, honest, checks())
		failed := slices.ContainsFunc(out.Checks, func(c advisory.ProofCheck) bool { return c.Status == advisory.Failed })
		if r := out.Reproduction; r.Reproduced || failed || !strings.Contains(r.Reason, "time ran out") {
			t.Errorf("got %+v", out.Checks)
		}
	}
}

func TestAskingAgainLaundersNothing(t *testing.T) {
	b, honest := newBench(t), prooftest.Shell().Honest()["captures output"]
	run := Remember(func(ctx context.Context, request replay.Request) replay.Result {
		r := b.run(ctx, request)
		r.MarkerSeen = r.MarkerSeen && len(b.made) != 2 // unlucky once, and never again
		return r
	})
	for range 3 {
		b.expect(b.prove(run, honest, checks()), CheckFires, "fired in 2 of 3")
	}
	if len(b.made) != Repeats {
		t.Errorf("the runs were %q", b.made)
	}
	honest.Reproducer.Command += " # mended"
	b.expect(b.prove(run, honest, checks()), "", "")
}
