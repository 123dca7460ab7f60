package render

import (
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/patch"
	"triagebox/internal/worker/snapshot"
)

// reproducerScript holds a reproducer's command in reproducer.patch.
const reproducerScript = "triagebox-reproducer.sh"

func reproducerPatch(a *advisory.Advisory) ([]byte, error) {
	if a.Reproduction == nil {
		return nil, nil
	}
	r := a.Reproduction.Reproducer
	var added patch.Fix
	for _, f := range r.Files {
		added = append(added, patch.Create(f.Path, f.Content))
	}
	name := reproducerScript
	for slices.ContainsFunc(added, func(c patch.Change) bool { return snapshot.Overlaps(c.Path, name) }) {
		name = "_" + name
	}
	shows := "prints: " + r.Sign
	if r.Hangs {
		shows = "never ends."
	}
	script := "# An agent wrote this. Read it, and run it only in a sandbox, with bash, from the project's root.\n" +
		"# The flaw shows when it " + shows + "\n" + strings.TrimSuffix(r.Command, "\n") + "\n"
	return []byte(append(added, patch.Create(name, script)).Diff()), nil
}
