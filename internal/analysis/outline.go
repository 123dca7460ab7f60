package analysis

import (
	"bytes"
	"slices"
	"strings"
)

const maxHeading = 300 // bytes of a line that are read as a definition

// definition is what a line declares.
type definition struct {
	name string
	// owner is the receiver or class that the line itself names.
	owner    string
	function bool
}

// define recognises the first line of a function or a type, by the shapes that
// most languages share. It may be wrong, which costs only rank.
func define(raw []byte) (definition, bool) {
	raw = bytes.TrimSpace(raw[:min(len(raw), maxHeading)])
	if len(raw) == 0 || !isIdent(raw[0]) {
		return definition{}, false
	}
	line := string(raw)
	for rest := line; ; {
		word, after := cutIdent(rest)
		switch word {
		case "func", "def", "defp", "function", "fn", "fun", "sub", "proc":
			return defineFunction(after)
		case "class", "type", "struct", "interface", "enum", "trait", "module", "defmodule", "impl":
			name, tail := cutIdent(strings.TrimLeft(after, " "))
			if tail = strings.TrimSpace(tail); name != "" && after[0] == ' ' && !strings.HasSuffix(tail, ";") && (word != "struct" || !strings.Contains(tail, "(")) {
				return definition{name: name}, true
			}
		case "export", "default", "pub", "async", "unsafe", "public", "private", "protected", "internal",
			"static", "abstract", "final", "override", "open", "suspend", "local", "data", "sealed":
			rest = strings.TrimLeft(strings.TrimPrefix(after, "(crate)"), " ")
			continue
		case "if", "else", "elif", "elsif", "for", "foreach", "while", "switch", "case", "catch", "except", "return", "new",
			"throw", "raise", "await", "yield", "go", "defer", "with", "using", "match", "when", "unless", "assert", "import", "try":
			return definition{}, false
		}
		return defineByShape(line)
	}
}

// defineFunction reads what follows a keyword such as "func" or "def".
func defineFunction(rest string) (definition, bool) {
	if !strings.HasPrefix(rest, " ") && !strings.HasPrefix(rest, "*") {
		return definition{}, false
	}
	d := definition{function: true}
	rest = strings.TrimLeft(rest, " *&")
	if receiver, after, ok := strings.Cut(rest, ") "); ok && strings.HasPrefix(rest, "(") {
		receiver, _, _ = strings.Cut(receiver, "[")
		d.owner, rest = lastIdent(receiver), after
	}
	d.name, rest = cutIdent(rest)
	for len(rest) > 1 && (rest[0] == '.' || rest[0] == ':') && isIdent(rest[1]) {
		if d.name != "self" {
			d.owner = d.name
		}
		d.name, rest = cutIdent(rest[1:])
	}
	return d, d.name != ""
}

// defineByShape reads "int name(...) {", "name(...) {" and "name = (...) => {".
func defineByShape(line string) (definition, bool) {
	if i := strings.IndexAny(line, "=:("); i > 0 && line[i] != '(' && !strings.HasPrefix(line[i:], "::") {
		value := strings.TrimPrefix(strings.TrimSpace(line[i+1:]), "async ")
		isFunction := strings.HasPrefix(value, "function") || strings.HasPrefix(value, "(") && strings.Contains(value, "=>")
		name := lastIdent(line[:i])
		return definition{name: name, function: true}, isFunction && name != ""
	}
	head, tail, ok := strings.Cut(line, "(")
	head = strings.TrimRight(head, " ")
	name := lastIdent(head)
	if !ok || name == "" || !strings.HasSuffix(head, name) || strings.ContainsAny(head, `."'=+-!|`) ||
		strings.Contains(tail, "=>") || strings.Contains(tail, "func") || strings.Contains(tail, `"`) {
		return definition{}, false
	}
	d := definition{name: name, function: true}
	if scope, ok := strings.CutSuffix(head, "::"+name); ok {
		d.owner = lastIdent(scope)
	}
	typed := strings.ContainsAny(head, " \t")
	if parameters, _, ok := strings.Cut(tail, " throws "); ok && strings.HasSuffix(parameters, ")") {
		return d, typed && !strings.HasSuffix(tail, ";")
	}
	opens := strings.HasSuffix(tail, "{") && strings.Contains(tail, ")")
	return d, opens || typed && (tail == "" || hasAnySuffix(tail, ")", ",", "}", "const"))
}

