package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/guest/guestmsg"
)

var releasedFlag = flag.String("released", "", "the binary of commit 3f6ab37, for the row proof")

const exampleSubmission = "submissions/path-traversal.json"

// goHost has this machine's Go, mounted where a stock image has it.
func (l *lab) goHost(sandbox string) *host {
	goroot := strings.TrimSpace(l.run(l.command("go", "env", "GOROOT")))
	return l.host("[sandbox]\n"+sandbox, fmt.Sprintf("[[sandbox.mounts]]\nsource = %q\ntarget = '/usr/local/go'", goroot))
}

// submitting is a script that says when it starts, and submits.
func submitting(submission string) []string {
	return []string{`printf 'submit%s\n' ting`, `wget -q -O/dev/null --header "Authorization: Bearer $TRIAGE_TOKEN" --header 'Content-Type: application/json' ` +
		`--header 'Accept: application/json, text/event-stream' "$TRIAGE_MCP_URL" --post-data ` +
		guestmsg.Quote(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"submit_advisory","arguments":`+submission+`}}`)}
}

// prove returns the seconds from the example's submission to its verdict, and the job's audit log.
func (h *host) prove() (took float64, log string) {
	job := h.triage(example(exampleReport), submitting(h.read(example(exampleSubmission)))...)
	began := job.await("submitting")
	took = job.await("verdict: confirmed").Sub(began).Seconds()
	job.finish(func(out string) { log = h.read(out, "audit.jsonl") })
	return took, log
}

// oneReplay is the median time from the end of one run to the end of the next, where that is on the unchanged source.
func (h *host) oneReplay() float64 {
	_, log := h.prove()
	var runs []audit.Record
	var took []float64
	for line := range strings.Lines(log) {
		var r audit.Record
		if h.must(json.Unmarshal([]byte(line), &r)); !strings.HasPrefix(r.Target, "replay on ") {
			continue
		}
		if len(runs) > 0 && strings.Contains(r.Target, unchangedSource) {
			took = append(took, r.Time.Sub(runs[len(runs)-1].Time).Seconds())
		}
		runs = append(runs, r)
	}
	if len(took) == 0 {
		h.Fatalf("no later run is on the %q:\n%s", unchangedSource, log)
	}
	return median(took)
}

const unchangedSource = "pristine source, run"

func measureReplay(l *lab, rounds int) []result {
	var submission struct {
		Reproducer struct {
			Command, Sign string
			Files         []struct{ Path, Content string }
		}
	}
	l.must(json.Unmarshal([]byte(l.read(example(exampleSubmission))), &submission))
	reproducer, dir, round := submission.Reproducer, l.mkdir(), 0
	l.must(os.CopyFS(dir, os.DirFS(example(exampleSource))))
	onHost := func(ending func() string) func() float64 {
		return func() float64 {
			for _, f := range reproducer.Files {
				l.write(dir, filepath.FromSlash(f.Path), f.Content+ending())
			}
			cmd := l.command("sh", "-c", reproducer.Command+"; true")
			cmd.Dir, cmd.Env = dir, append(cmd.Env, "CGO_ENABLED=0") // as in the sandbox, which has no C compiler
			p := l.start(cmd)
			took := p.wait()
			l.expect(p.String(), reproducer.Sign)
			return took
		}
	}
	return []result{{
		work: "one replay of the example's reproducer", method: "a fresh sandbox, with the environment cached", unit: seconds, limit: 1.5,
		series: interleave(rounds,
			contender{"triagebox", l.goHost(`toolchain = "go"`).oneReplay},
			contender{"the host, warm", onHost(func() string { return "" })},
			contender{"the host, warm but for the reproducer", onHost(func() string { round++; return fmt.Sprintln("var _ =", round) })}),
	}}
}

func measureProof(l *lab, rounds int) []result {
	if *releasedFlag == "" {
		l.Fatal("the row proof needs -released: run it with `make bench`")
	}
	old := *l
	old.binary = *releasedFlag
	proof := func(h *host) func() float64 {
		return func() float64 { took, _ := h.prove(); return took }
	}
	return []result{{
		work: "the example, from submission to confirmed", method: "every check, with the environment cached", unit: seconds, limit: 0.25,
		series: interleave(rounds,
			contender{"triagebox", proof(l.goHost(`toolchain = "go"`))},
			contender{"two cold replays of 3f6ab37", proof(old.goHost(`setup = "export PATH=$PATH:/usr/local/go/bin"`))}),
	}}
}

func measureLayer(l *lab, rounds int) []result {
	start := func(sandbox string) func() float64 {
		h := l.host("[sandbox]\n" + sandbox)
		return func() float64 {
			began := time.Now()
			job := h.triage(example(exampleReport), submitting(`{"verdict":"needs_review","confidence":"low","summary":"It started."}`)...)
			took := job.await("submitting").Sub(began).Seconds()
			if job.finish(func(string) {}); sandbox != "" {
				l.expect(job.String(), "MiB\n")
			}
			return took
		}
	}
	const fetch = `fetch = 'for dir in $(seq 500); do mkdir -p deps/$dir; for file in $(seq 100); do echo $file >deps/$dir/$file; done; done'`
	return []result{{
		work: "a job's start with a layer of 50,000 files", method: "from the command to the script's first line", unit: seconds, limit: 1.1,
		series: interleave(rounds, contender{"triagebox", start(fetch)}, contender{"no layer", start("")}),
	}}
}
