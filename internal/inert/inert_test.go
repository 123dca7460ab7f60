package inert

import (
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	gmtext "github.com/yuin/goldmark/text"
)

func TestFencesKeepTheirText(t *testing.T) {
	for _, text := range []string{"plain", "```\n/close\n````", "\ta\n\n  b", "~~~\r\u202e", "+a\n ```\n-b\n@@ -1 +1 @@", "+a\n```\n/close"} {
		for _, block := range []string{Block("text", text), Diff(text)} {
			src := []byte(block + "\n")
			got := goldmark.DefaultParser().Parse(gmtext.NewReader(src)).FirstChild().Lines().Value(src)
			if string(got) != visible(text)+"\n" || strings.Contains(block, "\n/") {
				t.Errorf("%q became %q", text, block)
			}
		}
	}
}

func TestProseStaysReadable(t *testing.T) {
	for text, want := range map[string]string{
		"It's a well-known flaw (e.g. in 1.2), déjà vu.": "It's a well-known flaw (e.g. in 1.2), déjà vu.",
		"Call `os.Open(a, b)`, then ReadNote().":         "Call `os.Open(a, b)`, then `ReadNote()`.",
		"Ask @all about #12 (see https://example.com)!":  "Ask `@all` about `#12` (see `https://example.com`)!",
		"- 路径遍历，可以读取文件。":                                 "• 路径遍历，可以读取文件。",
		"1. First":                                       `1\. First`,
	} {
		if got := Words(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCharactersThatDrawNothingAreSpeltOut(t *testing.T) {
	if got := visible("a\u3164\u034f\U000e0100 ❤\ufe0f"); got != "a<U+3164><U+034F><U+E0100> ❤\ufe0f" {
		t.Errorf("got %q", got)
	}
}
