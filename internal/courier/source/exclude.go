package source

import (
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// An exclusion is one pattern of source.exclude.
type exclusion struct {
	glob string
	// anchored patterns match the path from the top of the tree, the others a name at any depth.
	anchored bool
	dirOnly  bool
}

type exclusions []exclusion

// parseExcludes refuses the patterns that would match nothing in silence, and so leave a secret in.
func parseExcludes(patterns []string) (exclusions, error) {
	var rules exclusions
	for _, pattern := range patterns {
		glob, dirOnly := strings.CutSuffix(strings.TrimSpace(pattern), "/")
		rule := exclusion{
			glob:     strings.TrimPrefix(path.Clean(glob), "/"),
			anchored: strings.Contains(glob, "/"),
			dirOnly:  dirOnly,
		}
		var problem string
		switch {
		case strings.HasPrefix(glob, "!"):
			problem = "can't be negated: list only what must stay out"
		case strings.Contains(glob, `\`):
			problem = "has a backslash: separate directories with /, and write a literal * as [*]"
		case rule.glob == "" || rule.glob == "." || strings.HasPrefix(rule.glob+"/", "../"):
			problem = "names nothing inside the repository"
		case !doublestar.ValidatePattern(rule.glob):
			problem = "is not a valid glob: check its brackets and braces"
		}
		if problem != "" {
			return nil, fmt.Errorf("source.exclude: %q %s", pattern, problem)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// match says whether a rule names this very path. What lies under a directory is the tree's concern.
func (rules exclusions) match(name string, isDir bool) bool {
	for _, rule := range rules {
		subject := name
		if !rule.anchored {
			subject = path.Base(name)
		}
		if (isDir || !rule.dirOnly) && doublestar.MatchUnvalidated(rule.glob, subject) {
			return true
		}
	}
	return false
}
