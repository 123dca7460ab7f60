package analysis

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// frame is what a clue from a stack trace has besides its place.
type frame struct {
	// depth is the distance from the fault.
	depth int
	// inPackage says that the file's directory follows from the function's package.
	inPackage bool
	// callee says that the frame names the function that its line calls, as PHP's do. The next frame then gives caller.
	callee bool
	caller string
}

type frameFormat struct {
	pattern string
	frame
	// outermostFirst is Python's order. The others print the fault first.
	outermostFirst bool
	// above reads the function from the line before, where it stands in Go and Rust.
	above func(string) string
}

const framePlace = `(?P<path>\S+?):(?P<line>\d+)`

var frameFormats = [...]frameFormat{
	// Python
	{pattern: `^File "(?P<path>[^"]+)", line (?P<line>\d+)(?:, in (?P<function>\S+))?`, outermostFirst: true},
	// Java
	{pattern: `^at (?:\S*/)?(?P<function>[\w.$<>]+) ?\((?P<path>\w+\.(?:java|kt|scala|groovy|clj)):(?P<line>\d+)\)`, frame: frame{inPackage: true}},
	// .NET, whose words are in the system's language
	{pattern: `^\pL+ (?P<function>[^ (]+) ?\(.*\) (?:\[0x\w+\] )?\pL+ (?P<path>.+\.(?:cs|vb|fs|cshtml|razor)):(?:\pL+ )?(?P<line>\d+)\.?$`},
	// PHP: a frame, one of Xdebug, and the place of the fault
	{pattern: `^(?:PHP )?#\d+ (?P<path>[^(]+)\((?P<line>\d+)\): (?P<function>[^(]+)`, frame: frame{callee: true}},
	{pattern: `^PHP +\d+\. (?P<function>[^(]+)\(.*\) ` + framePlace + `$`, frame: frame{callee: true}, outermostFirst: true},
	{pattern: `^(?:\[.*\] )?(?:PHP |Fatal error|Warning|Notice|Uncaught|Next |thrown).*\bin (?P<path>\S+\.php)(?::| on line )(?P<line>\d+)$`, frame: frame{callee: true}},
	// Rust: the place of the fault, and a frame
	{pattern: `^thread '.* panicked at (?:'.*', )?` + framePlace + `(?::\d+)?:?$`},
	{pattern: `^at (?P<path>\S+\.rs):(?P<line>\d+)(?::\d+)?$`, above: rustFunction},
	// JavaScript, in V8's form and in Firefox's
	{pattern: `^at (?:(?:async |new )?(?P<function>\S+)(?: \[as \w+\])? \()?(?:async )?` + framePlace + `(?::\d+)?\)?(?: \{)?$`},
	{pattern: `^(?P<function>[\w.$]*)@` + framePlace + `:\d+$`},
	// Ruby
	{pattern: `^(?:from )?` + framePlace + ":in [`'](?:[^']* in )?(?P<function>[^']+)'"},
	// AddressSanitizer and gdb, then Valgrind
	{pattern: `^#\d+ +(?:0x[0-9a-f]+ in )?(?P<function>[^ (<]+)(?:.*?) ` + framePlace + `(?::\d+)?(?: \(.*\))?$`},
	{pattern: `^==\d+== +(?:at|by) 0x\w+: (?P<function>[^ (<]+).* \(` + framePlace + `\)$`},
	// Go
	{pattern: `^(?P<path>\S+\.go):(?P<line>\d+)(?: \+0x[0-9a-f]+.*)?$`, above: goFunction},
	// Without a file: gdb and the sanitisers, then Java and .NET
	{pattern: `^#\d+ +(?:0x[0-9a-f]+ in )?(?P<function>[\w:]+)(?: ?\(.*\))?(?: from \S+)?$`},
	{pattern: `^at (?P<function>[\w$]+\.[^ (]+) ?\([^:]*\)$`, frame: frame{inPackage: true}},
}

var framePatterns = sync.OnceValue(func() (all [len(frameFormats)]*regexp.Regexp) {
	for i, format := range frameFormats {
		all[i] = regexp.MustCompile(format.pattern)
	}
	return all
})

// tracer collects the stack frames among a report's lines.
type tracer struct {
	// traces holds each trace's frames as they were printed.
	traces   []trace
	previous string
	// gap counts the lines since the last frame.
	gap int
}

type trace struct {
	frames         []clue
	outermostFirst bool
}

