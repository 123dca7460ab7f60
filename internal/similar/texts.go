package similar

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"
	"sync"
)

// class is what a term is worth where two texts share it, and how much it adds to the size of a text. A name or a version
// adds much: a second report of the same flaw would repeat it. The figures were fitted to the tuning pairs of docs/evaluation.md.
type class struct {
	worth, size float64
	// telling is any word but a general one.
	telling bool
}

var (
	plainWord    = class{1, 1, true}
	frequentWord = class{0.58, 1, true}
	generalWord  = class{0.12, 1, false}
	// A name is worth more than the English pairs would have it, since it survives a translation.
	codeName = class{1.2, 7, true}
	weakness = class{0.9, 3, false}
	// hintClasses goes by the kind of hint. A topic that is no weakness is an acronym.
	hintClasses = [kindBits + 1]class{topicHint: {0.5, 5, false}, titleHint: {0.1, 0.6, false}, versionHint: {1, 12, false}}
)

// The powers of a term's count in each text, and of a text's size.
const countPower, sizePower = 0.4, 0.7

// hintBit keeps the keys of hints apart from those of words.
const hintBit = 1 << 32

// knownClasses holds the terms whose class their hash doesn't show.
var knownClasses = sync.OnceValue(func() map[uint64]class {
	classes := map[uint64]class{}
	for list, c := range map[string]class{generalWords: generalWord, frequentWords: frequentWord} {
		for word := range strings.FieldsSeq(list) {
			classes[uint64(hash(stem(word))&^nameBit)] = c
		}
	}
	for _, names := range weaknessNames() {
		classes[hintBit|uint64(hash(names[0])&^kindBits)] = weakness // a topic's kind is zero
	}
	return classes
})

// term is a word or a hint of a text.
type term struct {
	class
	key uint64
	// stress grows with how often the text has it.
	stress float64
}

// terms has the words first, and then the hints. What is damaged matches less.
func (w Words) terms() (terms []term, words int) {
	var parts [3][]byte
	for i, part := range strings.SplitN(string(w), ".", len(parts)) {
		parts[i], _ = base64.RawStdEncoding.DecodeString(part)
	}
	words, hints := min(len(parts[0])/4, maxWords), min(len(parts[2])/4, maxHints)
	terms = make([]term, 0, words+hints)
	for i := range words {
		sum := binary.BigEndian.Uint32(parts[0][4*i:])
		t := term{plainWord, uint64(sum), 1}
		if sum&nameBit != 0 {
			t.class = codeName
		}
		if i < len(parts[1]) && parts[1][i] > 1 {
			t.stress = math.Pow(float64(min(parts[1][i], maxCount)), countPower)
		}
		terms = append(terms, t)
	}
	for i := range hints {
		sum := binary.BigEndian.Uint32(parts[2][4*i:])
		terms = append(terms, term{hintClasses[sum&kindBits], hintBit | uint64(sum), 1})
	}
	for i, t := range terms {
		if c, ok := knownClasses()[t.key]; ok {
			terms[i].class = c
		}
	}
	return terms, words
}

// scorer compares one text with those of a queue.
type scorer struct {
	weights map[uint64]float64
	// whole is what the text would score against itself, and wordsOnly the same without its hints.
	whole, wordsOnly float64
}

func newScorer(w Words, queue []Profile) scorer {
	own, words := w.terms()
	s := scorer{weights: make(map[uint64]float64, len(own))}
	holders := make(map[uint64]int, len(own))
	for _, t := range own {
		holders[t.key] = 0
	}
	for _, p := range queue {
		terms, _ := p.Words.terms()
		for _, t := range terms {
			if _, ok := holders[t.key]; ok {
				holders[t.key]++
			}
		}
	}
	// A term weighs more the fewer reports have it. The padding keeps some weight on what all of a short queue has,
	// since they may all be about one flaw.
	const padding = 6
	for _, t := range own {
		s.weights[t.key] = t.worth * t.stress * math.Log(float64(len(queue)+padding)/float64(max(1, min(holders[t.key], len(queue)))))
	}
	s.whole, _ = s.weigh(own)
	s.wordsOnly, _ = s.weigh(own[:words])
	return s
}

// score lies between 0 and 1. It leaves out the hints if an earlier release stored either text, which then has none.
func (s scorer) score(w Words) (score float64, telling bool) {
	terms, words := w.terms()
	most := s.whole
	if s.whole == s.wordsOnly || len(terms) == words {
		terms, most = terms[:words], s.wordsOnly
	}
	if score, telling = s.weigh(terms); score == 0 {
		return 0, false
	}
	// A text with only the best of the terms would score over a copy.
	return min(score/most, most/score), telling
}

// weigh values what a text shares, for its size, and says whether any of that is telling.
func (s scorer) weigh(terms []term) (shared float64, telling bool) {
	size := 1.0
	for _, t := range terms {
		weight := s.weights[t.key]
		shared, size, telling = shared+weight*t.stress, size+t.size, telling || weight > 0 && t.telling
	}
	return shared / math.Pow(size, sizePower), telling
}
