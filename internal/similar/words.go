// Package similar ranks earlier reports by how close they are to a new one, with no model. It only
// suggests: runs prove a duplicate.
package similar

import (
	"encoding/base64"
	"encoding/binary"
	"hash/fnv"
	"slices"
	"strings"
	"sync"
	"unicode"
)

const (
	maxWords = 400
	maxText  = 256 << 10
	// nameBit marks a word that looks like a name in the code. Those survive a translation or a rewording.
	nameBit = 1
)

// Words stands for a text: the hashes of its first distinct words, in base64. It holds none of the text.
type Words string

// WordsOf reads the parts in order, so the most telling comes first.
func WordsOf(parts ...string) Words {
	var hashes []uint32
	add := func(word string, isName bool) {
		h := fnv.New32a()
		h.Write([]byte(word))
		sum := h.Sum32() &^ nameBit
		if isName {
			sum |= nameBit
		}
		if len(hashes) < maxWords && !slices.Contains(hashes, sum) {
			hashes = append(hashes, sum)
		}
	}
	for _, part := range parts {
		for token := range strings.FieldsFuncSeq(part[:min(len(part), maxText)], isGap) {
			if len(hashes) == maxWords {
				break
			}
			splitToken(strings.Trim(token, "._-"), add)
		}
	}
	slices.Sort(hashes)
	data, _ := binary.Append(nil, binary.BigEndian, hashes) // numbers always encode
	return Words(base64.RawStdEncoding.EncodeToString(data))
}

func (w Words) hashes() []uint32 {
	data, _ := base64.RawStdEncoding.DecodeString(string(w)) // what is damaged matches less
	hashes := make([]uint32, min(len(data)/4, maxWords))
	for i := range hashes {
		hashes[i] = binary.BigEndian.Uint32(data[4*i:])
	}
	return hashes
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

// commonWords are in nearly every report. A queue of a few reports is too short to show that by counting.
var commonWords = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsSeq(`the and for that this with from are was were has have had not but can could may might will would
		should when which while who where what then than there their they them you your our its any all also into via such been being does
		did how out use used using only other some these those more before after prior through within without because due if allow allows
		attack attacker vulnerability vulnerable security issue report reporter version versions affected fix fixed patch patched
		steps reproduce impact description summary hello thanks please regards found cause lead result possible example http https com www`) {
		words[stem(word)] = true
	}
	return words
})
