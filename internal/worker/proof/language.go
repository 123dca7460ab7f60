package proof

import (
	"path"
	"slices"
	"strings"

	"triagebox/internal/text"
)

// kind is what a file is to its project.
type kind int

const (
	// The zero kind is data, which the project's code reads: a template, a configuration, or a file of no known type.
	_ kind = iota
	// looseData has comments only by custom, and a project's own reader may take them for settings.
	looseData
	// program is parsed whole before any of it runs, so a fault at its end stops all of it.
	program
	// script runs line by line, or may end in text that is not parsed. It must be stopped at its start.
	script
)

// language is how the checks treat a type of file.
type language struct {
	// names holds extensions, whole file names and, after "!", interpreters.
	names string
	kind  kind
	// line starts a comment that ends with its line. open and end enclose one of any length.
	line, open, end string
	// stop, in place of the usual text, makes a file fail.
	stop string
}

// stopWord is in whatever the host adds to make a file fail.
const stopWord = "made_unrunnable_by_triagebox"

// HTML and XML are left out on purpose: a template engine fills in their comments too. See commentsOf.
var languages = [...]language{
	{names: ".go .java .kt .kts .scala .groovy .cs .swift .rs .dart .d .sol .v .proto .cr .hx", kind: program, line: "//", open: "/*", end: "*/"},
	{names: ".c .h .cc .cpp .cxx .c++ .hh .hpp .hxx .m .mm .cu .inl", kind: program, line: "//", open: "/*", end: "*/", stop: "#error " + stopWord},
	// TypeScript's compiler emits code in spite of a syntax error, so this also throws.
	{names: ".js .mjs .cjs .jsx .ts .mts .cts .tsx !node !nodejs !deno !bun", kind: program, line: "//", open: "/*", end: "*/", stop: ";throw '" + stopWord + "'; )"},
	{names: ".php .phtml !php", kind: program, line: "//", open: "/*", end: "*/"},
	{names: ".zig .fs .gleam", kind: program, line: "//"},
	{names: ".py .pyw .pyx !python !pypy .ex .exs .nim .ps1 .psm1 .coffee .awk !awk !gawk .sed !sed .nix", kind: program, line: "#"},
	{names: ".lua !lua !luajit .hs .elm .adb .ads", kind: program, line: "--"},
	{names: ".erl .hrl", kind: program, line: "%"},
	{names: ".clj .cljs .cljc .lisp .scm .rkt .el .asm", kind: program, line: ";"},
	{names: ".f90 .f95", kind: program, line: "!"},
	{names: ".ml .mli .pas .vb .cob .s .y", kind: program},
	{names: ".sh .bash .ksh .zsh .ash .fish !sh !bash !dash !ash !ksh !zsh !fish !busybox .pl .pm !perl .rb .rake .ru !ruby .tcl !tclsh !expect", kind: script, line: "#"},
	{names: ".r !rscript .jl !julia", kind: script, line: "#", stop: stopWord + "();"},
	{names: ".yml .yaml .toml makefile gnumakefile .mk dockerfile .cmake .tf .graphql", line: "#"},
	{names: ".css .scss .less", open: "/*", end: "*/"},
	{names: ".sql", line: "--"},
	{names: ".j2 .jinja .jinja2 .twig .njk", open: "{#", end: "#}"},
	{names: ".hbs .handlebars", open: "{{!--", end: "--}}"},
	{names: ".conf .cfg .ini .cnf .env .properties .htaccess .rc", kind: looseData, line: "#"},
}

// languageOf goes by a file's #! line, and else by its name. A type that it doesn't know is plain data.
func languageOf(name, content string) language {
	base := strings.ToLower(path.Base(name))
	keys := []string{path.Ext(base), base}
	first, _, _ := strings.Cut(content, "\n")
	shebang := text.HasPrefix(first, "#!/", "#! /")
	if shebang {
		keys = nil
		for word := range strings.FieldsSeq(strings.ToLower(first)) {
			keys = append(keys, "!"+strings.TrimRight(path.Base(word), "0123456789."))
		}
		keys = append(keys, path.Ext(base))
	}
	for _, key := range keys {
		for _, l := range languages {
			if key != "" && strings.Contains(" "+l.names+" ", " "+key+" ") {
				return l
			}
		}
	}
	if shebang {
		return language{kind: script}
	}
	return language{}
}

