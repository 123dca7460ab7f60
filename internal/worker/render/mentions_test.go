package render

import (
	"strings"
	"testing"

	"triagebox/internal/advisory"
)

func TestMentions(t *testing.T) {
	got := Markdown(&advisory.Advisory{Verdict: advisory.NeedsReview, Mentions: []advisory.Mention{
		{Kind: "symbol", Text: "a`\n@all", Status: "missing"},
		{Kind: "symbol", Text: "old_name", Status: "unclear", Where: "old.c:3", RemovedSince: "v1.2"},
		{Kind: "frame", Text: "a.c:4 in f", Status: "unclear", Where: "a.c:4", Note: "line 4 lies in __init__"},
		{Kind: "path", Text: "a.c", Status: "found", Where: "src/a.c"},
	}})
	_, got, _ = strings.Cut(got, "Verified by the host")
	for _, want := range []string{
		"- Names in the report: 1 missing, 1 removed, 1 unclear, 1 found.", "\n  - **Missing** from the source: symbol ``",
		"\n  - **Removed**: symbol `old_name` is in `v1.2` at `old.c:3`, and no longer in the source\n",
		"\n  - Unclear: frame `a.c:4 in f`, nearest `a.c:4` (line 4 lies in ", "\n  - Found: path `a.c` at `src/a.c`\n",
	} {
		var found bool
		if _, got, found = strings.Cut("\n"+got, want); !found {
			t.Fatalf("want %q next", want)
		}
	}
}
