package parse

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"triagebox/internal/inert"
	"triagebox/internal/report"
)

const (
	maxHiddenKinds = 5  // code points named in one notice
	maxHiddenParts = 10 // notices about one report
)

// hiddenNotices points out what a model reads but a person looking at the
// rendered report doesn't see. The text stays as it is, since a proof of concept
// may depend on it. A notice never quotes the report.
func hiddenNotices(r *report.Report) []string {
	notices := slices.Concat(hiddenIn("The title", r.Title), hiddenIn("The report", r.Body))
	for i, c := range r.Comments {
		notices = append(notices, hiddenIn(fmt.Sprintf("Comment %d", i+1), c.Body)...)
	}
	for i, a := range r.Attachments {
		notices = append(notices, hiddenIn(fmt.Sprintf("Attachment %d", i+1), a.Text)...)
	}
	if more := len(notices) - maxHiddenParts; more > 0 {
		notices = append(notices[:maxHiddenParts], fmt.Sprintf("%d more findings of hidden text are not listed.", more))
	}
	return notices
}

func hiddenIn(part, s string) []string {
	var notices []string
	if count, first, kinds := hiddenRunes(s); count > 0 {
		notices = append(notices, fmt.Sprintf("%s has %s (%s), first on line %d.",
			part, plural(count, "hidden character"), strings.Join(kinds, ", "), lineAt(s, first)))
	}
	for _, mark := range [...]struct{ opener, name string }{
		{"<!--", "HTML comment"},
		{"[//]: ", "Markdown comment"},
		{"[comment]: ", "Markdown comment"},
	} {
		if first := strings.Index(s, mark.opener); first >= 0 {
			notices = append(notices, fmt.Sprintf("%s has %s, which a rendered page may not show, first on line %d.",
				part, plural(strings.Count(s, mark.opener), mark.name), lineAt(s, first)))
		}
	}
	return notices
}

// hiddenRunes counts hidden characters, and gives the first one's offset and a few code points.
func hiddenRunes(s string) (count, first int, kinds []string) {
	var previous rune
	for i, r := range s {
		if isHidden(r) && !onlyShapes(previous, r) {
			if count++; count == 1 {
				first = i
			}
			if len(kinds) < maxHiddenKinds {
				if kind := fmt.Sprintf("%U", r); !slices.Contains(kinds, kind) {
					kinds = append(kinds, kind)
				}
			}
		}
		previous = r
	}
	return count, first, kinds
}

const pageBreak, nonJoiner, joiner, textStyle, emojiStyle = '\f', 0x200c, 0x200d, 0xfe0e, 0xfe0f

func isHidden(r rune) bool {
	return inert.Hidden(r) && r != pageBreak || r == textStyle || r == emojiStyle
}

// onlyShapes reports whether r only shapes the visible character before it, as
// joiners do in Persian and Indic scripts, and selectors in emoji.
func onlyShapes(previous, r rune) bool {
	if previous == emojiStyle {
		return r == joiner
	}
	return previous > unicode.MaxASCII && !isHidden(previous) &&
		(r == nonJoiner || r == joiner || r == textStyle || r == emojiStyle)
}

func lineAt(s string, offset int) int {
	return 1 + strings.Count(s[:min(offset, len(s))], "\n")
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