func (l language) isCode() bool { return l.kind >= program }

func (l language) hasComments() bool { return l.line != "" || l.open != "" }

func (l language) is(extension string) bool { return strings.HasPrefix(l.names, extension+" ") }

// comment returns lines as a comment. A block keeps each line whole, so a search finds it even when anchored.
func (l language) comment(lines []string) string {
	oneLine := strings.NewReplacer("\r", "", "\n", "", "\u2028", " ", "\u2029", " ")
	var out strings.Builder
	if l.open != "" {
		split := func(mark string) string { return mark[:1] + " " + mark[1:] }
		for _, line := range lines {
			out.WriteString(oneLine.Replace(line) + "\n")
		}
		body := strings.ReplaceAll(strings.ReplaceAll(out.String(), l.end, split(l.end)), l.open, split(l.open))
		return l.open + "\n" + body + l.end + "\n"
	}
	for _, line := range lines {
		out.WriteString(l.line + " " + oneLine.Replace(line) + "\n")
	}
	if len(lines) == 0 {
		return l.line + "\n"
	}
	return out.String()
}

// appended returns content with more code after it, which leaves every line its number.
func (l language) appended(content, more string) string {
	if l.is(".php") && strings.LastIndex(content, "<?") <= strings.LastIndex(content, "?>") {
		return content + "<?php\n" + more
	}
	if content != "" && !strings.HasSuffix(content, "\n") {
		content += "\n"
	}
	return content + more
}

// required returns the lines without which a new file would not be one of its language.
func (l language) required(name, content string) string {
	var kept strings.Builder
	for line := range strings.Lines(content) {
		switch {
		case kept.Len() == 0 && strings.HasPrefix(line, "#!/"), strings.HasPrefix(line, "//go:build "):
			kept.WriteString(line + "\n")
		case l.is(".go") && strings.HasPrefix(line, "package "):
			clause, _, _ := strings.Cut(line, ";")
			return kept.String() + clause
		case path.Ext(name) == ".erl" && strings.HasPrefix(line, "-module("):
			return line
		}
	}
	return kept.String()
}

// unrunnable returns a file that fails with a status other than 0 when it is run, imported or compiled.
// It keeps its text and, where it can, the number of each line.
func (l language) unrunnable(content string) string {
	stop := l.stop
	switch {
	case stop != "":
	case l.kind == program:
		stop = ") " + stopWord + " ("
	default:
		stop = "exit 97;" // the same in a shell, Perl, Ruby and Tcl
	}
	switch {
	case l.kind == program:
		return l.appended(content, stop+"\n")
	case l.kind != script: // of no known type, so both ways
		return stop + "\n" + l.appended(content, ") "+stopWord+" (\n")
	case text.HasPrefix(content, "#", "\n"):
		return stop + " " + content
	}
	return stop + "\n" + content
}

// isTest goes by the names that test runners look for.
func isTest(name string) bool {
	base := path.Base(name)
	stem := strings.TrimSuffix(base, path.Ext(base))
	return strings.HasPrefix(stem, "test_") || stem == "test" || text.HasPrefix(name, "test/", "tests/", "spec/") ||
		strings.Contains(name, "/src/test/") || strings.HasPrefix(name, "src/test/") || strings.Contains(name, "__tests__/") ||
		slices.ContainsFunc([]string{"_test", ".test", "_spec", ".spec"}, func(end string) bool { return strings.HasSuffix(stem, end) })
}

// isManual says whether a file is there only for people to read.
func isManual(name string) bool {
	stem, extension, _ := strings.Cut(strings.ToLower(path.Base(name)), ".")
	return slices.Contains([]string{"", "md", "rst", "txt"}, extension) &&
		slices.Contains([]string{"readme", "changelog", "contributing", "license"}, stem)
}
