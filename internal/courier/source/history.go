package source

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
)

// maxCommits bounds the history that the worker is given.
const maxCommits = "500000"

// History writes the lines of git rev-list --parents for the commits and their ancestors, and keeps their
// objects for later snapshots. A commit that the repository lacks is left out.
func History(ctx context.Context, request couriermsg.HistoryRequest, opener *os.File, out io.Writer) error {
	s, err := openSession(request.Repository, opener)
	if err != nil {
		return err
	}
	defer s.close()
	repo, err := s.keep(ctx, request.Tips...)
	if err != nil {
		return err
	}
	lines := slices.Clone(request.Tips)
	if gitref.IsID(request.Since) {
		lines = append(lines, "^"+request.Since)
	}
	lines = append(lines, "--")
	for _, name := range request.Paths {
		if fs.ValidPath(name) && !strings.ContainsAny(name, "\r\n") {
			lines = append(lines, ":(literal)"+path.Join(s.Subdir, name))
		}
	}
	args := []string{"rev-list", "--parents", "--ignore-missing", "--max-count=" + maxCommits, "--stdin"}
	list := invocation{repo: repo, args: args, input: strings.Join(lines, "\n") + "\n"}
	return list.stream(ctx, func(r *bufio.Reader) error {
		_, err := r.WriteTo(out)
		return err
	})
}

// keep brings the whole history of the given objects into the repository that outlasts the errand.
func (s *session) keep(ctx context.Context, ids ...string) (*repository, error) {
	if len(ids) == 0 || slices.ContainsFunc(ids, func(id string) bool { return !gitref.IsID(id) }) {
		return nil, fmt.Errorf("%w: the history is asked for by full commit ids", couriermsg.ErrNoRef)
	}
	if s.remote == nil {
		return s.copyRepository(ctx)
	}
	repo, err := newRepository(s.keptDir(), len(ids[0]) == 64)
	if err != nil {
		return nil, err
	}
	var refspecs strings.Builder
	for _, id := range ids {
		if _, err := os.Stat(repo.dir + "/refs/kept/" + id); err != nil {
			refspecs.WriteString(id + ":refs/kept/" + id + "\n")
		}
	}
	if refspecs.Len() == 0 {
		return repo, nil
	}
	in := invocation{repo: repo, args: fetchArgs("--no-tags", "--stdin", "--", s.remote.webURL(s.Remote.Project)+".git"), input: refspecs.String()}
	return repo, s.remote.download(ctx, s.Remote.Project, ids[0], in)
}

// kept returns the repository that outlasts the errand, if it holds the commit.
func (s *session) kept(ctx context.Context, commit string) *repository {
	repo := &repository{dir: s.keptDir()}
	if _, err := os.Stat(repo.dir); err != nil || !gitref.IsID(commit) {
		return nil
	}
	if _, err := (invocation{repo: repo, args: []string{"cat-file", "-e", commit + "^{tree}"}}).output(ctx); err != nil {
		return nil
	}
	return repo
}

// rewind returns the commit that was current at the time Before, on the line of first parents from commit.
func (s *session) rewind(ctx context.Context, commit string) (string, error) {
	repo, err := s.keep(ctx, commit)
	if err != nil {
		return "", err
	}
	args := []string{"rev-list", "-1", "--first-parent", fmt.Sprintf("--min-age=%d", s.Before.Unix()), commit}
	out, err := invocation{repo: repo, args: args}.output(ctx)
	if err == nil && out == "" {
		err = fmt.Errorf("%w: the history has no commit from %s or earlier: check that date, and that the clone is not shallow",
			couriermsg.ErrNoRef, s.Before.UTC().Format("2006-01-02 15:04 MST"))
	}
	return strings.TrimSpace(out), err
}
