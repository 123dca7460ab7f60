package e2e

import (
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

// ownImports lists the packages of this module that a package needs, at any depth.
func ownImports(t *testing.T, name string) (all []string) {
	t.Helper()
	for queue := []string{name}; len(queue) > 0; queue = queue[1:] {
		pkg, err := build.ImportDir(filepath.Join(testenv.Dir(), queue[0]), 0)
		must(t, err)
		for _, path := range pkg.Imports {
			if path, own := strings.CutPrefix(path, "triagebox/"); own && !slices.Contains(all, path) {
				all, queue = append(all, path), append(queue, path)
			}
		}
	}
	return all
}

func TestImportsRunOneWay(t *testing.T) {
	hostSide := []string{"netpolicy", "executor", "stages", "internal/host/job", "internal/worker", "internal/host/sandbox", "internal/policy", "internal/worker/proxy", "internal/tracker"}
	for name, banned := range map[string][]string{
		"cmd/triagebox":           {"e2e", "eval", "bench", "internal/testenv"},
		"internal/host/job":       {"executor", "stages"},
		"internal/guest/agent":    hostSide,
		"internal/guest":          hostSide,
		"internal/guest/probe":    hostSide,
		"internal/guest/gullible": hostSide,
		"internal/guest/vminit":   hostSide,
	} {
		for _, path := range ownImports(t, name) {
			if slices.ContainsFunc(banned, func(b string) bool { return strings.HasPrefix(path+"/", b+"/") }) {
				t.Errorf("%s imports %s", name, path)
			}
		}
	}
}
