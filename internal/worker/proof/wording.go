package proof

import (
	"slices"
	"strings"
	"unicode"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
)

// watched is what a reproducer can be looking for in the project's output.
type watched struct{ marker, code string }

func watchedBy(r advisory.Reproducer) watched {
	code := r.Command
	for _, f := range r.Files {
		code += "\n" + strings.Join(languageOf(f.Path, f.Content).code(f.Content), "\n")
	}
	return watched{marker: strings.TrimSpace(r.Sign), code: code}
}

// keepWording returns the fix with the old words back in each message that the reproducer watches for, and
// whether there was any. If that is enough to bring the marker back, the fix only hid it.
func keepWording(fix patch.Fix, w watched) (kept patch.Fix, reworded bool) {
	for _, c := range fix {
		l, blocks := languageOf(c.Path, c.Old), slices.Clone(c.Blocks)
		old := map[string]string{}
		for _, b := range blocks {
			for _, line := range b.Removed {
				if frame, message := l.message(line); w.sees(message, "") {
					old[frame] = line
				}
			}
		}
		for i, b := range blocks {
			blocks[i].Added = slices.Clone(b.Added)
			for j, line := range b.Added {
				frame, message := l.message(line)
				if before, found := old[frame]; found {
					if _, was := l.message(before); w.sees(was, message) && sameSymbols(was, message) {
						blocks[i].Added[j], reworded = strings.TrimRight(before, "\r\n")+line[len(strings.TrimRight(line, "\r\n")):], true
					}
				}
			}
		}
		kept = append(kept, c.With(blocks))
	}
	return kept, reworded
}

// message splits a line into the words that it may print and the frame around them.
func (l language) message(line string) (frame, message string) {
	line = strings.TrimSpace(l.withoutComment(line))
	masked, texts := literals(line)
	switch {
	case l.isCode() && len(texts) > 0:
		return strings.ReplaceAll(masked, "\x00", ""), strings.Join(texts, "\x00")
	case l.isCode() && !strings.Contains(line, "echo "):
		return line, ""
	case l.isCode():
		before, rest, _ := strings.Cut(line, "echo ")
		end := strings.IndexAny(rest+";", ";|&>)")
		return before + rest[end:], rest[:end]
	}
	// In a template or a list of messages, all is text but the symbols.
	return symbols(line), line
}

// sees says whether the reproducer can tell a message from its next version by the words alone: through
// its marker, or through two words in a row that it looks for.
func (w watched) sees(message, next string) bool {
	if w.marker != "" && strings.Contains(message, w.marker) {
		return !strings.Contains(next, w.marker)
	}
	words := strings.Split(strings.ReplaceAll(message, `\n`, " "), " ")
	for i := 1; i < len(words); i++ {
		first, second := words[i-1][len(strings.TrimRightFunc(words[i-1], unicode.IsLetter)):], words[i]
		second = second[:len(second)-len(strings.TrimLeftFunc(second, unicode.IsLetter))]
		pair := first + " " + second
		if len(first) > 1 && len(second) > 1 && !strings.Contains(next, pair) && (strings.Contains(w.marker, pair) || strings.Contains(w.code, pair)) {
			return true
		}
	}
	return false
}

// sameSymbols tells new words from a change of meaning: a pattern, a query or a template differs in more
// than its words, and so does a message that no longer prints a variable.
func sameSymbols(a, b string) bool { return symbols(a) == symbols(b) }

func symbols(s string) string {
	var out []string
	for word := range strings.FieldsSeq(s) {
		if text.HasPrefix(word, "{", "$") || strings.HasSuffix(word, "}") || strings.HasSuffix(word, "%>") {
			out = append(out, word) // a placeholder, whose name counts
			continue
		}
		out = append(out, strings.Map(func(r rune) rune {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(".,:!'_-", r) {
				return -1
			}
			return r
		}, word))
	}
	return strings.Join(out, "")
}
