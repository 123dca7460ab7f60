package analysis

import (
	"encoding/binary"
	"math/bits"
)

// hit is an occurrence of a term.
type hit struct {
	offset int32
	// position counts the words before it.
	position int32
	term     termID
}

// matcher finds a report's terms in source text.
//
// It is most of the analysis's time, so it classifies 64 bytes at once and finds
// the edges of words in the bit masks: a branch for each byte costs several times more.
type matcher struct {
	// words holds the spellings of words in lower case, and names identifiers as written.
	words, names map[string]termID
	// anyCase holds identifiers in lower case.
	anyCase map[string]termID
	// keys holds the longest word of each name. Only there is a name looked for.
	keys map[string]bool
	// filter turns most other words away before a map has to hash them.
	filter [1 << 10]uint64
	// cases has bit 0 set for a capital and bit 8 for a small letter.
	cases [256]uint16
}

func newMatcher() *matcher {
	m := &matcher{words: map[string]termID{}, names: map[string]termID{}, anyCase: map[string]termID{}, keys: map[string]bool{}}
	for c := 'A'; c <= 'Z'; c++ {
		m.cases[c], m.cases[c|0x20] = 1, 1<<8
	}
	return m
}

func (m *matcher) addSpelling(word string, id termID) {
	m.words[word] = id
	m.admit(word)
}

// addKey makes the matcher look at the identifiers that may be the name.
func (m *matcher) addKey(name string) {
	var key string
	for word := range words(name) {
		if len(word) > len(key) && len(word) <= maxWordLength {
			key = word
		}
	}
	m.keys[key] = true
	m.admit(key)
}

func (m *matcher) admit(word string) {
	slot := filterSlot(load([]byte(word), 0), len(word))
	m.filter[slot/64] |= 1 << (slot % 64)
}

// filterSlot hashes a word's length and first eight letters, ignoring case.
func filterSlot(head uint64, length int) uint16 {
	head = (head | 0x2020202020202020) << (uint(64-8*min(length, 8)) & 63)
	return uint16((head>>29 ^ head + uint64(length)) * 0x9e3779b97f4a7c15 >> 48)
}

// load returns the eight bytes at i, with zeros past the end.
func load(data []byte, i int) uint64 {
	if i+8 <= len(data) {
		return binary.LittleEndian.Uint64(data[i : i+8])
	}
	var tail [8]byte
	copy(tail[:], data[i:])
	return binary.LittleEndian.Uint64(tail[:])
}

// match appends the occurrences of terms in data to hits, line by line, and counts data's words.
func (m *matcher) match(data []byte, hits []hit) ([]hit, int) {
	s := search{matcher: m, data: data, hits: hits}
	var before, now caseMasks
	next := m.classify(data, 0)
	count, start := 0, 0
	for base := 0; base <= len(data); base += 64 {
		before, now, next = now, next, m.classify(data, base+64)
		letter := now.upper | now.lower
		afterLower := now.lower<<1 | before.lower>>63
		afterLetter := afterLower | now.upper<<1 | before.upper>>63
		humps := now.upper & afterLetter & (afterLower | now.lower>>1 | next.lower<<63)
		// Each end is the byte after a word. The first may close a word from an earlier block.
		starts, ends := letter&^afterLetter|humps, afterLetter&^letter|humps
		if afterLetter&1 == 0 {
			start, starts = base+bits.TrailingZeros64(starts), starts&(starts-1)
		}
		for ; ends != 0; ends &= ends - 1 {
			end := base + bits.TrailingZeros64(ends)
			if slot := filterSlot(load(data, start), end-start); m.filter[slot/64]>>(slot%64)&1 != 0 {
				s.visit(start, end, count)
			}
			count++
			start, starts = base+bits.TrailingZeros64(starts), starts&(starts-1)
		}
	}
	return s.hits, count
}

// search is the state of one call of match.
type search struct {
	*matcher
	data []byte
	hits []hit
	// named is the end of the last identifier that was looked up.
	named int
}

// visit looks up a word that passed the filter, and the identifier around it.
func (s *search) visit(start, end, position int) {
	if end-start > maxWordLength {
		return
	}
	var buffer [maxWordLength]byte
	word := buffer[:end-start]
	for i, c := range s.data[start:end] {
		word[i] = c | 0x20
	}
	if id, ok := s.words[string(word)]; ok {
		s.hits = append(s.hits, hit{int32(start), int32(position), id})
	}
	if start < s.named || !s.keys[string(word)] {
		return
	}
	for start > 0 && isIdent(s.data[start-1]) {
		start--
	}
	for end < len(s.data) && isIdent(s.data[end]) {
		end++
	}
	s.named = end
	if id, ok := s.names[string(s.data[start:end])]; ok {
		s.hits = append(s.hits, hit{int32(start), int32(position), id})
	}
	if end-start > len(buffer) {
		return
	}
	for i, c := range s.data[start:end] {
		if buffer[i] = c; isUpper(c) {
			buffer[i] |= 0x20
		}
	}
	if id, ok := s.anyCase[string(buffer[:end-start])]; ok {
		s.hits = append(s.hits, hit{int32(start), int32(position), id})
	}
}

// caseMasks has one bit for each of 64 bytes.
type caseMasks struct{ upper, lower uint64 }

func (m *matcher) classify(data []byte, base int) (c caseMasks) {
	var block *[64]byte
	if base+64 <= len(data) {
		block = (*[64]byte)(data[base:])
	} else {
		var tail [64]byte
		copy(tail[:], data[min(base, len(data)):])
		block = &tail
	}
	t := &m.cases
	for i := 56; i >= 0; i -= 8 {
		// Eight entries, each shifted by its place, add up to a byte of each mask.
		b := (*[8]byte)(block[i:])
		sum := uint64(t[b[0]] + t[b[1]]*2 + (t[b[2]]+t[b[3]]*2)*4 + (t[b[4]]+t[b[5]]*2+(t[b[6]]+t[b[7]]*2)*4)*16)
		c = caseMasks{c.upper<<8 | sum&0xff, c.lower<<8 | sum>>8}
	}
	return c
}
