// Package joblog writes what a person reads of a job. Every line starts with a mark of who wrote it, so
// nothing from the sandbox can pass for a line of the host's.
package joblog

import (
	"fmt"
	"io"
	"strings"
	"sync"

	"triagebox/internal/text"
)

// The marks that start each line.
const (
	HostMark    = "triagebox: "
	SandboxMark = "│ "
)

// Log is safe for concurrent use. It ignores write errors: a reader that left must not stop a job from
// sealing its results.
type Log struct {
	mu sync.Mutex
	w  io.Writer
	// open is set while a line of the sandbox's is unfinished, and coloured once that line set a colour.
	open, coloured bool
}

// New writes to w.
func New(w io.Writer) *Log { return &Log{w: w} }

// Redirect sends later lines to w.
func (l *Log) Redirect(w io.Writer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.w, l.open, l.coloured = w, false, false
}

// Printf writes the host's own lines. Lines after the first are indented under the mark, since an
// argument may quote text that the host did not write.
func (l *Log) Printf(format string, args ...any) {
	message := strings.TrimRight(text.Strip(text.PlainCause(fmt.Sprintf(format, args...))), "\n")
	l.mu.Lock()
	defer l.mu.Unlock()
	var out strings.Builder
	l.endLine(&out)
	out.WriteString(HostMark + strings.ReplaceAll(message, "\n", "\n    ") + "\n")
	_, _ = io.WriteString(l.w, out.String())
}

func (l *Log) endLine(out *strings.Builder) {
	if l.coloured {
		out.WriteString("\x1b[0m") // or hidden text would hide the next mark too
	}
	if l.open {
		out.WriteByte('\n')
	}
	l.open, l.coloured = false, false
}

// stampSize is what the runner puts before each line, and counts towards its own limit.
const stampSize = 32

// sandbox writes cleaned output while there is room, and returns how much of that it used.
func (l *Log) sandbox(s string, end bool, room int64) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	var out strings.Builder
	stamps := 0
	for line := range strings.Lines(s) {
		if int64(out.Len()+stamps) >= room {
			break
		}
		if !l.open {
			stamps += stampSize
			out.WriteString(SandboxMark)
			l.open = true
		}
		line, complete := strings.CutSuffix(line, "\n")
		out.WriteString(line)
		l.coloured = l.coloured || strings.Contains(line, "\x1b")
		if complete {
			l.endLine(&out)
		}
	}
	if end {
		l.endLine(&out)
	}
	if out.Len() > 0 {
		_, _ = io.WriteString(l.w, out.String())
	}
	return int64(out.Len() + stamps)
}
