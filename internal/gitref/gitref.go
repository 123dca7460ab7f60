// Package gitref checks the names of branches, tags and commits.
package gitref

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Check accepts a branch, a tag or a commit id. It follows git check-ref-format, and also refuses
// what git could read as an option or a forced refspec.
func Check(ref string) error {
	bad := len(ref) > 255 || ref == "@" || !utf8.ValidString(ref) ||
		strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "+") || strings.HasSuffix(ref, ".") ||
		strings.Contains(ref, "..") || strings.Contains(ref, "@{") || strings.ContainsAny(ref, ` ~^:?*[\`) ||
		strings.ContainsFunc(ref, func(r rune) bool { return !unicode.IsPrint(r) })
	for part := range strings.SplitSeq(ref, "/") {
		bad = bad || part == "" || strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".lock")
	}
	if bad {
		return fmt.Errorf("%.80q is not a valid ref: give a branch, a tag or a full commit id", ref)
	}
	return nil
}

// IsID accepts a full SHA-1 or SHA-256 id in lower case.
func IsID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// Named is a branch or a tag, and the commit that it stood for.
type Named struct{ Ref, Commit string }

// Dir is the ref as the name of one directory.
func (n Named) Dir() string {
	return strings.Map(func(r rune) rune {
		if r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '_') {
			return r
		}
		return '-'
	}, n.Ref)
}

// Query picks commits: those in Tips and their ancestors, which are all named by their full ids.
type Query struct {
	Tips []string
	// Since, if it is set, leaves out that commit and its ancestors. Paths keeps only commits that edit one.
	Since string
	Paths []string
}
