package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
)

// The example's flaw comes in at culprit, and every hundredth commit is a release.
const commits, culprit = 1000, 437

func (l *lab) git(dir string, args ...string) string {
	return strings.TrimSpace(l.run(l.command(append([]string{"git", "-C", dir, "-c", "user.name=B", "-c", "user.email=b@example.com"}, args...)...)))
}

// history makes the example a repository, in which each commit changes the flawed package.
func (l *lab) history(fix string) (dir string) {
	dir = l.mkdir()
	l.must(os.CopyFS(dir, os.DirFS(example(exampleSource))))
	flawed := l.read(dir, exampleFlaw)
	l.git(dir, "init", "-qb", "main")
	l.git(dir, "apply", fix)
	l.git(dir, "add", "-A")
	l.git(dir, "commit", "-qm", "Begin")
	var script strings.Builder
	file := func(name, content string) {
		fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
	}
	for i := 1; i <= commits; i++ {
		fmt.Fprintf(&script, "commit refs/heads/main\nmark :%d\ncommitter B <b@example.com> %d +0000\ndata 6\nChange\n", i, 1700000000+i)
		if i == 1 {
			script.WriteString("from refs/heads/main^0\n")
		}
		if file("notes/build.go", fmt.Sprintf("package notes\n\nconst Build = %d\n", i)); i == culprit {
			file(exampleFlaw, flawed)
		}
		if i%100 == 0 {
			fmt.Fprintf(&script, "reset refs/tags/v%d\nfrom :%d\n\n", i/100, i)
		}
	}
	cmd := l.command("git", "-C", dir, "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(script.String())
	l.run(cmd)
	l.git(dir, "reset", "-q", "--hard")
	return dir
}

// survey returns the seconds from the proof's last run to the last run on another commit.
func (h *host) survey(source, want string) float64 {
	out := h.mkdir()
	script := strings.Join(submitting(h.read(example(exampleSubmission))), "\n")
	h.run(h.triagebox("triage", "--report", example(exampleReport), "--source", source, "--ref", "main", "--out", out, "--", "sh", "-ec", script))
	h.expect(h.read(out, "advisory.json"), fmt.Sprintf(`"introduced_in": %q`, want))
	var proved, ended time.Time
	for line := range strings.Lines(h.read(out, "audit.jsonl")) {
		var r audit.Record
		if h.must(json.Unmarshal([]byte(line), &r)); strings.HasPrefix(r.Target, "replay on commit ") {
			ended = r.Time
		} else if strings.HasPrefix(r.Target, "replay on ") {
			proved = r.Time
		}
	}
	return ended.Sub(proved).Seconds()
}

func measureReleases(l *lab, rounds int) []result {
	var submission advisory.Submission
	l.must(json.Unmarshal([]byte(l.read(example(exampleSubmission))), &submission))
	fix := l.write(l.mkdir(), "fix.patch", submission.Fix)
	source, byHand := l.history(fix), l.mkdir()
	want := l.git(source, "rev-parse", fmt.Sprint("main~", commits-culprit))
	l.git(byHand, "clone", "-q", source, ".")
	silent := l.write(l.mkdir(), "silent.sh", fmt.Sprintf("! (%s) 2>&1 | grep -cF %q", submission.Reproducer.Command, submission.Reproducer.Sign))
	script := fmt.Sprintf(`for n in 10 9 8 7 6 5 4 3 2 1; do
	git checkout -qf v$n
	sh %[1]s || { git apply %[2]s; sh %[1]s; }
done
git bisect start v5 v4 && git bisect run sh %[1]s && git bisect reset`, silent, fix)
	round := 0
	onHost := func(step int) func() float64 {
		return func() float64 {
			round += step
			for _, f := range submission.Reproducer.Files {
				l.write(byHand, filepath.FromSlash(f.Path), f.Content+fmt.Sprintln("var _ =", round*step))
			}
			cmd := l.command("sh", "-ec", script)
			cmd.Dir, cmd.Env = byHand, append(cmd.Env, "CGO_ENABLED=0", "GOFLAGS=-count=1") // a test's cached result is no run
			p := l.start(cmd)
			took := p.wait()
			l.expect(p.String(), want+" is the first bad commit")
			return took
		}
	}
	h := l.goHost("toolchain = 'go'\n[source]\nreleases = ['v*']")
	return []result{{
		work: "ten releases and a bisection of 1,000 commits", method: "with the fix tried on each affected release", unit: seconds, limit: 1.5,
		series: interleave(rounds,
			contender{"triagebox", func() float64 { return h.survey(source, want) }},
			contender{"git bisect run, warm", onHost(0)},
			contender{"the same, warm but for the reproducer", onHost(1)}),
	}}
}
