package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"path"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/localdir"
)

// A directory is a local origin.
type directory struct {
	files   localdir.Dir
	special []string
}

func copyDirectory(ctx context.Context, t *tree, files localdir.Dir) (info couriermsg.SnapshotInfo, err error) {
	d := &directory{files: files}
	if err := d.plan(ctx, t, "."); err != nil {
		return info, err
	}
	t.notice("sockets, pipes and devices were left out", d.special)
	info.Commit, info.Ref = readHead(files)
	if err = t.write(ctx, d.fill); info.Commit == "" {
		info.Commit = "sha256:" + t.digest(nil)
	}
	return info, err
}

func (d *directory) plan(ctx context.Context, t *tree, dir string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	entries, err := d.files.List(dir)
	if err != nil {
		return fmt.Errorf("read the source: %w", err)
	}
	for _, entry := range entries {
		if err := d.planEntry(ctx, t, path.Join(dir, string(entry.Name)), entry); err != nil {
			return err
		}
	}
	return nil
}

func (d *directory) planEntry(ctx context.Context, t *tree, name string, entry couriermsg.Entry) error {
	f := file{path: name, size: entry.Size}
	switch mode := entry.Mode; {
	case mode.IsDir():
		if kept, err := t.addDir(name); !kept {
			return err
		}
		return d.plan(ctx, t, name)
	case mode&fs.ModeSymlink != 0:
		f.kind, f.target, f.size = symlink, entry.Target, int64(len(entry.Target))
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
	sum := sha256.New()
	err = w.create(f, io.TeeReader(content, sum))
	f.object = hex.EncodeToString(sum.Sum(nil))
	return err
}

func (d *directory) open(f *file) (io.ReadCloser, error) {
	if f.kind == symlink {
		return io.NopCloser(bytes.NewReader(f.target)), nil
	}
	return d.files.Open(f.path)
}
