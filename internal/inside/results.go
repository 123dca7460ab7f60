package inside

import "strings"

// IsResult reports whether a path of the archive belongs to the host's results. Case is ignored, as it
// is on the machines where many reviewers unpack the archive.
func IsResult(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return strings.EqualFold(strings.TrimRight(first, ". "), ResultsDir)
}
