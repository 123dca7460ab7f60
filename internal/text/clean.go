package text

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line makes one printable line of hostile text, of at most limit bytes plus an ellipsis.
func Line(s string, limit int) string { return Clip(Squeeze(Strip(s)), limit) }

// Squeeze turns each run of white space into one space, and drops it at both ends.
func Squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

// Clip shortens s to at most limit bytes plus an ellipsis, at a character's edge.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit] + "…"
}

// Strip drops escape sequences, control characters other than newline and tab, and the characters that
// reorder text.
func Strip(s string) string { return clean(s, false) }

// KeepColour is Strip, except that sequences which only set colour or weight stay.
func KeepColour(s string) string { return clean(s, true) }

func clean(s string, colour bool) string {
	var out strings.Builder
	out.Grow(len(s))
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		switch {
		case r == escape:
			n = sequenceLength(s)
			if colour && setsColour(s[:n]) {
				out.WriteString(s[:n])
			}
		case r == '\n' || r == '\t' || !disruptive(r):
			out.WriteRune(r)
		}
		s = s[n:]
	}
	return out.String()
}

const escape = 0x1b

func disruptive(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// sequenceLength measures the escape sequence that starts s. None runs past the end of its line, so an
// unfinished one hides nothing that follows.
func sequenceLength(s string) int {
	if len(s) < 2 || s[1] < ' ' || s[1] > '~' {
		return 1
	}
	n := 2
	switch s[1] {
	case '[':
		for n < len(s) && s[n] >= ' ' && s[n] <= '?' {
			n++
		}
		if n < len(s) && s[n] >= '@' && s[n] <= '~' {
			n++
		}
	case ']', 'P', '_', '^', 'X':
		for n < len(s) && s[n] != '\a' && s[n] != escape && s[n] != '\n' {
			n++
		}
	case '(', ')':
		if n < len(s) && s[n] > ' ' && s[n] <= '~' {
			n++
		}
	}
	return n
}

func setsColour(seq string) bool {
	params, isCSI := strings.CutPrefix(seq, "\x1b[")
	params, isSGR := strings.CutSuffix(params, "m")
	return isCSI && isSGR && len(params) <= 40 && strings.Trim(params, "0123456789;") == ""
}
