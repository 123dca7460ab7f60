package jsontree

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"unicode/utf16"
	"unicode/utf8"
)

// scanString reads from just after an opening quote to just after the closing one.
func scanString(data []byte, pos int) (end int, flags uint8, ok bool) {
	for {
		if pos = skipPlain(data, pos); pos == len(data) || data[pos] < ' ' {
			return pos, 0, false
		}
		if data[pos] == '"' {
			return pos + 1, flags, true
		}
		size := escapeSize(data[pos:])
		if size == 0 {
			return pos, 0, false
		}
		pos, flags = skipCode(data, pos+size), escaped
	}
}

// Nearly all of a request is text, so the two functions that skip it look at eight bytes at a time. They
// keep one fact about each byte in that byte's top bit.
const ones, tops = 0x0101010101010101, 0x8080808080808080

// skipPlain finds the next quote, backslash or control character.
func skipPlain(data []byte, pos int) int {
	for ; pos+8 <= len(data); pos += 8 {
		w := binary.LittleEndian.Uint64(data[pos : pos+8])
		// Subtracting sets the top bit of the first byte that is too small.
		control, quote, backslash := w-ones*' ', (w^ones*'"')-ones, (w^ones*'\\')-ones
		if found := (control | quote | backslash) &^ w & tops; found != 0 {
			return pos + bits.TrailingZeros64(found)/8
		}
	}
	for pos < len(data) && data[pos] >= ' ' && data[pos] != '"' && data[pos] != '\\' {
		pos++
	}
	return pos
}

// skipCode also skips \n, \t and \", of which source code has one every few bytes. It may stop early, but
// never inside an escape.
func skipCode(data []byte, pos int) int {
	var open uint64 // the top bit of the first byte, if the last word ended with a backslash
	for ; pos+8 <= len(data); pos += 8 {
		w := binary.LittleEndian.Uint64(data[pos : pos+8])
		low := w &^ tops
		// Adding sets the top bit of each byte that is large enough; w's own marks those beyond ASCII.
		other := func(c uint64) uint64 { return (low ^ ones*c) + ones*0x7f }
		backslash, notQuote, printable := ^(other('\\')|w)&tops, other('"'), low+ones*(0x80-' ')
		escape := backslash<<8 | open
		badEscape := escape & (notQuote&other('n')&other('t') | w)
		if stop := (badEscape | ^(printable&(notQuote|escape) | w)) & tops; stop != 0 {
			first := stop & -stop
			if pos += bits.TrailingZeros64(first) / 8; escape&first != 0 {
				pos--
			}
			return pos
		}
		open = backslash >> 56
	}
	return pos - int(open>>7)
}

// escapeSize returns the length of the escape, or the surrogate pair, that starts s, or else zero.
func escapeSize(s []byte) int {
	if len(s) < 2 {
		return 0
	}
	switch s[1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 2
	}
	switch first := codeUnit(s); {
	case first < 0:
		return 0
	case !utf16.IsSurrogate(first):
		return unitSize
	case utf16.DecodeRune(first, codeUnit(s[unitSize:])) != utf8.RuneError:
		return 2 * unitSize
	}
	return 0
}

const unitSize = len(`\uXXXX`)

// codeUnit reads the \uXXXX that starts s, or returns -1.
func codeUnit(s []byte) rune {
	var unit [2]byte
	if len(s) < unitSize || s[0] != '\\' || s[1] != 'u' {
		return -1
	}
	if _, err := hex.Decode(unit[:], s[2:unitSize]); err != nil {
		return -1
	}
	return rune(binary.BigEndian.Uint16(unit[:]))
}

func (t *Tree) literal(pos int, word string) (end int, ok bool) {
	if !bytes.HasPrefix(t.data[pos:], []byte(word)) {
		return pos, false
	}
	return pos + len(word), true
}

func (t *Tree) number(pos int) (end int, ok bool) {
	if t.at(pos) == '-' {
		pos++
	}
	if t.at(pos) == '0' {
		pos, ok = pos+1, true
	} else {
		pos, ok = t.digits(pos)
	}
	if ok && t.at(pos) == '.' {
		pos, ok = t.digits(pos + 1)
	}
	if ok && (t.at(pos) == 'e' || t.at(pos) == 'E') {
		if pos++; t.at(pos) == '+' || t.at(pos) == '-' {
			pos++
		}
		pos, ok = t.digits(pos)
	}
	return pos, ok
}

func (t *Tree) digits(pos int) (end int, ok bool) {
	end = pos
	for '0' <= t.at(end) && t.at(end) <= '9' {
		end++
	}
	return end, end > pos
}
