// Package diagnose finds the line that matters in what a failed command printed.
package diagnose

import (
	"slices"
	"strings"

	"triagebox/internal/text"
)

const maxLine = 400

// missing holds what compilers, interpreters and shells say when a module or a program isn't there.
func missing() []string {
	return []string{
		"no required module provides", "module lookup disabled", "missing go.sum entry", "cannot find package", "is not in std",
		"no module named", "cannot find module", "err_module_not_found", "cannot load such file", "bundler::gemnotfound", "in locally installed gems",
		"noclassdeffounderror", "error: package ", "in offline mode and the artifact", ".h: no such file", "error while loading shared libraries",
		"command not found", "sh: can't open '", "in @inc", "autoload.php' (include_path", "can't find crate", "no matching package named",
	}
}

// Missing returns the first line that says that a module or a program isn't there, if any does.
func Missing(output string) string {
	return first(output, func(line string) bool {
		shell := strings.HasSuffix(line, ": not found") && (strings.Contains(line, "sh: ") || strings.Contains(line, ": line "))
		sourced := strings.Contains(line, ": .: ") && holds(line, []string{"can't open", "cannot open", "not found"})
		return shell || sourced || holds(line, missing())
	})
}

// Cause returns the first line that names a fault, else the first error, else the last line. Tools put the
// cause first, and follow it with its consequences and with advice.
func Cause(output string) string {
	if line := Missing(output); line != "" {
		return line
	}
	for _, signs := range [][]string{
		{": error: ", ": fatal error: ", ": undefined reference"}, // a compiler's own form
		{
			"not found", "no such", "no matching", "could not", "couldn't", "cannot", "can't", "missing", "undefined",
			"refused", "forbidden", "denied", "mismatch", "syntax error", "syntaxerror", "in sync", "no cached response",
		},
		{"error", "fatal", "fail", ".go:"},
	} {
		if line := first(output, func(line string) bool { return holds(withoutFlags(line), signs) }); line != "" {
			return line
		}
	}
	output = strings.TrimSpace(text.Strip(output))
	return text.Line(output[strings.LastIndexByte(output, '\n')+1:], maxLine)
}

// withoutFlags keeps a command that make echoes, with its -Werror or -Wmissing-prototypes, from passing for a fault.
func withoutFlags(line string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(line, " "), func(word string) bool { return strings.HasPrefix(word, "-") }), " ")
}

// first passes over warnings, and over what a configure script looks for. match gets each line in lower case.
func first(output string, match func(string) bool) string {
	for line := range strings.Lines(text.Strip(output)) {
		if lower := strings.ToLower(strings.TrimSpace(line)); match(lower) && !holds(lower, []string{"warning", "warn "}) &&
			!text.HasPrefix(lower, "checking for ", "checking whether ", "-- looking for ", "-- performing test ") {
			return text.Line(line, maxLine)
		}
	}
	return ""
}

func holds(line string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(line, sign) })
}