// read reports whether the line is a frame or the first half of one, and returns its function's name.
func (t *tracer) read(line, next string) (function string, ok bool) {
	previous := t.previous
	t.previous = line
	t.gap++
	if goFunction(line) != "" && strings.Contains(next, ".go:") || rustFunction(line) != "" {
		return "", true
	}
	if len(line) > 1000 || !strings.HasPrefix(line, "at ") && (!strings.ContainsAny(line, "0123456789") || !strings.ContainsAny(line, `:#"`)) {
		return "", false
	}
	for i, pattern := range framePatterns() {
		match := pattern.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		format := frameFormats[i]
		group := func(name string) string {
			if i := pattern.SubexpIndex(name); i >= 0 {
				return match[i]
			}
			return ""
		}
		if function = group("function"); format.above != nil {
			function = format.above(previous)
			if function == "" && !strings.Contains(line, "+0x") && !strings.HasPrefix(line, "at ") {
				return "", false
			}
		}
		c := clue{kind: KindFrame, frame: format.frame, path: strings.ReplaceAll(group("path"), `\`, "/")}
		c.line, _ = strconv.Atoi(group("line"))
		return t.add(c, function, line, format.outermostFirst), true
	}
	return "", false
}

func (t *tracer) add(c clue, function, line string, outermostFirst bool) (name string) {
	if t.gap > 3 || len(t.traces) == 0 {
		t.traces = append(t.traces, trace{outermostFirst: outermostFirst})
	}
	t.gap = 0
	if name = functionName(function); name != "" {
		c.names = []string{name}
	}
	if parts := strings.Split(function, "."); c.inPackage && c.path != "" && len(parts) > 2 {
		c.path = path.Join(path.Join(parts[:len(parts)-2]...), c.path)
	}
	c.text = c.path + ":" + strconv.Itoa(c.line)
	switch {
	case c.path == "" && (name == "" || name[0] == '_' || !isCompound(name)), isRuntimeFile(c.path):
		return ""
	case c.path == "":
		// It may be any library's, if it comes with a package or a library's name.
		c.kind, c.text = KindSymbol, name
		c.guess = c.inPackage || strings.Contains(function, "::") || strings.Contains(line, "/lib") && strings.Contains(line, ".so") || among(name, "start_thread LLVMFuzzerTestOneInput")
	case name != "" && !c.callee:
		c.text += " in " + name
	}
	c.guess = c.guess || isOwnFile(c.path) || among(name, "LLVMFuzzerTestOneInput")
	if name == "main" || hasAnySuffix(function, "<module>", "<main>", "Object.<anonymous>") {
		c.doubt = "it may be the reporter's own program"
	}
	last := &t.traces[len(t.traces)-1]
	last.frames = append(last.frames, c)
	return name
}

// frames returns every trace's frames, each from the fault outwards.
func (t *tracer) frames() (all []clue) {
	for _, trace := range t.traces {
		if trace.outermostFirst {
			slices.Reverse(trace.frames)
		}
		for i, c := range trace.frames {
			c.depth, c.stress = i, 1.5+1/float64(1+i)
			if c.callee && i+1 < len(trace.frames) && len(trace.frames[i+1].names) > 0 {
				c.caller = trace.frames[i+1].names[0]
			}
			all = append(all, c)
		}
	}
	return all
}

// rustFunction reads "3: 0x55d0 - <app::Peer as core::fmt::Debug>::fmt::h0123456789abcdef".
func rustFunction(line string) string {
	number, name, _ := strings.Cut(line, ": ")
	if _, err := strconv.Atoi(number); err != nil {
		return ""
	}
	if _, after, ok := strings.Cut(name, " - "); ok {
		name = after
	}
	if i := strings.LastIndex(name, "::h"); i >= 0 && len(name)-i == len("::h")+16 {
		name = name[:i]
	}
	if name = strings.TrimSpace(name); strings.ContainsAny(name, "=;") || strings.Contains(name, " ") && !strings.Contains(name, ">::") {
		return ""
	}
	return name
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
	// .NET wraps the name of an async method or a lambda's method: Reader.<ReadAsync>d__4.MoveNext.
	if end := max(strings.LastIndex(function, ">d__"), strings.LastIndex(function, ">b__"), strings.LastIndex(function, ">g__")); end > 0 {
		return lastIdent(function[:end])
	}
	if hasAnySuffix(function, ">", "(required)", ".ctor", ".cctor", "{closure}", "{main}") { // <module>, <anonymous>, <init>
		return ""
	}
	function, _, _ = strings.Cut(function, "::{") // Rust's closures
	if strings.HasSuffix(function, "]") {
		function = function[:max(0, strings.LastIndexByte(function, '['))]
	}
	if _, property, ok := strings.Cut(strings.Replace(function, ".set_", ".get_", 1), ".get_"); ok && property != "" && isUpper(property[0]) {
		return lastIdent(property)
	}
	for _, name := range slices.Backward(strings.FieldsFunc(function, notIdent)) {
		if rest := strings.TrimRight(name, "0123456789"); rest != "" && !among(rest, "func gowrap access") {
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
		"/rustc/", "/rustlib/", "^library/std/", "^library/core/", "^library/alloc/", "^internal/modules/", "^/_/src/libraries/", "^vg_replace_", "nptl/",
	}, func(mark string) bool { return strings.Contains("^"+file, mark) })
}
