package analysis

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

type frameFormat struct {
	pattern *regexp.Regexp
	// outermostFirst is Python's order. The others print the fault first.
	outermostFirst bool
	// inPackage says that the file's directory follows from the function's package.
	inPackage bool
}

var frameFormats = sync.OnceValue(func() []frameFormat {
	const place = `(?P<path>\S+?):(?P<line>\d+)`
	return []frameFormat{
		// Python
		{pattern: regexp.MustCompile(`^File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?`), outermostFirst: true},
		// Java
		{pattern: regexp.MustCompile(`^at (?:\S*/)?(?P<function>[\w.$<>]+)\((?P<path>\w+\.\w+):(?P<line>\d+)\)`), inPackage: true},
		// JavaScript, in V8's form and in Firefox's
		{pattern: regexp.MustCompile(`^at (?:(?:async |new )?(?P<function>\S+)(?: \[as \w+\])? \()?(?:async )?` + place + `(?::\d+)?\)?(?: \{)?$`)},
		{pattern: regexp.MustCompile(`^(?P<function>[\w.$]*)@` + place + `:\d+$`)},
		// Ruby
		{pattern: regexp.MustCompile(`^(?:from )?` + place + ":in [`'](?:[^']* in )?(?P<function>[^']+)'")},
		// AddressSanitizer and its kin
		{pattern: regexp.MustCompile(`^#\d+ +(?:0x[0-9a-f]+ in )?(?P<function>[^ (<]+)(?:.*?) ` + place + `(?::\d+)?(?: \(.*\))?$`)},
		// Go, whose function is on the line before
		{pattern: regexp.MustCompile(`^(?P<path>\S+\.go):(?P<line>\d+)(?: \+0x[0-9a-f]+.*)?$`)},
	}
})

// tracer collects the stack frames among a report's lines.
type tracer struct {
	found    []clue
	previous string
	// start is where the present trace begins in found, and gap the lines since its last frame.
	start, gap int
}

// read reports whether the line is a frame, and returns its function's name.
func (t *tracer) read(line string) (function string, ok bool) {
	previous := t.previous
	t.previous = line
	t.gap++
	if len(line) > 1000 || !hasLineNumber(line) {
		return "", false
	}
	for _, format := range frameFormats() {
		match := format.pattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		group := func(name string) string { return match[format.pattern.SubexpIndex(name)] }
		if format.pattern.SubexpIndex("function") >= 0 {
			function = group("function")
		} else if function = goFunction(previous); function == "" && !strings.Contains(line, "+0x") {
			return "", false
		}
		file := strings.ReplaceAll(group("path"), `\`, "/")
		if parts := strings.Split(function, "."); format.inPackage && len(parts) > 2 {
			file = path.Join(path.Join(parts[:len(parts)-2]...), file)
		}
		number, _ := strconv.Atoi(group("line"))
		return t.add(file, number, function, format.outermostFirst), true
	}
	return "", false
}

func (t *tracer) add(file string, line int, function string, outermostFirst bool) (name string) {
	if t.gap > 3 {
		t.start = len(t.found)
	}
	t.gap = 0
	if isRuntimeFile(file) || len(t.found) > 100*maxClues {
		return ""
	}
	c := clue{kind: KindFrame, text: file + ":" + strconv.Itoa(line), path: file, line: line}
	if name = functionName(function); name != "" {
		c.text += " in " + name
		c.names = []string{name}
	}
	if outermostFirst {
		t.found = slices.Insert(t.found, t.start, c)
	} else {
		t.found = append(t.found, c)
	}
	for i := t.start; i < min(len(t.found), t.start+maxClues); i++ {
		t.found[i].depth = i - t.start
	}
	return name
}

// opensFrame reports whether the line is the first half of a Go frame, given the text after it.
func opensFrame(line, rest string) bool {
	next, _, _ := strings.Cut(rest, "\n")
	return goFunction(line) != "" && strings.Contains(next, ".go:")
}

func hasLineNumber(line string) bool {
	for i := 1; i < len(line); i++ {
		if line[i-1] == ':' && isDigit(line[i]) {
			return true
		}
	}
	return strings.Contains(line, `", line `)
}

// goFunction reads "example.com/pkg.(*T).Method(0xc000, {0x1})".
func goFunction(line string) string {
	if name, ok := strings.CutPrefix(line, "created by "); ok {
		name, _, _ = strings.Cut(name, " ")
		return name
	}
	open := strings.LastIndexByte(line, '(')
	if open <= 0 || !strings.HasSuffix(line, ")") || strings.Contains(line[:open], " ") {
		return ""
	}
	return line[:open]
}

// functionName returns the name that the source has, or "" if the function has none.
func functionName(function string) string {
	if hasAnySuffix(function, ">", "(required)") { // <module>, <anonymous>, <init>
		return ""
	}
	for _, name := range slices.Backward(strings.FieldsFunc(function, notIdent)) {
		if rest := strings.TrimRight(name, "0123456789"); rest != "" && rest != "func" && rest != "gowrap" {
			return name
		}
	}
	return ""
}

// isRuntimeFile recognises frames of the language's own library, which no project is expected to hold.
func isRuntimeFile(file string) bool {
	if strings.Contains(file, "-packages/") || strings.Contains(file, "/gems/") {
		return false
	}
	return slices.ContainsFunc([]string{
		"^/usr/local/go/", "^/usr/lib/", "^/usr/include/", "/libexec/src/", "/golang.org/toolchain", "/src/runtime/panic.go", "^runtime/panic.go",
		"/lib/python", "/lib/ruby/", "^node:", "^<", "^java/", "^javax/", "^jdk/", "^sun/", "/compiler-rt/", "/libsanitizer/", "/sysdeps/", "/csu/",
	}, func(mark string) bool { return strings.Contains("^"+file, mark) })
}
