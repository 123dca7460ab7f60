package analysis

import (
	"iter"
	"strings"
)

// A word is a run of ASCII letters, split at changes of case: parseHTTPHeader has
// three. An identifier is a run of letters, digits and '_'.

const maxWordLength = 64

func isUpper(c byte) bool  { return c-'A' < 26 }
func isLower(c byte) bool  { return c-'a' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return isLower(c | 0x20) }
func isIdent(c byte) bool  { return isLetter(c) || isDigit(c) || c == '_' }

func notIdent(r rune) bool { return r > 0x7f || !isIdent(byte(r)) }

func hasLetter(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r <= 0x7f && isLetter(byte(r)) })
}

// words yields the words of s in lower case. The matcher splits source text the same way, faster.
func words(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 0; i < len(s); {
			if !isLetter(s[i]) {
				i++
				continue
			}
			start := i
			for i++; i < len(s) && isLetter(s[i]); i++ {
				if isUpper(s[i]) && (isLower(s[i-1]) || i+1 < len(s) && isLower(s[i+1])) {
					break
				}
			}
			if !yield(strings.ToLower(s[start:i])) {
				return
			}
		}
	}
}
