package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"triagebox/internal/courier/couriermsg"
)

// A checkout plans the files of a commit and of its submodules.
type checkout struct {
	tree    *tree
	remote  *remote
	scratch string

	submodules bool
	fetched    int
	// foreign and unfetched are the submodules that stay empty.
	foreign, unfetched []string
}

// A module is a fetched commit and its place in the tree.
type module struct {
	repo            *repository
	project, commit string
	// subdir, if set, is the only directory of the commit that is taken.
	subdir string
	// prefix is empty at the top, and otherwise ends in a slash.
	prefix string
	depth  int
}

// locate finds the commit that is asked for, and a repository with its tree. That is at gitDir, with the
// commit's history, if gitDir is set.
func (s *session) locate(ctx context.Context, request couriermsg.SnapshotRequest, gitDir string) (top module, ref string, err error) {
	top, ref = module{subdir: s.Subdir}, cmp.Or(request.Ref, "HEAD")
	if s.remote != nil {
		top.project = s.Remote.Project
		top.commit, ref, err = s.remote.resolve(ctx, top.project, ref)
	} else if top.repo, err = s.copyRepository(ctx); request.Other && s.kept(ctx, ref) != nil {
		top.commit = ref
	} else if err == nil {
		top.commit, err = top.repo.resolve(ctx, ref)
	}
	if err == nil && !s.Before.IsZero() && !request.Other {
		top.commit, err = s.rewind(ctx, top.commit)
	}
	if err == nil && top.repo == nil && gitDir == "" {
		top.repo = s.kept(ctx, top.commit)
	}
	if err == nil && top.repo == nil {
		top.repo, err = s.remote.fetch(ctx, top.project, top.commit, cmp.Or(gitDir, filepath.Join(s.temp, "top")), s.fetchMode(gitDir != ""))
	}
	return top, ref, err
}

func (s *session) fetchMode(history bool) fetchMode {
	switch {
	case !history:
		return oneCommit
	case s.Before.IsZero():
		return withTags
	}
	return withoutTags // a later tag may name an earlier commit
}

func (s *session) checkOut(ctx context.Context, t *tree, request couriermsg.SnapshotRequest) (info couriermsg.SnapshotInfo, err error) {
	gitDir, withHistory := "", s.Rules.History && s.remote != nil && !request.Other
	if withHistory {
		gitDir = filepath.Join(t.dest, ".git")
	}
	top, ref, err := s.locate(ctx, request, gitDir)
	if err != nil {
		return info, err
	}
	if info.Commit, info.Ref = top.commit, ref; s.remote != nil {
		info.WebURL = s.remote.webURL(top.project)
	}
	c := &checkout{tree: t, remote: s.remote, scratch: s.temp, submodules: s.Rules.Submodules && s.remote != nil}
	if err := c.plan(ctx, top); err != nil {
		return info, err
	}
	if s.remote == nil {
		t.notice("submodules are empty in a commit of a local repository", c.unfetched)
	} else {
		t.notice("submodules are empty, since source.submodules is off", c.unfetched)
	}
	t.notice("submodules that are not on this GitLab are empty", c.foreign)
	if err := t.write(ctx, fillFromGit); err != nil || !withHistory {
		return info, err
	}
	return info, leaveGitDir(ctx, t, top)
}

func (c *checkout) plan(ctx context.Context, m module) error {
	var links []gitlink
	list := invocation{repo: m.repo, args: []string{"ls-tree", "-r", "-t", "-l", "-z", "--end-of-options", m.commit + "^{commit}:" + m.subdir}}
	err := list.stream(ctx, func(r *bufio.Reader) error {
		for {
			record, err := r.ReadSlice(0)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if len(record) > 2*maxPath { // git prints each path whole, so going deeper takes quadratic time
				return fmt.Errorf("the source nests directories too deep, at %.200q: remove them from the repository", record)
			}
			if err != nil {
				return fmt.Errorf("list the files of %s: %w", m.commit, err)
			}
			if err := c.planEntry(m, string(record[:len(record)-1]), &links); err != nil {
				return err
			}
		}
	})
	if err != nil {
		return err
	}
	return c.planSubmodules(ctx, m, links)
}

// planEntry takes one record of ls-tree: "MODE TYPE OBJECT SIZE\tPATH".
func (c *checkout) planEntry(m module, record string, links *[]gitlink) error {
	meta, name, _ := strings.Cut(record, "\t")
	fields := strings.Fields(meta)
	if len(fields) != 4 {
		return fmt.Errorf("git listed an entry of %s as %.200q", m.commit, record)
	}
	f := file{path: m.prefix + name, repo: m.repo, object: fields[2]}
	switch fields[0] {
	case "040000", "160000":
		kept, err := c.tree.addDir(f.path)
		if kept && fields[1] == "commit" {
			*links = append(*links, gitlink{path: name, commit: f.object})
		}
		return err
	case "120000":
		f.kind = symlink
	case "100755":
		f.kind = executable
	}
	var err error
	if f.size, err = strconv.ParseInt(fields[3], 10, 56); err != nil || f.size < 0 {
		return fmt.Errorf("the repository lacks the content of %.200q: check it with git fsck", name)
	}
	return c.tree.addFile(f)
}

// fillFromGit writes files, with one git process for each run of them that shares a repository.
func fillFromGit(ctx context.Context, w *writer, files []file) error {
	for len(files) > 0 {
		var objects strings.Builder
		n := 0
		for ; n < len(files) && files[n].repo == files[0].repo; n++ {
			objects.WriteString(files[n].object + "\n")
		}
		in := invocation{repo: files[0].repo, args: []string{"cat-file", "--batch=", "--buffer"}, input: objects.String()}
		if err := in.stream(ctx, func(r *bufio.Reader) error { return writeBlobs(w, files[:n], r) }); err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

// writeBlobs reads each blob between its empty header line and the line end that follows it.
func writeBlobs(w *writer, files []file, r *bufio.Reader) error {
	lineEnd := func(f *file) error {
		if b, err := r.ReadByte(); err != nil || b != '\n' {
			return fmt.Errorf("git did not give the content of %.200q", f.path)
		}
		return nil
	}
	for i := range files {
		f := &files[i]
		if err := lineEnd(f); err != nil {
			return err
		}
		if err := w.create(f, r); err != nil {
			return err
		}
		if err := lineEnd(f); err != nil {
			return err
		}
	}
	return nil
}
