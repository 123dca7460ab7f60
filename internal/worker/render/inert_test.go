package render

import (
	"flag"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/advisory"
	"triagebox/internal/report"
	"triagebox/internal/secret"
	"triagebox/internal/text"
	"triagebox/internal/worker/compose"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	gmtext "github.com/yuin/goldmark/text"
	"pgregory.net/rapid"
)

// check runs a property from a fixed seed, unless the command line gives one.
func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

func hostile() *rapid.Generator[string] {
	piece := rapid.OneOf(rapid.SampledFrom([]string{
		" ", " ", "\n", "\n\n", "\r", "\r\n", "\t", "    ", "\u2028", "\u0085", "\u202e", "\u00a0", "\x00", "\xff", "word", "1", "1.", "2)",
		"`", "``", "```", "````", "~~~", "```mermaid", "```math", "```suggestion", ">>>", "> ", "# ", "- ", "* ", "+ ", "---", "===", "***",
		"/close", "/label ~x", "\r/confidential", "@all", "#1", "!2", "~bug", "%1", "$1", "&1", "^alert#1", "a/b>", "ABC-12", "deadbeef1",
		":smile:", ":", "😀", "$x$", "$$", "$`x`$", "![i](//example.com/i)", "[l](//example.com)", "[", "]", "(", ")", "[l]: //example.com",
		"<b>", "<!--", "-->", "<https://example.com>", "https://example.com", "www.example.com", "a@example.com", "&#64;all", "\\", "|a|\n|-|",
		"[[_TOC_]]", "[^1]", "[ ] ", "[!note]", "{+a+}", "::include{file=a}", "%{project_name}", "*a*", "_a_", "~~a~~", `"`, "'", ".", "!", "-",
	}), rapid.StringN(0, 3, -1))
	return rapid.Map(rapid.SliceOfN(piece, 1, 12), func(pieces []string) string { return strings.Join(pieces, "") })
}

// active matches what GitLab's filters look for in text outside code.
var active = regexp.MustCompile(`[@#~%$&^<>\[\]{}|/*_` + "`" + `]|![0-9]|:[\w+-]+:|www\.|[[:xdigit:]]{7}|\w-[0-9]|\p{So}`)

var ownTag = regexp.MustCompile(`^(<details><summary>[\w ',:()-]+</summary>|</details>)\n$`)

// checkInert parses Markdown, fails on anything that would take effect, and returns its blocks.
func checkInert(t rapid.TB, markdown string) (outline []string) {
	if strings.ContainsAny(markdown, "\r\x00\u2028\u202e") {
		t.Fatalf("a control character in %q", markdown)
	}
	for line := range strings.Lines(markdown) {
		if text.HasPrefix(line, "/", ">>>", "$$", "::", "<") && !ownTag.MatchString(line) {
			t.Fatalf("GitLab reads the line %q even inside a fence", line)
		}
	}
	src := []byte(markdown)
	parser := goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote, extension.DefinitionList)).Parser()
	_ = ast.Walk(parser.Parse(gmtext.NewReader(src)), func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.CodeSpan:
			return ast.WalkSkipChildren, nil
		case *ast.Link:
			if !strings.HasPrefix(string(n.Destination), repository+"/-/") {
				t.Fatalf("a link to %s in:\n%s", n.Destination, markdown)
			}
		case *ast.FencedCodeBlock:
			if language := string(n.Language(src)); language != "text" && language != "diff" {
				t.Fatalf("a %q block in:\n%s", language, markdown)
			}
			outline = append(outline, "code")
		case *ast.Text:
			if value := textRun(n, src); active.MatchString(value) {
				t.Fatalf("live text %q in:\n%s", value, markdown)
			}
		case *ast.HTMLBlock:
			if !ownTag.Match(n.Lines().Value(src)) {
				t.Fatalf("HTML in:\n%s", markdown)
			}
			outline = append(outline, "fold")
		case *ast.Heading, *ast.List, *ast.Blockquote, *ast.ThematicBreak, *ast.Emphasis:
			outline = append(outline, n.Kind().String())
		case *ast.Document, *ast.Paragraph, *ast.TextBlock, *ast.ListItem:
		default:
			t.Fatalf("a %s in:\n%s", n.Kind(), markdown)
		}
		return ast.WalkContinue, nil
	})
	return outline
}

// textRun joins neighbouring text, which goldmark splits and a browser does not.
func textRun(n *ast.Text, src []byte) string {
	var run strings.Builder
	for ok := true; ok; n, ok = n.NextSibling().(*ast.Text) {
		run.Write(n.Value(src))
	}
	return run.String()
}

// overwrite replaces each text under v that is not the host's own.
func overwrite(v reflect.Value, with func() string) {
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
	case v.Type() == reflect.TypeFor[string]():
		if s := v.String(); s != "holds" && s != "high" && !strings.HasPrefix(s, repository) {
			v.SetString(with())
		}
	case kind == reflect.Pointer:
		overwrite(v.Elem(), with)
	case kind == reflect.Struct:
		for i := range v.NumField() {
			overwrite(v.Field(i), with)
		}
	case kind == reflect.Slice:
		for i := range v.Len() {
			overwrite(v.Index(i), with)
		}
	}
}

func TestOutsideTextHasNoEffect(t *testing.T) {
	full := example(t)
	full.Reproduction.After.Completed, full.Reproduction.After.Problem = false, "out of time"
	full.Checks.Removed, full.NothingRan, full.Unread = []string{"a citation"}, "no build", []report.Unread{{Name: "a.pdf", Reason: "encrypted"}}
	full.Absences = []advisory.Absence{{Text: "gone", Path: "notes", Note: "invented"}}
	full.FurtherFindings = full.Findings()
	full.FurtherFindings[0].Fix, full.FurtherFindings[0].RejectedDiff = "", full.Fix
	want := checkInert(t, Markdown(full))
	check(t, func(t *rapid.T) {
		a := compose.Redact(full, secret.Set{}) // a copy
		overwrite(reflect.ValueOf(a).Elem(), func() string { return hostile().Draw(t, "text") + "x" })
		if rapid.Bool().Draw(t, "a diff") {
			a.Fix = "+" + strings.ReplaceAll(a.Fix, "\n", "\n ")
		}
		if got := checkInert(t, Markdown(a)); !slices.Equal(got, want) {
			t.Fatalf("the structure changed to %v in:\n%s", got, Markdown(a))
		}
	})
}

func TestMarkdownFitsANote(t *testing.T) {
	a := example(t)
	a.Evidence = slices.Repeat([]advisory.Evidence{{Summary: "x", Output: strings.Repeat("\x01", 8000)}}, 30)
	markdown := Markdown(a)
	if len(markdown) >= 900_000 || !strings.Contains(markdown, "Parts were left out") {
		t.Errorf("%d bytes", len(markdown))
	}
	checkInert(t, markdown)
}
