package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
)

// Releases lists the tags and branches that the rules call releases, newest first.
func Releases(ctx context.Context, r couriermsg.Repository, opener *os.File) ([]gitref.Named, error) {
	s, err := openSession(r, opener)
	if err != nil {
		return nil, err
	}
	defer s.close()
	list, err := s.listRefs(ctx)
	if err != nil {
		return nil, err
	}
	found := matchReleases(parseRefs(list), s.Rules.Releases)
	found = found[:min(len(found), couriermsg.MaxReleases)]
	if !s.Before.IsZero() && len(found) > 0 {
		if found, err = s.releasesThen(ctx, found, list); err != nil {
			return nil, err
		}
	}
	named := make([]gitref.Named, len(found))
	for i, r := range found {
		named[i] = r.Named
	}
	return named, nil
}

func (s *session) listRefs(ctx context.Context) (string, error) {
	if s.remote != nil {
		project := s.Remote.Project
		return s.remote.run(ctx, project, "", invocation{args: []string{"ls-remote", "--heads", "--tags", "--", s.remote.webURL(project) + ".git"}})
	}
	repo, err := s.copyRepository(ctx)
	if err != nil {
		return "", err
	}
	return repo.listRefs(ctx)
}

type release struct {
	gitref.Named
	branch bool
	// numbers and suffix are the parts of its version.
	numbers []int
	suffix  string
}

func matchReleases(all refs, globs []string) (found []release) {
	// A version has dots if it can. Otherwise it is like 17-3-stable, 2024-01-15, v2-rc1 or build7.
	forms := []*regexp.Regexp{
		regexp.MustCompile(`(\d+(?:[._]\d+)+)(.*)`), regexp.MustCompile(`\bv?(\d+(?:-\d+)*)(.*)`), regexp.MustCompile(`(\d+)($)`),
	}
	for _, full := range slices.Sorted(maps.Keys(all)) {
		name, isTag := strings.CutPrefix(full, tagPrefix)
		if !isTag {
			name = strings.TrimPrefix(strings.TrimPrefix(full, branchPrefix), originPrefix)
		}
		// In a clone, a local branch stands in for the remote one of its name.
		hidden := name == full || name == "HEAD" || strings.HasPrefix(full, originPrefix) && all[branchPrefix+name] != ""
		listed := slices.ContainsFunc(globs, func(glob string) bool {
			return doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob, full)
		})
		if hidden || !listed || gitref.Check(name) != nil {
			continue
		}
		if !isTag && all[tagPrefix+name] != "" {
			name = branchPrefix + name
		}
		r := release{Named: gitref.Named{Ref: name, Commit: all[full]}, branch: !isTag}
		for _, form := range forms {
			if parts := form.FindStringSubmatch(strings.TrimSuffix(name, ".x")); parts != nil && r.numbers == nil {
				r.numbers, r.suffix = numbersIn(parts[1]), parts[2]
			}
		}
		found = append(found, r)
	}
	slices.SortStableFunc(found, func(a, b release) int { return compareReleases(b, a) })
	return found
}

func numbersIn(s string) (numbers []int) {
	for _, digits := range strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits) // one that is too large counts as the largest
		numbers = append(numbers, n)
	}
	return numbers
}

// compareReleases orders by version, so v1.9 comes before v1.10-rc1, v1.10, v1.10.1 and the branch stable/1.10.
// A branch with no number counts as the newest, and such a tag as the oldest.
func compareReleases(a, b release) int {
	key := func(r release) []int {
		if r.branch {
			return append(slices.Clone(r.numbers), 1<<62)
		}
		return r.numbers
	}
	final := func(r release) int {
		word := strings.ToLower(strings.Trim(r.suffix, "-._0123456789"))
		if slices.Contains([]string{"a", "alpha", "b", "beta", "rc", "pre", "preview", "dev", "m", "snapshot"}, word) {
			return 0
		}
		return 1
	}
	letters := func(r release) string { return strings.TrimRight(r.suffix, ".0123456789") }
	return cmp.Or(slices.Compare(key(a), key(b)), cmp.Compare(final(a), final(b)),
		cmp.Compare(letters(a), letters(b)), slices.Compare(numbersIn(a.suffix), numbersIn(b.suffix)))
}

// releasesThen returns the releases as they were at the time Before: no later tag, and each branch rewound.
func (s *session) releasesThen(ctx context.Context, now []release, list string) (then []release, err error) {
	objects := parseRefs(strings.ReplaceAll(list, "^{}", "^")) // which keeps an annotated tag's own id, and so its date
	var ids []string
	for _, r := range now {
		ids = append(ids, cmp.Or(objects[tagPrefix+r.Ref], r.Commit))
	}
	repo, err := s.keep(ctx, ids...)
	if err != nil {
		return nil, err
	}
	out, err := invocation{repo: repo, args: []string{"for-each-ref", "--format=%(objectname) %(creatordate:unix)"}}.output(ctx)
	if err != nil {
		return nil, err
	}
	made := map[string]int64{}
	for line := range strings.Lines(out) {
		id, date, _ := strings.Cut(strings.TrimSpace(line), " ")
		made[id], _ = strconv.ParseInt(date, 10, 64)
	}
	for i, r := range now {
		if made[ids[i]] > s.Before.Unix() {
			if !r.branch {
				continue
			}
			if r.Commit, err = s.rewind(ctx, r.Commit); errors.Is(err, couriermsg.ErrNoRef) {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		then = append(then, r)
	}
	return then, nil
}
