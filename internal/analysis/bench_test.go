package analysis

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const benchReport = "Request smuggling through chunked encoding\n\n" +
	"The server accepts a bare line feed in a chunk's size line. `readChunkLine` in net/http/internal/chunked.go trims\n" +
	"the line, so a proxy and the Server disagree on where the request body ends, and ReadRequest parses the rest\n" +
	"as a new request:\n\n```go\nline = trimTrailingWhitespace(line)\n```\n\nSend POST /debug/pprof/symbol with such a body to see it.\n"

// BenchmarkAnalyze times the analysis and one ripgrep pass in turn, on trees made
// of copies of the Go distribution's source files.
func BenchmarkAnalyze(b *testing.B) {
	for _, files := range []int{5_000, 50_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			dir, size := benchTree(b, files)
			var ours, ripgrep []float64
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				start := time.Now()
				result := analyze(b, dir, benchReport)
				ours = append(ours, time.Since(start).Seconds())
				b.StopTimer()
				start = time.Now()
				if out, err := exec.Command("rg", "--count", "readChunkLine", dir).CombinedOutput(); err != nil {
					b.Fatalf("rg (from the ripgrep package): %v: %s", err, out)
				}
				ripgrep = append(ripgrep, time.Since(start).Seconds())
				if !strings.HasSuffix(result.Leads[0].Path, "internal/chunked.go") {
					b.Fatal(result.Describe())
				}
				b.StartTimer()
			}
			b.ReportMetric(median(ours)/median(ripgrep), "x-rg")
		})
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

func benchTree(b *testing.B, files int) (dir string, size int64) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	source := os.DirFS(filepath.Join(string(bytes.TrimSpace(goroot)), "src"))
	dir = b.TempDir()
	for round := 0; files > 0; round++ {
		err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || files == 0 || entry.IsDir() || strings.HasPrefix(name, "cmd/") || !strings.HasSuffix(name, ".go") {
				return err
			}
			data, err := fs.ReadFile(source, name)
			if err != nil {
				return err
			}
			target := filepath.Join(dir, fmt.Sprint("copy", round), name)
			if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
				return err
			}
			files, size = files-1, size+int64(len(data))
			return os.WriteFile(target, data, 0o644)
		})
		if err != nil {
			b.Fatal(err)
		}
	}
	return dir, size
}
