package patch

import (
	"errors"
	"fmt"
	"index/suffixarray"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// target is a file in which hunks are placed.
type target struct {
	lines []string
	eol   string
	// legacy marks a file that is no UTF-8. A diff arrives as JSON, and so can't spell its other bytes.
	legacy bool
	// bare holds each line as it is compared, after a newline. starts gives those newlines' offsets.
	bare   []byte
	starts []int
	// index is made only if a hunk is not where its header says.
	index func() *suffixarray.Index
}

func newTarget(content string) *target {
	t := &target{lines: splitLines(content), eol: "\n", legacy: !utf8.ValidString(content)}
	if len(t.lines) > 0 && strings.HasSuffix(t.lines[0], "\r\n") {
		t.eol = "\r\n"
	}
	for _, line := range t.lines {
		t.starts = append(t.starts, len(t.bare))
		t.bare = append(append(t.bare, '\n'), t.compared(line)...)
	}
	t.starts, t.bare = append(t.starts, len(t.bare)), append(t.bare, '\n')
	t.index = sync.OnceValue(func() *suffixarray.Index { return suffixarray.New(t.bare) })
	return t
}

func (t *target) compared(line string) string {
	line = strings.TrimRight(strings.TrimPrefix(line, "\uFEFF"), " \t\r\n")
	if !t.legacy {
		return line
	}
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return -1
		}
		return r
	}, line)
}

// place keeps the file's own text for every old line, and gives added lines its line ending.
func (t *target) place(hunks []hunk) ([]Block, error) {
	var blocks []Block
	next := 0
	for i, h := range hunks {
		// Empty context at a hunk's end can't be told from spacing between hunks.
		for len(h.edits) > 0 && h.edits[len(h.edits)-1] == (edit{op: ' '}) {
			h.edits = h.edits[:len(h.edits)-1]
		}
		var err error
		if next, err = t.locate(h, next); err != nil {
			return nil, fmt.Errorf("hunk %d %w", i+1, err)
		}
		for _, e := range h.edits {
			if e.op != ' ' {
				blocks = t.edit(blocks, next, e)
			}
			if e.op != '+' {
				next++
			}
		}
	}
	for i := range blocks {
		t.finish(&blocks[i])
	}
	return slices.DeleteFunc(blocks, func(b Block) bool { return len(b.Removed)+len(b.Added) == 0 }), nil
}

// edit adds e, which is about the old line at, to the last block or to a new one.
func (t *target) edit(blocks []Block, at int, e edit) []Block {
	if n := len(blocks); n == 0 || blocks[n-1].At+len(blocks[n-1].Removed) < at {
		if at > 0 && !strings.HasSuffix(t.lines[at-1], "\n") { // the last line needs an ending first
			last := t.lines[at-1]
			blocks = t.edit(t.edit(blocks, at-1, edit{op: '-'}), at, edit{op: '+', text: last})
		} else {
			blocks = append(blocks, Block{At: at})
		}
	}
	switch b := &blocks[len(blocks)-1]; {
	case e.op == '-':
		b.Removed = append(b.Removed, t.lines[at])
	case e.noEOL:
		b.Added = append(b.Added, e.text)
	default:
		b.Added = append(b.Added, e.text+t.eol)
	}
	return blocks
}

// finish ends every line but the file's last, and drops what the block leaves as it was.
func (t *target) finish(b *Block) {
	for i, line := range b.Added {
		if last := i == len(b.Added)-1 && b.At+len(b.Removed) == len(t.lines); !last && !strings.HasSuffix(line, "\n") {
			b.Added[i] += t.eol
		}
	}
	b.Added = slices.DeleteFunc(b.Added, func(line string) bool { return line == "" })
	if t.legacy {
		restoreBytes(b)
	}
	for len(b.Removed) > 0 && len(b.Added) > 0 && b.Removed[0] == b.Added[0] {
		b.At, b.Removed, b.Added = b.At+1, b.Removed[1:], b.Added[1:]
	}
	for r, a := len(b.Removed)-1, len(b.Added)-1; r >= 0 && a >= 0 && b.Removed[r] == b.Added[a]; r, a = r-1, a-1 {
		b.Removed, b.Added = b.Removed[:r], b.Added[:a]
	}
}

// restoreBytes puts the removed lines' own bytes where the added lines have U+FFFD, as far as they reach.
func restoreBytes(b *Block) {
	lost := strings.FieldsFunc(strings.Join(b.Removed, ""), func(r rune) bool { return r != utf8.RuneError })
	for i, line := range b.Added {
		var out strings.Builder
		for len(lost) > 0 && strings.Contains(line, "\uFFFD") {
			before, after, _ := strings.Cut(line, "\uFFFD")
			out.WriteString(before + lost[0])
			line, lost = strings.TrimLeft(after, "\uFFFD"), lost[1:]
		}
		b.Added[i] = out.String() + line
	}
}

// locate finds the hunk's old lines at or after from: where its header says, or else at the only place
// that they fit.
func (t *target) locate(h hunk, from int) (int, error) {
	var old []string
	for _, e := range h.edits {
		if e.op != '+' {
			old = append(old, t.compared(e.text))
		}
	}
	pattern, stated := "\n"+strings.Join(old, "\n")+"\n", h.start-1
	if len(old) == 0 {
		pattern, stated = "\n", h.start // a pure insertion names the line before it
	}
	if stated >= from && stated <= len(t.lines)-len(old) && string(t.bare[t.starts[stated]:t.starts[stated+len(old)]+1]) == pattern {
		return stated, nil
	}
	fits := slices.DeleteFunc(t.index().Lookup([]byte(pattern), -1), func(offset int) bool { return offset < t.starts[from] })
	slices.Sort(fits)
	lineAt := func(i int) int { line, _ := slices.BinarySearch(t.starts, fits[i]); return line }
	switch {
	case len(fits) == 1:
		return lineAt(0), nil
	case len(fits) > 1:
		return 0, fmt.Errorf("fits at both line %d and line %d; give it the right line number or more context", lineAt(0)+1, lineAt(1)+1)
	}
	for _, line := range old {
		if t.index().Lookup([]byte("\n"+line+"\n"), 1) == nil {
			return 0, fmt.Errorf("does not apply: the pristine file has no line %.120q", line)
		}
	}
	return 0, errors.New("does not apply: its lines are not together and in this order after the hunk before it")
}
