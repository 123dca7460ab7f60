package replay

import (
	"strings"
	"testing"
)

func TestTheMarkerCountsOnlyInTheCommandHoweverTheOutputIsCut(t *testing.T) {
	const build, command = `SIGNAL{"Building":true}` + "\n", `SIGNAL{"Overwritten":[1]}` + "\n"
	noise := strings.Repeat("x", 3*keptOutput)
	for output, want := range map[string]struct {
		phase Phase
		seen  bool
		kept  string
	}{
		"setup\n" + command + "MARK":                  {Command, true, "MARK"},
		build + "built" + command + "a MARK":          {Command, true, "a MARK"},
		command + noise + "MARK" + noise:              {Command, true, ""},
		"MARK from setup\n" + command + "nothing":     {Command, false, "nothing"},
		build + "MARK from the build" + command + "-": {Command, false, "-"},
		"MARK, and setup failed":                      {Setup, false, "MARK, and setup failed"},
		"setup" + build + "MARK, and no build":        {Build, false, "MARK, and no build"},
		"MA" + command + "RK":                         {Command, false, "RK"},
		command + "MARK" + build:                      {Command, true, "MARK" + build},
	} {
		for _, size := range []int{1, 3, 7, 4096, len(output)} {
			w := newWatcher("SIGNAL", "MARK", func(Phase) {})
			for rest := output; rest != ""; rest = rest[min(size, len(rest)):] {
				_, _ = w.Write([]byte(rest[:min(size, len(rest))]))
			}
			kept := w.String()
			if w.phase != want.phase || w.seen != want.seen || len(kept) > 3*keptOutput || want.kept != "" && kept != want.kept ||
				(len(w.overwritten) == 1) != (want.phase == Command) {
				t.Errorf("%.60q in writes of %d: in %s, seen %v, kept %.30q", output, size, w.phase, w.seen, kept)
			}
		}
	}
}
