package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/localdir"
	"triagebox/internal/gitref"
)

// keptDir holds the repository that outlasts an errand. It is there whole or not at all.
func (s *session) keptDir() string { return filepath.Join(s.Scratch, "kept.git") }

// copyRepository copies a local repository's objects and refs, once for a job. Git runs only on the copy,
// which has none of the original's configuration or hooks.
func (s *session) copyRepository(ctx context.Context) (*repository, error) {
	kept := &repository{dir: s.keptDir()}
	if _, err := os.Stat(kept.dir); err == nil {
		return kept, nil
	}
	common := s.local.At(couriermsg.CommonTop)
	if _, err := common.List("objects"); err != nil {
		return nil, fmt.Errorf("%w: the source is not in a git repository", couriermsg.ErrNoRef)
	}
	// HEAD may name a branch that doesn't exist, and then only the configuration tells the length of an id.
	head, _ := readHead(s.local)
	sha256 := len(head) == 64 || head == "" && strings.Contains(readGitFile(common, "config"), "objectformat = sha256")
	repo, err := newRepository(filepath.Join(s.temp, "copy"), sha256)
	if err != nil {
		return nil, err
	}
	err = common.Copy(ctx, repo.dir, int64(cmp.Or(s.Rules.MaxSize, 1<<62)), func(name string) bool {
		top, _, _ := strings.Cut(name, "/")
		return slices.Contains([]string{"objects", "refs", "packed-refs", "shallow"}, top) && name != "objects/info"
	})
	if errors.Is(err, localdir.ErrTooLarge) {
		return nil, fmt.Errorf("the repository's history is larger than %s: raise source.max_size", s.Rules.MaxSize)
	}
	if err == nil && head != "" {
		err = os.WriteFile(filepath.Join(repo.dir, "HEAD"), []byte(head+"\n"), 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("read the repository: %w", err)
	}
	return kept, os.Rename(repo.dir, kept.dir)
}

func (r *repository) listRefs(ctx context.Context) (string, error) {
	// Only show-ref follows a tag of a tag to its commit, but it fails if there is no ref or an odd one.
	if out, err := (invocation{repo: r, args: []string{"show-ref", "--dereference"}}).output(ctx); err == nil {
		return out, nil
	}
	// The second line is empty but for an annotated tag.
	const format = "--format=%(objectname) %(refname)%0a%(*objectname) %(refname)^{}"
	out, err := invocation{repo: r, args: []string{"for-each-ref", format}}.output(ctx)
	if err != nil {
		err = fmt.Errorf("can't list the repository's refs, so check that it borrows no objects from another: %w", err)
	}
	return out, err
}

// resolve returns the commit that a ref names in a copy of a local repository. An id may be shortened.
func (r *repository) resolve(ctx context.Context, ref string) (string, error) {
	if err := gitref.Check(ref); err != nil {
		return "", fmt.Errorf("%w: %w", couriermsg.ErrNoRef, err)
	}
	list, err := r.listRefs(ctx)
	if err != nil {
		return "", err
	}
	id, err := parseRefs(list).find(ref)
	if err != nil {
		return "", err
	}
	out, err := invocation{repo: r, args: []string{"rev-parse", "--verify", "--quiet", cmp.Or(id, ref) + "^{commit}"}}.output(ctx)
	if err != nil {
		return "", fmt.Errorf("%w: the repository has no branch, tag or commit %q: `git branch -a` and `git tag` list them", couriermsg.ErrNoRef, ref)
	}
	return strings.TrimSpace(out), nil
}
