package releases

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/advisory"
	"triagebox/internal/gitref"
	"triagebox/internal/worker/replay"
)

func TestOnlyACleanSilentRunIsNotAffected(t *testing.T) {
	ran := func(change func(*replay.Result)) replay.Result {
		r := replay.Result{Phase: replay.Command, Completed: true}
		change(&r)
		return r
	}
	for name, c := range map[string]struct {
		run   replay.Result
		blind bool
		want  advisory.ReleaseStatus
	}{
		"silent":           {ran(func(*replay.Result) {}), false, advisory.NotAffected},
		"silent but blind": {ran(func(*replay.Result) {}), true, advisory.Unknown},
		"fired, blind":     {ran(func(r *replay.Result) { r.MarkerSeen = true }), true, advisory.Affected},
		"fired and failed": {ran(func(r *replay.Result) { r.MarkerSeen, r.ExitCode = true, 2 }), false, advisory.Affected},
		"failed":           {ran(func(r *replay.Result) { r.ExitCode = 1 }), false, advisory.Unknown},
		"lacks a program":  {ran(func(r *replay.Result) { r.Missing = "sh: jq: not found" }), false, advisory.Unknown},
		"timed out":        {replay.Result{Phase: replay.Command, TimedOut: true, Problem: "slow"}, false, advisory.Unknown},
		"did not build":    {replay.Result{Phase: replay.Environment, Problem: "build"}, false, advisory.Unknown},
		"no time left":     {replay.Result{OutOfTime: true}, false, advisory.Unknown},
		"quoted in a traceback": {ran(func(r *replay.Result) {
			r.MarkerSeen, r.ExitCode, r.Output = true, 1, "    if app.read(): print(\"LEAK\")\nAttributeError: read\n"
		}), false, advisory.Unknown},
	} {
		f := Repository{}.flaw(&advisory.Reproduction{
			Reproducer: advisory.Reproducer{Command: `if app.read(): print("LEAK")`, Sign: "LEAK"}, SilentWhenBroken: c.blind,
		})
		if got, reason := f.judge(c.run); got != c.want || (reason == "") != (got != advisory.Unknown) {
			t.Errorf("%s: %s, because %q", name, got, reason)
		}
	}
}

func TestAReportNamesAReleaseInItsOwnWay(t *testing.T) {
	var listed []gitref.Named
	for _, ref := range []string{"stable/2.1", "v1.10", "v1.9.1", "v1.9", "v1.9-rc1", "v1.1"} {
		listed = append(listed, gitref.Named{Ref: ref})
	}
	for words, want := range map[string]string{
		"Found in\nv1.9.":              "v1.9",
		"version 1.10 (latest)":        "v1.10",
		"notes-1.9.1.tar.gz":           "v1.9.1",
		"V1.9-RC1":                     "v1.9-rc1",
		"https://example.com/tag/v1.1": "v1.1",
		"1.1, and on `stable/2.1`":     "stable/2.1 v1.1",
		"GET / HTTP/1.1 to 10.1.9.1":   "",
		"v1.100 or 11.9":               "",
		"1.1 1.9 1.9.1 1.10":           "v1.10 v1.9.1 v1.9",
	} {
		report, _ := json.Marshal(map[string]string{"body": words})
		var got []string
		for _, n := range Named(report, listed) {
			got = append(got, n.Ref)
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%q names %q, want %q", words, got, want)
		}
	}
}

const savedSeed = `{"version":1,"report_id":"7","commit":"0123456789012345678901234567890123456789","proof":[],
"reproduction":{"reproduced":true,"reproducer":{"command":"sh t.sh","sign":"LEAK","files":[{"path":"t.sh","content":""}]}}}`

func TestASavedAdvisoryIsHostile(t *testing.T) {
	if all, err := ReadSaved([]byte(savedSeed + savedSeed + "\n")); err != nil || len(all) != 2 {
		t.Fatal(all, err)
	}
	for want, change := range map[string][2]string{
		"must be a path":     {`"t.sh",`, `"../../etc/x",`},
		"inside .git":        {`"t.sh",`, `".git/hooks/x",`},
		"names no commit":    {`"0123456789012345678901234567890123456789"`, `"--upload-pack=x"`},
		"needs a command":    {`"LEAK"`, `""`},
		"holds no repro":     {`"reproduction"`, `"other"`},
		"of triagebox":       {`}]}}}`, `}]}}}}`},
		"is not an advisory": {`{`, `[`},
	} {
		if _, err := ReadSaved([]byte(strings.Replace(savedSeed, change[0], change[1], 1))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func FuzzSaved(f *testing.F) {
	f.Add([]byte(savedSeed))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, err := ReadSaved(data)
		if err != nil {
			return
		}
		saved := all[len(all)-1]
		for _, finding := range saved.findings {
			for _, file := range finding.Reproduction.Reproducer.Files {
				if strings.HasPrefix(file.Path, "/") || slices.Contains(strings.Split(file.Path, "/"), "..") || !gitref.IsID(saved.original.Commit) {
					t.Fatalf("took %q at %q", file.Path, saved.original.Commit)
				}
			}
		}
	})
}
