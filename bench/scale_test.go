package bench

import (
	"fmt"
	"strings"
)

const growth = 10

// dimension is an input that can grow. prepare makes it at a size, and returns a whole job on it.
type dimension struct {
	name, sizes string
	usual       int
	prepare     func(size int) (*host, func() (seconds float64))
}

// The larger report and artifact are near the most that the defaults allow.
func (l *lab) dimensions() []dimension {
	return []dimension{
		{"repository", "5,000 and 50,000 files, in a pipeline's job", treeFiles / growth, l.jobOnTree},
		{"report", "200 kB and 2 MB of prose and code, in a local job", 200_000, l.jobOnReport},
		{"artifact", "500 and 5,000 random files of 16 KiB, in a pipeline's job", 500, l.jobWithArtifact},
		{"audit log", "1,000 and 10,000 recorded model calls, in a local job", 1000, l.jobWithCalls},
	}
}

func (l *lab) jobOnTree(files int) (*host, func() float64) {
	h, repo := l.runnerHost(), l.tree(files)
	return h, func() float64 {
		j := h.job(repo, "triagebox agent")
		took := j.all()
		j.verifyByAgent()
		return took
	}
}

func (l *lab) jobOnReport(size int) (*host, func() float64) {
	h, report := l.host(), l.report(size)
	return h, func() float64 { return h.triage(report).finishByAgent() }
}

func (l *lab) jobWithArtifact(files int) (*host, func() float64) {
	const fileSize = 16 << 10
	h := l.runnerHost()
	fill := fmt.Sprintf("mkdir %[1]s; for n in $(seq %[2]d); do head -c %[3]d /dev/urandom >%[1]s/$n; done", artifactDir, files, fileSize)
	return h, func() float64 {
		j := h.job(l.exampleRepository(), fill, "triagebox agent")
		took, whole := j.all(), 0
		for name, content := range j.verifyByAgent() {
			if strings.HasPrefix(name, artifactDir+"/") && len(content) == fileSize {
				whole++
			}
		}
		if whole != files {
			l.Fatalf("GitLab got %d of %d files:\n%s", whole, files, j.calls["upload_artifacts_on_success"])
		}
		return took
	}
}

func (l *lab) jobWithCalls(calls int) (*host, func() float64) {
	h := l.host(l.inference(l.fastModel()))
	return h, func() float64 {
		g := h.gate()
		for range calls {
			l.must(g.ask(l.ctx, []byte(smallRequest)))
		}
		return g.finish(calls)
	}
}

func measureScale(l *lab, rounds int) (results []result) {
	for _, d := range l.dimensions() {
		results = append(results, l.grow(d, growth, rounds)...)
	}
	return results
}

// grow measures a dimension at its usual size and at ten times that.
func (l *lab) grow(d dimension, limit float64, rounds int) []result {
	var contenders []contender
	peaks := make([]series, 2)
	for i, times := range []int{growth, 1} {
		h, job := d.prepare(d.usual * times)
		peaks[i].name = fmt.Sprintf("at %d×", times)
		contenders = append(contenders, contender{peaks[i].name, func() float64 {
			peak := h.watchMemory()
			took := job()
			peaks[i].values = append(peaks[i].values, peak())
			return took
		}})
	}
	times := interleave(rounds, contenders...)
	for i := range peaks {
		peaks[i].values = peaks[i].values[1:] // the first was the warm-up
	}
	return []result{{
		work: fmt.Sprintf("time at %d× the %s", growth, d.name), method: d.sizes, unit: seconds, limit: limit, series: times,
	}, {
		work: fmt.Sprintf("peak memory at %d× the %s", growth, d.name), unit: megabytes, limit: limit, series: peaks,
		method: fmt.Sprintf("anonymous memory of all the job's processes together, sampled every %v", samplePeriod),
	}}
}
