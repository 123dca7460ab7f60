package similar

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// A hint is what a text says beyond its single words. The lowest bits of its hash give its kind.
const (
	// topicHint is a weakness, or an acronym: those name formats and protocols, and some are too short to be words.
	topicHint = iota
	titleHint
	versionHint
	// Earlier releases also stored pairs of words, which add nothing.
	_
	kindBits = 3
)

const (
	maxHints    = 200
	maxVersions = 30
	maxAcronyms = 30
	maxTitle    = 150
	// maxHinted is how much of each part is searched for weaknesses, versions and acronyms.
	maxHinted = 4 << 10
)

func hintsOf(parts []string) (hints []uint32) {
	add := func(kind uint32, hint string) {
		if sum := hash(hint)&^kindBits | kind; len(hints) < maxHints && !slices.Contains(hints, sum) {
			hints = append(hints, sum)
		}
	}
	var start strings.Builder
	for _, part := range parts {
		start.WriteString(part[:min(len(part), maxHinted)] + "\n")
	}
	text := strings.TrimSpace(start.String())
	stemmed := stems(text)
	for _, names := range weaknessNames() {
		if slices.ContainsFunc(names, func(name string) bool { return strings.Contains(stemmed, name) }) {
			add(topicHint, names[0])
		}
	}
	title, _, _ := strings.Cut(text[:min(len(text), maxTitle)], "\n")
	for token := range tokens(title) {
		splitToken(token, func(word string, _ bool) { add(titleHint, word) })
	}
	// One text says "before 1.2.4" where another says "up to v1.2.3".
	for _, m := range version().FindAllStringSubmatch(text, maxVersions) {
		last, _ := strconv.Atoi(m[2])
		add(versionHint, m[1]+strconv.Itoa(last))
		add(versionHint, m[1]+strconv.Itoa(last-1))
	}
	for _, acronym := range acronyms(text) {
		add(topicHint, acronym)
	}
	slices.Sort(hints)
	return hints
}

// acronyms returns only the first ones, so that a log in capitals leaves room for other hints.
func acronyms(text string) (found []string) {
	for token := range tokens(text) {
		for _, piece := range piecesOf(token) {
			inCapitals := len(piece) > 1 && piece == strings.ToUpper(piece) && piece != strings.ToLower(piece)
			if inCapitals && len(found) < maxAcronyms && !slices.Contains(found, piece) {
				found = append(found, piece)
			}
		}
	}
	return found
}

var version = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`((?:\d+\.){2,})(\d+)`) })

// stems has a space on both sides of each word.
func stems(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for i, word := range words {
		words[i] = stem(word)
	}
	return " " + strings.Join(words, " ") + " "
}

var weaknessNames = sync.OnceValue(func() (all [][]string) {
	for line := range strings.Lines(weaknesses) {
		names := strings.Split(line, ",")
		for i, name := range names {
			names[i] = stems(name)
		}
		all = append(all, names)
	}
	return all
})
