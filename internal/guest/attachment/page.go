package attachment

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/document"
)

// page collects a document's lines. What is set in a fixed-width font becomes code, which tells a reporter's
// script from what the report says of the project.
type page struct {
	document.Opened
	lines []line
	size  int
	// starts holds the first line of each of a PDF's pages.
	starts []int
}

type line []span

type span struct {
	text []byte
	code bool
}

func (p *page) write(s string, code bool) {
	if p.size += len(s); p.full() || s == "" {
		return
	}
	if len(p.lines) == 0 {
		p.endLine()
	}
	l := &p.lines[len(p.lines)-1]
	if n := len(*l); n == 0 || (*l)[n-1].code != code && strings.TrimSpace(s) != "" {
		*l = append(*l, span{code: code})
	}
	last := &(*l)[len(*l)-1]
	last.text = append(last.text, s...)
}

func (p *page) endLine() {
	if p.size++; !p.full() {
		p.lines = append(p.lines, nil)
	}
}

func (p *page) endsInSpace() bool {
	if len(p.lines) == 0 {
		return true
	}
	l := p.lines[len(p.lines)-1]
	return len(l) == 0 || bytes.HasSuffix(l[len(l)-1].text, []byte(" "))
}

func (p *page) full() bool { return p.size > document.MaxText }

func errLong() error {
	return fmt.Errorf("its text is cut after %d KiB", document.MaxText>>10)
}

func (l line) has(code bool) bool {
	return slices.ContainsFunc(l, func(s span) bool { return s.code == code && strings.TrimSpace(string(s.text)) != "" })
}

func (l line) equals(other line) bool {
	return slices.EqualFunc(l, other, func(a, b span) bool { return bytes.Equal(a.text, b.text) })
}

// moveLetterhead keeps the lines that open every page only once, at the end. They would pass for the title.
func (p *page) moveLetterhead() {
	const maxLines = 12
	if len(p.starts) < 2 {
		return
	}
	pages := make([][]line, len(p.starts))
	for i, end := range append(p.starts[1:], len(p.lines)) {
		pages[i] = p.lines[p.starts[i]:end]
		for len(pages[i]) > 0 && len(pages[i][0]) == 0 {
			pages[i] = pages[i][1:]
		}
	}
	n := 0
	for n <= maxLines && !slices.ContainsFunc(pages, func(lines []line) bool { return n >= len(lines) || !lines[n].equals(pages[0][n]) }) {
		n++
	}
	if n == 0 || n > maxLines || !slices.ContainsFunc(pages[0][n:], func(l line) bool { return len(l) > 0 }) {
		return
	}
	var lines []line
	for _, page := range pages {
		lines = append(lines, page[n:]...)
	}
	p.lines = append(append(lines, nil), pages[0][:n]...)
}

func (p *page) markdown() string {
	// A font says nothing in a document that has only one.
	typed := !slices.ContainsFunc(p.lines, func(l line) bool { return l.has(false) })
	var out strings.Builder
	inBlock, blank := false, false
	for _, l := range p.lines {
		prose, code := l.has(false), l.has(true)
		if !prose && !code {
			blank = true
			continue
		}
		if inBlock && prose {
			out.WriteString("````\n")
		}
		if blank {
			out.WriteString("\n")
		}
		if !inBlock && !prose && !typed {
			out.WriteString("````\n")
		}
		inBlock, blank = !prose && !typed, false
		for _, s := range l {
			words := string(s.text)
			if bare := strings.TrimSpace(words); s.code && prose && bare != "" {
				words = strings.Replace(words, bare, "`"+bare+"`", 1)
			}
			out.WriteString(words)
		}
		out.WriteString("\n")
	}
	if inBlock {
		out.WriteString("````\n")
	}
	ligatures := strings.NewReplacer("ﬀ", "ff", "ﬁ", "fi", "ﬂ", "fl", "ﬃ", "ffi", "ﬄ", "ffl", "\u00a0", " ", "\u00ad", "-", "\x00", "")
	return strings.Trim(ligatures.Replace(out.String()), "\n")
}

// isCodeFont judges the name of a font or a style.
func isCodeFont(name string) bool {
	name = strings.ReplaceAll(strings.ToLower(name), "monotype", "")
	return slices.ContainsFunc([]string{"mono", "courier", "consol", "menlo", "monaco", "cmtt", "sftt", "verbatim", "preformatted"},
		func(part string) bool { return strings.Contains(name, part) }) || strings.Contains(strings.ReplaceAll(name, "unicode", ""), "code")
}
