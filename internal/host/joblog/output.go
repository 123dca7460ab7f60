package joblog

import (
	"strings"
	"sync"
	"unicode/utf8"

	"triagebox/internal/text"
)

// Output takes a sandbox's output, as it comes, up to a limit that lasts for the job.
type Output struct {
	log  *Log
	full func()

	mu      sync.Mutex
	left    int64
	pending string
}

// Output calls full once, when the limit is reached. Later output is dropped.
func (l *Log) Output(limit int64, full func()) *Output {
	return &Output{log: l, left: limit, full: full}
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.left <= 0 {
		return len(p), nil
	}
	s := o.pending + string(p)
	cut := settled(s)
	o.pending = s[cut:]
	o.emit(s[:min(int64(cut), o.left)], false)
	if o.left <= 0 {
		o.pending = ""
		o.full()
	}
	return len(p), nil
}

// Flush ends the last line of a step.
func (o *Output) Flush() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.emit(strings.TrimSuffix(o.pending, "\r"), true)
	o.pending = ""
}

func (o *Output) emit(s string, end bool) {
	lines := strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
	o.left -= max(int64(len(s)), o.log.sandbox(text.KeepColour(lines), end, o.left))
}

// settled is how much of s can be shown now. What follows may be half a character, line end or colour.
func settled(s string) int {
	const longestColour = 44
	if i := strings.LastIndexByte(s, 0x1b); i >= 0 && len(s)-i < longestColour && strings.Trim(s[i+1:], "[0123456789;") == "" {
		return i
	}
	if strings.HasSuffix(s, "\r") {
		return len(s) - 1
	}
	for i := len(s) - 1; i >= max(0, len(s)-utf8.UTFMax); i-- {
		if utf8.RuneStart(s[i]) && !utf8.FullRuneInString(s[i:]) {
			return i
		}
	}
	return len(s)
}
