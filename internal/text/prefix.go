package text

import (
	"slices"
	"strings"
)

// HasPrefix says whether s starts with any of the prefixes.
func HasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}
