package submission

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/snapshot"
)

// Beyond these, an advisory shows only part of the lines that it cites.
const (
	maxQuoteLines = 20
	maxQuoteSize  = 2000
)

// maxOpenSize bounds the files that one check keeps split into lines.
const maxOpenSize = 32 << 20

// citedFile is a file that has been split once, for all its citations.
type citedFile struct {
	lines []string
	// squeezed is the text with single spaces between its words, and starts has each line's offset in that.
	squeezed string
	starts   []int
	err      error
}

func (c *checker) open(name string) *citedFile {
	if f := c.files[name]; f != nil {
		return f
	}
	content, err := snapshot.Read(c.src, name)
	if c.filesSize += len(content); c.files == nil || c.filesSize > maxOpenSize {
		c.files, c.filesSize = map[string]*citedFile{}, len(content)
	}
	content = strings.ToValidUTF8(strings.TrimPrefix(content, "\uFEFF"), "\uFFFD")
	f := &citedFile{lines: slices.Collect(strings.Lines(content)), starts: []int{0}, err: err}
	var all strings.Builder
	for _, line := range f.lines {
		if line = text.Squeeze(line); line != "" {
			all.WriteString(line + " ")
		}
		f.starts = append(f.starts, all.Len())
	}
	f.squeezed, c.files[name] = all.String(), f
	return f
}

// cite checks a location, and returns it with the source's own text as its quote.
func (c *checker) cite(l advisory.Location) (advisory.Location, error) {
	name, err := snapshot.Path(l.Path)
	if err != nil {
		return l, err
	}
	f := c.open(name)
	if f.err != nil {
		return l, f.err
	}
	lines := f.lines
	quote := text.Squeeze(l.Quote)
	if l.EndLine != 0 && l.EndLine < l.Line {
		return l, fmt.Errorf("end_line %d is before line %d", l.EndLine, l.Line)
	}
	end := max(l.Line, l.EndLine)
	if l.Line < 1 || end > len(lines) {
		return l, fmt.Errorf("%.200q has %d lines, so it has no line %d%s", name, len(lines), end, f.whereabouts(quote))
	}
	if l.EndLine == 0 {
		end = min(len(lines), l.Line+strings.Count(strings.TrimRight(l.Quote, " \t\r\n"), "\n"))
	}
	cited := lines[l.Line-1 : end]
	if !strings.Contains(f.squeezed[f.starts[l.Line-1]:f.starts[end]], quote) {
		return l, fmt.Errorf("the quote is not at line %d of %.200q%s", l.Line, name, f.whereabouts(quote))
	}
	if quote == "" || len(cited) <= maxQuoteLines && len(strings.Join(cited, "")) <= maxQuoteSize {
		l.Quote = excerpt(cited)
	}
	l.Path, l.EndLine = name, 0
	if end > l.Line {
		l.EndLine = end
	}
	return l, nil
}

func excerpt(lines []string) string {
	content := strings.ReplaceAll(strings.Join(lines[:min(len(lines), maxQuoteLines)], ""), "\r\n", "\n")
	if len(lines) > maxQuoteLines {
		content += "…"
	}
	return text.Clip(strings.TrimSuffix(content, "\n"), maxQuoteSize)
}

// whereabouts tells the agent where its quote really is.
func (f *citedFile) whereabouts(quote string) string {
	if quote == "" {
		return ""
	}
	at := strings.Index(f.squeezed, quote)
	if at < 0 {
		return "; the quoted text is nowhere in that file"
	}
	line, _ := slices.BinarySearch(f.starts, at+1)
	return fmt.Sprintf("; the quoted text starts at line %d", line)
}
