package render

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/inert"
	"triagebox/internal/text"
)

// shownMentions bounds each list of mentions in the note.
const shownMentions = 10

// mentionsWith returns the mentions of a status, where "removed" is one of its own.
func (p *page) mentionsWith(status string) []advisory.Mention {
	return slices.DeleteFunc(slices.Clone(p.Mentions), func(m advisory.Mention) bool {
		if m.RemovedSince != "" {
			return status != "removed"
		}
		return m.Status != status
	})
}

// mentionItems counts what the report names, and lists under the count what is not simply found.
func (p *page) mentionItems() []string {
	if len(p.Mentions) == 0 && p.MentionsCut == 0 {
		return nil
	}
	var counts []string
	var list strings.Builder
	for _, kind := range []struct{ status, words string }{
		{"missing", "**Missing** from the source"}, {"removed", "**Removed**"}, {"unclear", "Unclear"}, {"found", "Found"},
	} {
		all := p.mentionsWith(kind.status)
		if len(all) > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", len(all), kind.status))
		}
		shown := shownMentions
		if kind.status == "unclear" || kind.status == "found" {
			shown /= 2
		}
		for _, m := range all[:min(len(all), shown)] {
			list.WriteString("\n  - " + kind.words + ": " + describeMention(m))
		}
		if len(all) > shown {
			fmt.Fprintf(&list, "\n  - and %d more %s, in `advisory.json`", len(all)-shown, kind.status)
		}
	}
	if p.MentionsCut > 0 {
		counts = append(counts, fmt.Sprintf("%d more left out", p.MentionsCut))
	}
	item := "Names in the report: " + strings.Join(counts, ", ") + "."
	if len(p.mentionsWith("missing")) > 0 {
		item += " True reports misquote too, so a missing name alone decides nothing."
	}
	return []string{item + list.String()}
}

func describeMention(m advisory.Mention) string {
	s := inert.Words(m.Kind) + " " + inert.Code(text.Clip(m.Text, 200))
	switch where := inert.Code(text.Clip(m.Where, 300)); {
	case m.RemovedSince != "":
		return s + " is in " + inert.Code(m.RemovedSince) + " at " + where + ", and no longer in the source"
	case m.Where == "" || m.Where == m.Text && m.Status == "found":
	case m.Status == "found":
		s += " at " + where
	default:
		s += ", nearest " + where
	}
	if m.Note != "" {
		s += " (" + inert.Words(m.Note) + ")"
	}
	return s
}
