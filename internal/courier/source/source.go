// Package source turns a commit on GitLab, or a local directory, into the tree that a job sees as /src.
//
// A repository is hostile input. Git only fetches and reads objects; this package writes the files
// itself, so no hook, filter or attribute can run or change a byte.
package source

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// ErrUnreachable marks a failure of the network or of GitLab, as opposed to one of the job's settings.
var ErrUnreachable = errors.New("cannot reach GitLab")

// ErrNoRef marks a ref or commit that names no single commit of the repository: a mistake of whoever gave it.
var ErrNoRef = errors.New("can't tell which commit is meant")

// Origin is a local directory if Dir is set, else a project on the GitLab at BaseURL.
type Origin struct {
	Dir string

	BaseURL, Project string
	// Commit wins over Ref. With neither, the project's default branch is taken.
	Ref, Commit string
	// Username is empty for a job token.
	Username, Token string
	Connection      policy.Connection
}

// Options says what goes into a snapshot.
type Options struct {
	policy.Source
	// Owner is the uid and gid of every file.
	Owner int
	// Scratch is a directory that only the caller can read. It holds git's objects for a while.
	Scratch string
	// Skip lists paths that are left out of a local directory, such as the job's output.
	Skip []string
}

// Info describes a snapshot.
type Info struct {
	// Commit is a commit id, or "sha256:" and a digest for a directory outside any repository.
	Commit string
	// WebURL is the project's page. It is empty for a local directory.
	WebURL  string
	Files   int
	Notices []string
}

// Snapshot fills the empty directory dest. After an error, dest may hold part of the tree.
func Snapshot(ctx context.Context, origin Origin, dest string, opts Options) (Info, error) {
	if opts.History && len(opts.Exclude) > 0 {
		return Info{}, errors.New("source.history can't be used with source.exclude, since the history holds the excluded files: remove one of them")
	}
	rules, err := parseExcludes(opts.Exclude)
	if err != nil {
		return Info{}, err
	}
	t := newTree(rules, opts.MaxSize)
	var info Info
	if origin.Dir != "" {
		info, err = copyDirectory(ctx, t, origin.Dir, dest, opts)
	} else {
		info, err = checkOut(ctx, t, origin, dest, opts)
	}
	if ctx.Err() != nil {
		return Info{}, ctx.Err()
	}
	if err != nil {
		return Info{}, err
	}
	info.Files, info.Notices = len(t.files), t.allNotices()
	return info, nil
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
