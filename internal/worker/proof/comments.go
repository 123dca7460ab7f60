package proof

import (
	"slices"
	"strings"

	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
)

// changesCode says whether anything is left of a fix without its comments, blank lines and manuals.
func changesCode(fix patch.Fix) bool {
	return slices.ContainsFunc(fix, func(c patch.Change) bool {
		l := languageOf(c.Path, c.Old+c.New)
		// Whether a file is there can matter in itself, and the placebos judge that.
		return !isManual(c.Path) && (c.Deleted || c.Created && !l.isCode() || !slices.Equal(l.code(c.Old), l.code(c.New)))
	})
}

// code returns a file's lines without what is surely a comment. It is no parser, and keeps whatever is in
// doubt: a comment that it misses is left to the placebos, but code that it dropped would refuse an honest fix.
func (l language) code(content string) []string {
	if !l.hasComments() || l.is(".go") && strings.Contains(content, `import "C"`) {
		return []string{content}
	}
	var lines []string
	previous := ""
	for content != "" {
		if rest, found := l.skipBlock(content, previous); found {
			content = rest
			continue
		}
		var line string
		line, content, _ = strings.Cut(content, "\n")
		if line = strings.TrimRight(l.withoutComment(line), " \t\r"); line != "" {
			lines, previous = append(lines, line), line
		}
	}
	return lines
}

// skipBlock drops a block comment or a Python docstring that starts a line.
func (l language) skipBlock(content, previous string) (rest string, found bool) {
	open, end := l.open, l.end
	if l.is(".py") && strings.HasSuffix(previous, ":") && text.HasPrefix(strings.TrimSpace(previous), "def ", "async def ", "class ") {
		open, end = `"""`, `"""`
	}
	inside, opened := strings.CutPrefix(strings.TrimLeft(content, " \t"), open)
	if open == "" || !opened {
		return "", false
	}
	// The bound keeps many openings with no end from costing the square of their number.
	at := strings.Index(inside[:min(len(inside), 4<<10)], end)
	if at < 0 || l.is(".php") && strings.Contains(inside[:at], "(") { // PHP's frameworks read annotations
		return "", false
	}
	return inside[at+len(end):], true
}

func (l language) withoutComment(line string) string {
	trimmed := strings.TrimSpace(line)
	switch {
	case l.line == "", text.HasPrefix(trimmed, "#!", "//go:", "// +build", "# frozen_string_literal", "# -*-", "# coding"):
		return line
	case strings.HasPrefix(trimmed, l.line):
		return ""
	case l.isCode():
		masked, _ := literals(line)
		for _, space := range []string{" ", "\t"} {
			if at := strings.Index(masked, space+l.line+" "); at >= 0 {
				return line[:at]
			}
		}
	}
	return line
}

// literals returns a line with NUL for each byte between quotes, and the texts that were there.
func literals(line string) (masked string, texts []string) {
	out := []byte(line)
	for i := 0; i < len(line); i++ {
		quote := line[i]
		if quote != '"' && quote != '\'' && quote != '`' {
			continue
		}
		start := i + 1
		for i = start; i < len(line) && line[i] != quote; i++ {
			if line[i] == '\\' {
				i++
			}
		}
		end := min(i, len(line))
		texts = append(texts, line[start:end])
		clear(out[start:end])
	}
	return string(out), texts
}
