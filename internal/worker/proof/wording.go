package proof

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"triagebox/internal/advisory"
	"triagebox/internal/text"
	"triagebox/internal/worker/patch"
)

// watched is what a reproducer can be looking for in the project's output.
type watched struct {
	marker string
	// code is the marker and the reproducer, less its comments and what it only says itself.
	code string
}

func watchedBy(r advisory.Reproducer) watched {
	marker, code := strings.TrimSpace(r.Sign), strings.Join(languageOf("command.sh", "").code(r.Command), "\n")
	for _, f := range r.Files {
		code += "\n" + strings.Join(languageOf(f.Path, f.Content).code(f.Content), "\n")
	}
	says, _ := regexp.Compile(`(?i:echo|print\w*|fatal\w*|log)[ ("']+` + regexp.QuoteMeta(strings.ToValidUTF8(marker, ""))) // it always compiles
	if marker != "" && says.MatchString(code) {
		return watched{marker: marker, code: says.ReplaceAllString(code, "")}
	}
	return watched{marker: marker, code: marker + "\n" + code}
}

// keepWording returns the fix with the old words back in each message that the reproducer watches for, and
// whether there was any. If that is enough to bring the marker back, the fix only hid it.
func keepWording(fix patch.Fix, w watched) (kept patch.Fix, reworded bool) {
	for _, c := range fix {
		l, blocks := languageOf(c.Path, c.Old), slices.Clone(c.Blocks)
		for i, b := range blocks {
			blocks[i].Added = w.restored(l, b)
			reworded = reworded || !slices.Equal(blocks[i].Added, b.Added)
		}
		kept = append(kept, c.With(blocks))
	}
	return kept, reworded
}

// restored returns the lines that a block adds, with each watched message as it was.
func (w watched) restored(l language, b patch.Block) []string {
	old, added := map[string]string{}, slices.Clone(b.Added)
	for _, line := range b.Removed {
		if frame, message := l.message(line); message != "" {
			old[frame] = line
		}
	}
	for i, line := range b.Added {
		frame, message := l.message(line)
		if before, found := old[frame]; found {
			if _, was := l.message(before); w.rewords(was, message, l.printed(before)) {
				added[i] = strings.TrimRight(before, "\r\n") + line[len(strings.TrimRight(line, "\r\n")):]
			}
		} else if len(b.Added) == len(b.Removed) && w.rewordsText(l, b.Removed[i], line) {
			added[i] = b.Removed[i]
		}
	}
	if len(b.Removed) == 1 && len(l.code(strings.Join(b.Added, ""))) == 0 {
		frame, message := l.message(b.Removed[0])
		if l.isCode() && w.holdsMarker(message) && prints(frame, message) && !strings.ContainsAny(frame, ",+%{;&|") && placeholders(message) == "" {
			return b.Removed // a message with nothing in it but words was taken out
		}
	}
	return added
}

func (w watched) holdsMarker(message string) bool {
	return w.marker != "" && strings.Contains(message, w.marker)
}

// rewordsText recognises a line in the middle of a long text, which has no quotes of its own.
func (w watched) rewordsText(l language, line, next string) bool {
	_, texts := literals(line)
	return l.isCode() && len(texts) == 0 && strings.Contains(w.marker, " ") && w.holdsMarker(line) && !w.holdsMarker(next) &&
		sameSymbols(line, next) && !isHeader(strings.TrimSpace(line))
}

// printed returns the texts of a line's statements that write a message, and not those of its conditions.
func (l language) printed(line string) (texts string) {
	line = l.quoteEcho(line)
	masked, _ := literals(line)
	for start, end := 0, 0; start < len(line); start = end + 1 {
		end = start + strings.IndexAny(masked[start:]+";", ";|&{")
		if _, inside := literals(line[start:end]); l.isCode() && prints(masked[start:end], line) {
			texts += strings.Join(inside, " ") + " "
		}
	}
	return texts
}

var bareEcho = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\becho +(\pL[\pL\pN .,:!_-]*?)\s*([;|&>)]|$)`) })

// quoteEcho gives a shell's bare words their quotes, so that both ways to write a message look alike.
func (l language) quoteEcho(line string) string {
	masked, _ := literals(line)
	if at := bareEcho().FindStringSubmatchIndex(masked); at != nil && l.kind == script {
		return line[:at[2]] + `"` + line[at[2]:at[3]] + `"` + line[at[3]:]
	}
	return line
}

// rewords says whether the reproducer can tell a message from its next version by the words alone.
func (w watched) rewords(message, next, printed string) bool {
	switch {
	case isHeader(message):
		return false
	case w.holdsMarker(message):
		return !w.holdsMarker(next) && placeholders(message) == placeholders(next)
	case !sameSymbols(message, next):
		return false
	}
	return w.missesPair(message, next) || slices.ContainsFunc(wordsOf(printed), func(word string) bool {
		return len(word) >= 4 && !strings.Contains(next, word) && strings.Contains(w.code, word)
	})
}

// prints goes by the usual names for writing a message.
func prints(frame, message string) bool {
	return message != "" && slices.ContainsFunc(wordsOf(strings.ToLower(frame)), func(word string) bool {
		return text.HasPrefix(word, "echo", "print", "fprint", "puts", "fputs", "raise", "throw", "warn") ||
			word == "log" || word == "die" || strings.Contains(word, "error")
	})
}

// isHeader recognises a line such as "Content-Type: text/html", whose words are what it does.
func isHeader(message string) bool {
	name, _, found := strings.Cut(message, ":")
	return found && strings.Contains(name, "-") && !strings.Contains(name, " ")
}

func wordsOf(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) })
}

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<%.*?%>|\{[^{}]*\}|\$\([^)]*|\$[\w@*]+|%[-+#.\d]*[a-zA-Z]`)
})

// placeholders returns the parts of a message that a program fills in.
func placeholders(message string) string {
	return strings.Join(placeholder().FindAllString(message, -1), " ")
}

// message splits a line into the words that it may print and the frame around them.
func (l language) message(line string) (frame, message string) {
	line = l.quoteEcho(strings.TrimSpace(l.withoutComment(line)))
	masked, texts := literals(line)
	switch {
	case l.isCode() && len(texts) > 0:
		// Neither the kind of quote counts, nor where a text is split in two.
		frame = strings.NewReplacer("\x00", "", " ", "", "'", `"`, "`", `"`).Replace(masked)
		return strings.NewReplacer(`"+"`, "").Replace(frame), strings.Join(texts, " ")
	case l.isCode() && !strings.Contains(line, "echo "):
		return line, ""
	case l.isCode():
		before, rest, _ := strings.Cut(line, "echo ")
		end := strings.IndexAny(rest+";", ";|&>)")
		return before + "echo" + rest[end:], rest[:end]
	}
	// In a template or a list of messages, all is text but the symbols.
	return symbols(line), line
}

// missesPair says whether the reproducer looks for two words in a row that the next version lacks.
func (w watched) missesPair(message, next string) bool {
	words := strings.Split(strings.ReplaceAll(message, `\n`, " "), " ")
	for i := 1; i < len(words); i++ {
		first, second := words[i-1][len(strings.TrimRightFunc(words[i-1], unicode.IsLetter)):], words[i]
		second = second[:len(second)-len(strings.TrimLeftFunc(second, unicode.IsLetter))]
		pair := first + " " + second
		if len(first) > 1 && len(second) > 1 && !strings.Contains(next, pair) && strings.Contains(w.code, pair) {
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
