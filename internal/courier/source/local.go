package source

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A directory is a local origin.
type directory struct {
	root *os.Root
	// skip is compared by inode, so that a path given through a link or a bind mount still matches.
	skip    []fs.FileInfo
	special []string

	// sums holds the hash of each file. It is nil when a commit names the tree.
	sums map[string][]byte
	mu   sync.Mutex
}

func copyDirectory(ctx context.Context, t *tree, dir, dest string, opts Options) (Info, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Info{}, fmt.Errorf("the source must be a directory that can be read: %w", err)
	}
	defer func() { _ = root.Close() }()
	d := &directory{root: root}
	for _, name := range append([]string{dest, opts.Scratch}, opts.Skip...) {
		if info, err := os.Stat(name); err == nil {
			d.skip = append(d.skip, info)
		}
	}
	if err := d.plan(ctx, t, "."); err != nil {
		return Info{}, err
	}
	t.notice("sockets, pipes and devices were left out", d.special)
	if opts.History {
		t.notices = append(t.notices, "source.history does not apply to a local directory: there is no .git")
	}
	commit := headCommit(dir)
	if commit == "" {
		d.sums = make(map[string][]byte, len(t.files))
	}
	if err := t.write(ctx, dest, opts.Owner, d.fill); err != nil {
		return Info{}, err
	}
	if commit == "" {
		commit = d.digest(t.files)
	}
	return Info{Commit: commit}, nil
}

func (d *directory) plan(ctx context.Context, t *tree, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := d.list(dir)
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	for _, info := range entries {
		if slices.ContainsFunc(d.skip, func(skip fs.FileInfo) bool { return os.SameFile(skip, info) }) {
			continue
		}
		if err := d.planEntry(ctx, t, path.Join(dir, info.Name()), info); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) list(dir string) ([]fs.FileInfo, error) {
	f, err := d.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	entries, err := f.Readdir(0)
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}

func (d *directory) planEntry(ctx context.Context, t *tree, name string, info fs.FileInfo) error {
	f := file{path: name, size: info.Size()}
	switch mode := info.Mode(); {
	case mode.IsDir():
		if kept, err := t.addDir(name); !kept {
			return err
		}
		return d.plan(ctx, t, name)
	case mode&fs.ModeSymlink != 0:
		f.kind = symlink
	case !mode.IsRegular():
		kept, err := t.admit(name, false)
		if kept {
			d.special = append(d.special, name)
		}
		return err
	case mode&0o100 != 0:
		f.kind = executable
	}
	return t.addFile(f)
}

func (d *directory) fill(ctx context.Context, w *writer, files []file) error {
	for i := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := d.copy(w, &files[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) copy(w *writer, f *file) error {
	content, err := d.open(f)
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	defer func() { _ = content.Close() }()
	if d.sums == nil {
		return w.create(f, content)
	}
	sum := sha256.New()
	err = w.create(f, io.TeeReader(content, sum))
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sums[f.path] = sum.Sum(nil)
	return err
}

func (d *directory) open(f *file) (io.ReadCloser, error) {
	if f.kind == symlink {
		target, err := d.root.Readlink(f.path)
		f.size = int64(len(target))
		return io.NopCloser(strings.NewReader(target)), err
	}
	// A file that has become a pipe since it was listed must not block the job.
	return d.root.OpenFile(f.path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// digest covers each file's path, kind and content, in the order of the walk.
func (d *directory) digest(files []file) string {
	sum := sha256.New()
	for _, f := range files {
		sum.Write(fmt.Appendf(nil, "%d %x %s\x00", f.kind, d.sums[f.path], f.path))
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}
