package source

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
	// prefix is empty at the top, and otherwise ends in a slash.
	prefix string
	depth  int
}

func checkOut(ctx context.Context, t *tree, origin Origin, dest string, opts Options) (Info, error) {
	if !isProjectPath(origin.Project) {
		return Info{}, fmt.Errorf("%.200q is not a project's path: write it as GROUP/NAME", origin.Project)
	}
	if origin.Commit != "" && !isObjectID(strings.ToLower(origin.Commit)) {
		return Info{}, fmt.Errorf("%w: %.80q is not a full commit id", ErrNoRef, origin.Commit)
	}
	scratch, err := os.MkdirTemp(opts.Scratch, "git-")
	if err != nil {
		return Info{}, fmt.Errorf("make room for the download: %w", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	r, err := newRemote(origin, opts.MaxSize, scratch)
	if err != nil {
		return Info{}, err
	}

	top := module{project: origin.Project}
	if top.commit, err = r.resolve(ctx, top.project, cmp.Or(origin.Commit, origin.Ref, "HEAD")); err != nil {
		return Info{}, err
	}
	gitDir := filepath.Join(scratch, "top")
	if opts.History {
		gitDir = filepath.Join(dest, ".git")
	}
	if top.repo, err = r.fetch(ctx, top.project, top.commit, gitDir, opts.History); err != nil {
		return Info{}, err
	}
	c := &checkout{tree: t, remote: r, scratch: scratch, submodules: opts.Submodules}
	if err := c.plan(ctx, top); err != nil {
		return Info{}, err
	}
	t.notice("submodules are empty, since source.submodules is off", c.unfetched)
	t.notice("submodules that are not on this GitLab are empty", c.foreign)
	if err := t.write(ctx, dest, opts.Owner, fillFromGit); err != nil {
		return Info{}, err
	}
	if opts.History {
		err = keepHistory(ctx, t, top, opts.Owner)
	}
	return Info{Commit: top.commit, WebURL: r.webURL(top.project)}, err
}

func (c *checkout) plan(ctx context.Context, m module) error {
	var links []gitlink
	list := invocation{repo: m.repo, args: []string{"ls-tree", "-r", "-t", "-l", "-z", m.commit + "^{commit}"}}
	err := list.stream(ctx, func(r *bufio.Reader) error {
		for {
			record, err := r.ReadSlice(0)
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return fmt.Errorf("list the files of %s: %w", m.project, err)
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
		return fmt.Errorf("git listed an entry of %s as %.200q", m.project, record)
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
	if f.size, err = strconv.ParseInt(fields[3], 10, 64); err != nil {
		return fmt.Errorf("%s lacks the content of %.200q: check the repository with git fsck", m.project, name)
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
		in := invocation{repo: files[0].repo, args: []string{"cat-file", "--batch=", "--buffer"}, stdin: strings.NewReader(objects.String())}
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