func cutIdent(s string) (ident, rest string) {
	i := 0
	for i < len(s) && isIdent(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

func lastIdent(s string) string {
	s = strings.TrimRightFunc(s, notIdent)
	i := len(s)
	for i > 0 && isIdent(s[i-1]) {
		i--
	}
	return s[i:]
}

// section is a stretch of a file: a definition with the comment above it, or what lies between two.
type section struct {
	definition
	// start is the section's offset, and heading that of its definition's line.
	start, heading int
}

func (d definition) String() string {
	if d.owner != "" {
		return d.owner + "." + d.name
	}
	return d.name
}

// outline splits a file into sections. A definition lasts until its indentation
// returns. Functions inside a function belong to it.
func outline(data []byte) []section {
	type scope struct {
		definition
		indent int
	}
	sections := []section{{}}
	var open []scope
	offset, comment := 0, -1
	for line := range bytes.Lines(data) {
		start := offset
		offset += len(line)
		code := bytes.TrimLeft(line, " \t")
		indent := len(line) - len(code)
		if code = bytes.TrimSpace(code); len(code) == 0 {
			comment = -1
			continue
		}
		if comment < 0 {
			comment = start
		}
		if isComment(code) {
			continue
		}
		start, comment = comment, -1
		depth := len(open)
		for len(open) > 0 && indent <= open[len(open)-1].indent && !continues(code) {
			open = open[:len(open)-1]
		}
		var outer definition
		if len(open) > 0 {
			outer = open[len(open)-1].definition
		}
		if outer.function {
			continue
		}
		if d, ok := define(code); ok {
			if d.owner == "" && d.function {
				d.owner = outer.name
			}
			open = append(open, scope{d, indent})
			sections = append(sections, section{d, start, offset - len(line)})
		} else if len(open) < depth {
			sections = append(sections, section{start: start, heading: start})
		}
	}
	return sections
}

// isComment also takes annotations and preprocessor lines, which go with what follows them.
func isComment(code []byte) bool {
	return slices.ContainsFunc([]string{"//", "/*", "* ", "*/", "#", "@", "-- "}, func(mark string) bool {
		return len(code) >= len(mark) && string(code[:len(mark)]) == mark
	}) || string(code) == "*"
}

// continues reports whether a line is still part of a definition at the same
// indentation: a bracket, an "end" or a label.
func continues(code []byte) bool {
	name := 0
	for name < len(code) && isIdent(code[name]) {
		name++
	}
	return strings.IndexByte("{})", code[0]) >= 0 || string(code[name:]) == ":" ||
		slices.Contains([]string{"end", "rescue", "ensure", "where", "throws"}, string(code[:name]))
}

// lineAround returns the line that holds the offset, looking only so far each way.
func lineAround(data []byte, offset, reach int) []byte {
	from, to := max(0, offset-reach), min(len(data), offset+reach)
	from += bytes.LastIndexByte(data[from:offset], '\n') + 1
	if end := bytes.IndexByte(data[offset:to], '\n'); end >= 0 {
		to = offset + end
	}
	return data[from:to]
}

func lineNumber(data []byte, offset int) int {
	return 1 + bytes.Count(data[:offset], []byte("\n"))
}

// countBranches counts the lines that open a condition or a loop.
func countBranches(data []byte) int {
	n := 0
	for line := range bytes.Lines(data) {
		line = bytes.TrimLeft(line, " \t}")
		if end := bytes.IndexAny(line, " ("); end > 0 {
			switch string(line[:end]) {
			case "if", "elif", "elsif", "unless", "for", "foreach", "while", "switch", "match":
				n++
			}
		}
	}
	return n
}
