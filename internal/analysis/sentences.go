package analysis

import (
	"slices"
	"strings"
)

// sentences splits prose at full stops and empty lines.
func sentences(prose string) []string {
	prose = strings.NewReplacer(". ", ".\x00", "\n\n", "\x00").Replace(strings.TrimSpace(prose))
	return slices.DeleteFunc(strings.Split(prose, "\x00"), func(s string) bool { return strings.TrimSpace(s) == "" })
}

// weightOf makes little of the sentences that present the project, or say what its users should do.
func (q *query) weightOf(sentence string, index int) float64 {
	lower := strings.Join(strings.Fields(strings.ToLower(sentence)), " ")
	subject, _, presents := strings.Cut(lower, " is ")
	if presents && index < 3 && strings.Count(subject, " ") < 4 && (q.project.has(strings.TrimPrefix(subject, "the ")) || strings.Contains(lower, " is a")) &&
		!containsAny(lower, "vulnerab|affected|there is|attack|flaw|issue|version|before") {
		return asideWeight
	}
	if index == 0 {
		return titleWeight
	}
	if containsAny(lower, "upgrad|workaround|advised|thank|credit|contact|reported by|discovered by|patched in|fixed in|questions") {
		return asideWeight
	}
	return 1
}

// containsAny reports whether s has any of the parts between the bars.
func containsAny(s, parts string) bool {
	return slices.ContainsFunc(strings.Split(parts, "|"), func(part string) bool { return strings.Contains(s, part) })
}

// acronyms returns the initials of each run of capitalised words, by which code names a protocol.
func acronyms(sentence string) (all []string) {
	var initials []byte
	for word := range strings.FieldsSeq(sentence + " .") {
		if len(word) > 2 && isUpper(word[0]) && strings.ToLower(word[1:]) == word[1:] && !strings.Contains(word, "-") {
			initials = append(initials, word[0]|0x20)
			continue
		}
		if len(initials) > 2 && len(initials) < 6 {
			all = append(all, string(initials))
		}
		initials = nil
	}
	return all
}
