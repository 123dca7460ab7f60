package submission

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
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
	name       string
	dependency bool
	lines      []string
	// squeezed is the text with single spaces between its words, and starts has each line's offset in that.
	squeezed string
	starts   []int
	err      error
}

// read tries the source, and then the dependencies.
func (c *checker) read(cited string) (f *citedFile, content string) {
	f = &citedFile{}
	if f.name, f.err = snapshot.Path(cited); f.err == nil {
		if content, f.err = snapshot.Read(c.src, f.name); !errors.Is(f.err, snapshot.ErrAbsent) {
			return f, content
		}
	}
	name := cmp.Or(f.name, cited)
	if c.dependency == nil || strings.HasPrefix(cited, "/src/") || !mayBeDependency(name) {
		return f, ""
	}
	switch data, err := c.dependency(name); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		f.err = fmt.Errorf("%w, and %w", f.err, err)
	case bytes.IndexByte(data, 0) >= 0:
		f.err = fmt.Errorf("%.200q is not a text file", name)
	default:
		return &citedFile{name: name, dependency: true}, string(data)
	}
	return f, ""
}

// mayBeDependency leaves out the parts of a sandbox that hold no project's code.
func mayBeDependency(name string) bool {
	_, err := snapshot.Path(strings.TrimPrefix(name, "/"))
	return err == nil && !text.HasPrefix(name, "/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/tmp/", "/report/")
}

func (c *checker) open(cited string) *citedFile {
	if f := c.files[cited]; f != nil {
		return f
	}
	f, content := c.read(cited)
	if c.filesSize += len(content); c.files == nil || c.filesSize > maxOpenSize {
		c.files, c.filesSize = map[string]*citedFile{}, len(content)
	}
	content = strings.ToValidUTF8(strings.TrimPrefix(content, "\uFEFF"), "\uFFFD")
	f.lines, f.starts = slices.Collect(strings.Lines(content)), []int{0}
	var all strings.Builder
	for _, line := range f.lines {
		if line = text.Squeeze(line); line != "" {
			all.WriteString(line + " ")
		}
		f.starts = append(f.starts, all.Len())
	}
	f.squeezed, c.files[cited] = all.String(), f
	return f
}

// cite checks a location, and returns it with the source's own text as its quote.
func (c *checker) cite(l advisory.Location) (advisory.Location, error) {
	f := c.open(l.Path)
	if f.err != nil {
		return l, f.err
	}
	name, lines := f.name, f.lines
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
	if quote != "" {
		c.quotations++
	}
	l.Path, l.EndLine, l.Dependency = name, 0, f.dependency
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
