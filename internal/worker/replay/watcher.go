package replay

import (
	"bytes"
	"encoding/json"

	"triagebox/internal/diagnose"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/text"
)

const (
	// keptOutput is how much is kept of each end of a phase's output.
	keptOutput = 4 << 10
	// maxProgress bounds the line that follows a signal.
	maxProgress = 64 << 10
)

// watcher follows a run's output from phase to phase, and looks for the marker in the command's alone.
type watcher struct {
	signal, marker []byte
	// began is called as each phase begins. The supervisor's first write, which is empty, begins Setup.
	began func(Phase)

	phase       Phase
	overwritten []int
	seen        bool
	// window is the end of earlier writes, in which a signal or the marker may have begun.
	window []byte
	kept   text.Ends
}

func newWatcher(signal, marker string, began func(Phase)) *watcher {
	return &watcher{signal: []byte(signal), marker: []byte(marker), began: began, phase: Environment}
}

func (w *watcher) begin(phase Phase) {
	w.phase, w.kept = phase, text.Ends{Head: keptOutput, Tail: keptOutput}
	w.began(phase)
}

func (w *watcher) Write(p []byte) (int, error) {
	n := len(p)
	if w.phase == Environment {
		w.begin(Setup)
	}
	w.window = append(w.window, p...)
	keep := max(len(w.signal), len(w.marker))
	for w.phase != Command {
		_, rest, signalled := bytes.Cut(w.window, w.signal)
		line, after, whole := bytes.Cut(rest, []byte("\n"))
		if !whole {
			if signalled && len(rest) < maxProgress {
				keep = len(w.signal) + len(rest)
			}
			break
		}
		var progress guestmsg.ReplayProgress
		_ = json.Unmarshal(line, &progress) // only what runs in the sandbox can spoil the line
		w.window, p, w.overwritten = after, after, progress.Overwritten
		if progress.Building && w.phase == Setup {
			w.begin(Build)
		} else {
			w.begin(Command)
		}
	}
	w.seen = w.seen || w.phase == Command && len(w.marker) > 0 && bytes.Contains(w.window, w.marker)
	_, _ = w.kept.Write(p) // it takes every write
	w.window = append(w.window[:0], w.window[max(len(w.window)-keep, 0):]...)
	return n, nil
}

func (w *watcher) String() string { return w.kept.String() }

// result is all that the output tells.
func (w *watcher) result(request Request, exitCode int) Result {
	result := Result{Phase: w.phase, ExitCode: exitCode, Output: w.String(), MarkerSeen: w.seen}
	if w.phase == Command && !w.seen && (exitCode != 0 || request.Marker != "") {
		result.Missing = diagnose.Missing(result.Output)
	}
	for _, i := range w.overwritten {
		if i >= 0 && i < len(request.Patch) {
			result.Overwritten = append(result.Overwritten, request.Patch[i].Path)
		}
	}
	return result
}
