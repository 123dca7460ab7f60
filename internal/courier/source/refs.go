package source

import (
	"cmp"
	"fmt"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
)

// A local clone has most of its branches only under originPrefix.
const branchPrefix, tagPrefix, originPrefix = "refs/heads/", "refs/tags/", "refs/remotes/origin/"

// refs maps full names to ids.
type refs map[string]string

// parseRefs reads lines of an id and a name, as ls-remote, show-ref and packed-refs have them.
func parseRefs(list string) refs {
	found := refs{}
	for line := range strings.Lines(list) {
		// An annotated tag's commit follows the tag, and replaces it here.
		if fields := strings.Fields(line); len(fields) == 2 && gitref.IsID(fields[0]) {
			found[strings.TrimSuffix(fields[1], "^{}")] = fields[0]
		}
	}
	return found
}

// find returns the id that a full or short name stands for, or "".
func (r refs) find(name string) (string, error) {
	branch, tag := cmp.Or(r[branchPrefix+name], r[originPrefix+name]), r[tagPrefix+name]
	if branch != "" && tag != "" && branch != tag {
		return "", fmt.Errorf("%w: there is both a branch and a tag named %q: write %s or %s", couriermsg.ErrNoRef, name, branchPrefix+name, tagPrefix+name)
	}
	return cmp.Or(r[name], branch, tag), nil
}
