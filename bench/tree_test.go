package bench

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"

	"triagebox/internal/policyfile"
)

const treeFiles = 50_000

// timedAgent prints a mark on each side of the agent. The job's log echoes commands, so they spell no mark.
var timedAgent = []string{`printf 'agent %s\n' starts; triagebox agent; printf 'agent %s\n' ended`}

func measureTree(l *lab, rounds int) []result {
	h, repo := l.runnerHost(), l.tree(treeFiles)
	total := len(strings.Fields(repo.Git("ls-tree", "-r", "--name-only", repo.commit)))
	// ripgrep gets as many threads as the sandbox has processors.
	threads := min(runtime.NumCPU(), int(policyfile.Default().Sandbox.CPUs))
	var agent, rg []float64
	snapshot := interleave(rounds,
		contender{"triagebox", func() float64 {
			j := h.job(repo, timedAgent...)
			syscall.Sync() // neither side pays for writing the other's files
			j.call(beforeScript...)
			j.call("build_script")
			j.call(afterScript...)
			j.verifyByAgent()
			l.expect(j.calls["get_sources"].String(), fmt.Sprintf(": %d files", total))
			script := j.calls["build_script"]
			agent = append(agent, script.await("agent ended").Sub(script.await("agent starts")).Seconds())
			return j.calls["get_sources"].wait()
		}},
		contender{"git clone --depth 1", func() float64 {
			dir := l.mkdir()
			syscall.Sync()
			took := l.time(l.command("git", "-c", "http.sslCAInfo="+l.gitlab.CAFile, "clone", "--quiet", "--depth", "1", l.gitlab.Job(repo.Project).RepoURL(), dir))
			search := l.start(l.command("rg", fmt.Sprint("--threads=", threads), "--line-number", "ReadNote", dir))
			rg = append(rg, search.wait())
			l.expect(search.String(), exampleFlaw)
			l.must(os.RemoveAll(dir))
			return took
		}},
	)
	return []result{{
		work: "snapshot of 50,000 files", unit: seconds, limit: 1.2, series: snapshot,
		method: "the whole get_sources call, which also reads the issue and opens the workspace; both fetch over HTTPS from one server",
	}, {
		work: "analysis of 50,000 files", unit: seconds, limit: 5,
		series: []series{{"triagebox", agent[1:]}, {"rg", rg[1:]}}, // the first was the warm-up
		method: fmt.Sprintf("`triagebox agent` without a model, from start to exit in the sandbox, against rg for one word on %d threads", threads),
	}}
}
