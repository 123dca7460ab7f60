// Package similar ranks earlier reports by how close they are to a new one, with no model. It only
// suggests: runs prove a duplicate.
package similar

import (
	"encoding/base64"
	"encoding/binary"
	"hash/fnv"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"
)

const (
	maxWords = 400
	maxCount = 8
	maxText  = 256 << 10
	// nameBit marks a word that looks like a name in the code. Those survive a translation or a rewording.
	nameBit = 1
)

// Words stands for a text, and holds none of it. It has three parts in base64, with dots between: the hashes of
// the first distinct words, how often each came, and the hashes of hints. Earlier releases wrote only the first,
// so a word's hash must never change.
type Words string

// WordsOf reads the parts in order, so the most telling comes first.
func WordsOf(parts ...string) Words {
	counts := map[uint32]byte{}
	add := func(word string, isName bool) {
		sum := hash(word) &^ nameBit
		if isName {
			sum |= nameBit
		}
		if n := counts[sum]; n > 0 || len(counts) < maxWords {
			counts[sum] = min(n+1, maxCount)
		}
	}
	for _, part := range parts {
		for token := range tokens(part[:min(len(part), maxText)]) {
			if len(counts) == maxWords {
				break
			}
			splitToken(token, add)
		}
	}
	if len(counts) == 0 {
		return ""
	}
	hashes := slices.Sorted(maps.Keys(counts))
	often := make([]byte, len(hashes))
	for i, sum := range hashes {
		often[i] = counts[sum]
	}
	return Words(encode(hashes) + "." + encode(often) + "." + encode(hintsOf(parts)))
}

func hash(s string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(s))
	return h.Sum32()
}

func encode[T byte | uint32](numbers []T) string {
	data, _ := binary.Append(nil, binary.BigEndian, numbers) // numbers always encode
	return base64.RawStdEncoding.EncodeToString(data)
}

func tokens(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for token := range strings.FieldsFuncSeq(text, isGap) {
			if !yield(strings.Trim(token, "._-")) {
				return
			}
		}
	}
}

func isGap(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && r != '_' && r != '.' && r != '-'
}

// unspaced scripts have no gaps between words, so pairs of characters stand in for them.
func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

// splitToken gives a name such as ReadNote or store.go whole, and also as the words that it is made of.
func splitToken(token string, add func(word string, isName bool)) {
	if strings.ContainsFunc(token, unspaced) {
		runes := []rune(token)
		for i := 1; i < len(runes); i++ {
			if unspaced(runes[i-1]) && unspaced(runes[i]) {
				add(string(runes[i-1:i+1]), false)
			}
		}
		for rest := range strings.FieldsFuncSeq(token, unspaced) {
			splitToken(strings.Trim(rest, "._-"), add)
		}
		return
	}
	if !strings.ContainsFunc(token, unicode.IsLetter) {
		if strings.Count(token, ".") > 0 { // a version
			add(token, false)
		}
		return
	}
	pieces := piecesOf(token)
	if len(pieces) > 1 && !strings.Contains(token, "-") {
		add(strings.ToLower(token), true)
		if before, after, dotted := strings.Cut(token, "."); dotted && len(token) < 200 {
			splitToken(before, add)
			splitToken(after, add)
			return
		}
	}
	for _, piece := range pieces {
		if word := stem(strings.ToLower(piece)); len(word) > 2 && !commonWords()[word] {
			add(word, false)
		}
	}
}

func piecesOf(token string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range token {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte('_')
		}
		spaced.WriteRune(r)
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return r == '_' || r == '.' || r == '-' })
}

func stem(word string) string {
	for _, ending := range []string{"ations", "ation", "ing", "ies", "es", "ed", "s", "e", "y"} {
		if rest, ok := strings.CutSuffix(word, ending); ok && len(rest) >= 3 {
			return rest
		}
	}
	return word
}
