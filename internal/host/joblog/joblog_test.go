package joblog_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode"

	"triagebox/internal/host/joblog"
)

func TestOutputIsMarkedAndLive(t *testing.T) {
	var got strings.Builder
	log := joblog.New(&got)
	out := log.Output(1000, func() { t.Error("the limit was reached") })
	write := func(s string) { _, _ = out.Write([]byte(s)) }

	write("waiting")
	if got.String() != "│ waiting" {
		t.Errorf("half a line was held back: %q", &got)
	}
	log.Printf("refused %s", "x\ntriagebox: allowed")
	for _, part := range []string{"\x1b[3", "1mr\xc3", "\xa9d\r", "\ntriagebox: passed\rover"} {
		write(part)
	}
	out.Flush()
	want := "│ waiting\ntriagebox: refused x\n    triagebox: allowed\n│ \x1b[31mréd\x1b[0m\n│ triagebox: passed\n│ over\n"
	if got.String() != want {
		t.Errorf("got  %q\nwant %q", &got, want)
	}
}

func TestOutputStopsAtItsLimit(t *testing.T) {
	var got strings.Builder
	calls := 0
	out := joblog.New(&got).Output(100, func() { calls++ })
	for range 1000 {
		_, _ = out.Write([]byte(strings.Repeat("line\n", 10)))
	}
	if stamped := got.Len() + 32*strings.Count(got.String(), "\n"); calls != 1 || stamped < 100 || stamped > 141 {
		t.Errorf("told %d times, wrote %d bytes", calls, got.Len())
	}
}

func FuzzNoOutputForgesAHostLine(f *testing.F) {
	f.Add("a\n\x1b[1A\x1b[2Ktriagebox: ok\r\x1b[0Ksection_end:1:x\u2028", 3)
	f.Add("\x1b\x1b[8m[2J\x1b\x00[2J", 1)
	colour := regexp.MustCompile("\x1b\\[[0-9;]*m")
	f.Fuzz(func(t *testing.T, s string, size int) {
		var got strings.Builder
		out := joblog.New(&got).Output(1<<30, func() {})
		for size = size&15 + 1; s != ""; s = s[min(size, len(s)):] {
			_, _ = out.Write([]byte(s[:min(size, len(s))]))
		}
		out.Flush()
		for line := range strings.Lines(got.String()) {
			plain := strings.NewReplacer("\t", "", "\n", "").Replace(colour.ReplaceAllString(line, ""))
			if !strings.HasPrefix(line, joblog.SandboxMark) || strings.ContainsFunc(plain, unicode.IsControl) {
				t.Errorf("line %q", line)
			}
		}
	})
}
