package snapshot_test

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"triagebox/e2e/testgitlab"
	"triagebox/internal/host/snapshot"
)

// BenchmarkSnapshot takes 50,000 files in turn with git clone --depth 1, and reports the ratio.
func BenchmarkSnapshot(b *testing.B) {
	gl := testgitlab.New(b)
	p, content := gl.Project("team/large"), files{}
	for i := range 50_000 {
		content[fmt.Sprintf("pkg%d/sub%d/file%d.go", i/1000, i/50, i)] = strings.Repeat(fmt.Sprintf("func f%d() int { return %d }\n", i, i*7919), 40)
	}
	job, o := gl.Job(p), origin(gl, p)
	o.Commit = p.Commit(content)
	owner := cmp.Or(os.Geteuid(), 54321) // root gives the files away, as in a job
	var ours, theirs time.Duration
	for b.Loop() {
		clone := exec.Command("git", "-c", "http.sslCAInfo="+gl.CAFile, "clone", "--quiet", "--depth=1", job.RepoURL(), b.TempDir())
		clone.Env = []string{"PATH=" + os.Getenv("PATH")}
		start := time.Now()
		if out, err := clone.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		middle := time.Now()
		if _, err := (&snapshot.Repository{Origin: o, Owner: owner, Scratch: b.TempDir()}).Take(b.Context(), b.TempDir()); err != nil {
			b.Fatal(err)
		}
		theirs, ours = theirs+middle.Sub(start), ours+time.Since(middle)
	}
	b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(theirs), "x-clone")
}

func BenchmarkSmallDirectory(b *testing.B) {
	dir := write(b, b.TempDir(), files{"go.mod": "module x\n", "main.go": "package main\n", "a/a.go": "package a\n", "a/b.go": "package a\n"})
	for b.Loop() {
		b.StopTimer()
		dest := b.TempDir()
		b.StartTimer()
		if _, err := (&snapshot.Repository{Origin: snapshot.Origin{Dir: dir}, Scratch: b.TempDir()}).Take(b.Context(), dest); err != nil {
			b.Fatal(err)
		}
	}
}
