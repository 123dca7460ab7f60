// Package source turns a commit on GitLab, or a local directory, into the tree that a job sees as /src.
//
// A repository is hostile input. Git only fetches and reads objects; this package writes the files
// itself, so no hook, filter or attribute can run or change a byte.
package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/localdir"
	"triagebox/internal/text"
)

// A session is one errand's access to a repository.
type session struct {
	couriermsg.Repository
	// remote is nil for a local directory, which is read through local.
	remote *remote
	local  localdir.Dir
	// temp is removed when the errand ends.
	temp string
}

func openSession(r couriermsg.Repository, opener *os.File) (s *session, err error) {
	s = &session{Repository: r, local: localdir.New(opener), temp: filepath.Join(r.Scratch, "temp")}
	if err := os.Setenv("PATH", filepath.Dir(r.Git)); err != nil {
		return nil, err
	}
	// A courier that was killed may have left it behind.
	if err := errors.Join(os.RemoveAll(s.temp), os.Mkdir(s.temp, 0o700)); err != nil {
		return nil, fmt.Errorf("make room for the source: %w", err)
	}
	if r.Remote != nil {
		if s.remote, err = newRemote(*r.Remote, r.Rules.MaxSize, s.temp); err != nil {
			s.close()
		}
	}
	return s, err
}

func (s *session) close() { _ = os.RemoveAll(s.temp) }

// Snapshot writes the tree that is asked for. After an error, part of it may be there.
func Snapshot(ctx context.Context, request couriermsg.SnapshotRequest, opener *os.File) (info couriermsg.SnapshotInfo, err error) {
	if request.Rules.History && len(request.Rules.Exclude) > 0 {
		return info, errors.New("source.history can't be used with source.exclude, since the history holds the excluded files: remove one of them")
	}
	rules, err := parseExcludes(request.Rules.Exclude)
	if err != nil {
		return info, err
	}
	s, err := openSession(request.Repository, opener)
	if err != nil {
		return info, err
	}
	defer s.close()
	t := newTree(filepath.Join(s.Scratch, couriermsg.TreeDir), rules, s.Rules.MaxSize)
	if err := os.Mkdir(t.dest, 0o755); err != nil {
		return info, err
	}
	if s.remote == nil && request.Ref == "" && s.Before.IsZero() {
		info, err = copyDirectory(ctx, t, s.local)
	} else {
		info, err = s.checkOut(ctx, t, request)
	}
	if ctx.Err() != nil {
		return info, fmt.Errorf("the source had not arrived yet: %w", ctx.Err())
	}
	if s.remote == nil && s.Rules.History {
		t.notices = append(t.notices, "source.history does not apply to a local directory: there is no .git")
	}
	if info.TreeDigest = t.digest(t.dirs); s.Rules.History && !request.Other {
		info.TreeDigest = t.digest(append(t.dirs, ".git/"+info.Commit))
	}
	info.Files, info.Notices = len(t.files), t.allNotices()
	return info, err
}

// sample names the first few of a repository's paths in one printable line.
func sample(paths []string) string {
	const shown = 3
	var names []string
	for _, p := range paths[:min(shown, len(paths))] {
		names = append(names, text.Line(p, 120))
	}
	if len(paths) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(paths)-shown)
	}
	return strings.Join(names, ", ")
}
