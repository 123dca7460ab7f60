package job

import (
	"strings"
	"testing"
)

func TestTheSignCountsOnlyAfterSetupHoweverTheOutputIsCut(t *testing.T) {
	noise := strings.Repeat("x", 3*keptOutput)
	for output, want := range map[string]bool{
		"setup\nSTART\nSIGN":               true,
		"START\n" + noise + "SIGN" + noise: true,
		"SIGN from setup\nSTART\nnothing":  false,
		"SIGN, and setup failed":           false,
		"SI" + "START\n" + "GN":            false,
	} {
		for _, size := range []int{1, 3, 7, 4096, len(output)} {
			w := newSignWatcher("START\n", "SIGN")
			for rest := output; rest != ""; rest = rest[min(size, len(rest)):] {
				_, _ = w.Write([]byte(rest[:min(size, len(rest))]))
			}
			_, after, started := strings.Cut(output, "START\n")
			kept := w.String()
			if w.seen != want || w.started != started || len(kept) > 3*keptOutput || started && len(after) < keptOutput && kept != after {
				t.Errorf("%.30q in writes of %d: seen %v, kept %.30q", output, size, w.seen, kept)
			}
		}
	}
}
