package analysis

import (
	"slices"
	"strings"
	"unicode"
)

func isAccented(r rune) bool { return r > '~' && (unicode.Is(unicode.Latin, r) || isLooseAccent(r)) }

// isLooseAccent recognises an accent that follows its letter as a character of its own.
func isLooseAccent(r rune) bool { return r >= 0x300 && r <= 0x36f }

func notInName(r rune) bool { return notIdent(r) && !isAccented(r) }

func hasAccent(s string) bool { return strings.ContainsFunc(s, isAccented) }

// unaccented has a plain letter for each accented one.
func unaccented(s string) string {
	return strings.Map(func(r rune) rune {
		if isAccented(r) {
			return 'a'
		}
		return r
	}, s)
}

// addAccented files a name of which some part has accented letters. The scan knows only the pieces between those,
// which are no names.
func (e *extraction) addAccented(parts []string, call bool, at place) {
	name := parts[len(parts)-1]
	switch {
	case !hasAccent(name) && (call || isCompound(name)):
		for slices.ContainsFunc(parts, hasAccent) {
			parts = parts[1:]
		}
		e.addSymbol(parts, call, at)
	case !at.code && (call || at.quoted || strings.Contains(strings.Trim(name, "_"), "_")):
		text := strings.Join(parts, ".")
		e.add(clue{kind: KindSymbol, text: text, names: []string{text}, stress: 1}, at)
	}
}

// windowsRoot is a drive, a variable, a relative start, a share or a key of the registry.
var windowsRoot = &pattern{source: `(?:^|[^\w\\])((?:[A-Za-z]:|%\w+%|\$env:\w+|[.~]+|HK[A-Z_]+:?|Cert:|\\\\[\w.?-]+)\\(?:[^\\]|$)|[A-Za-z]:\\\\)`}

// withoutWindowsPath leaves out directories, which look like PHP's namespaces. A debugger puts a function after "!".
func withoutWindowsPath(token string, at place) string {
	if !strings.Contains(token, `\`) {
		return token
	}
	head, function := "", ""
	if i := strings.LastIndexByte(token, '!'); i >= 0 {
		function = token[i:]
	}
	switch root := windowsRoot.get().FindStringSubmatchIndex(token); {
	case root != nil:
		head = token[:root[2]]
	case strings.Contains(token, "::") || !at.isInWindowsPath():
		return token
	}
	return head + function
}

// isInWindowsPath recognises the words that spaces cut from C:\Program Files (x86)\Shop.
func (at place) isInWindowsPath() bool {
	if at.previous == "" || isLower(at.previous[0]) || hasAnySuffix(at.previous, ".", ":") {
		return false
	}
	return slices.ContainsFunc(at.before[max(0, len(at.before)-2):], windowsRoot.get().MatchString)
}
