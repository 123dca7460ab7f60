package guest

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"triagebox/internal/dirstack"
)

// Unpack reads an earlier job's zip archive from stdin and unpacks it under dir.
func Unpack(dir string, stdin io.Reader, notes io.Writer) error {
	// A zip archive is read from its end, so it must be stored first.
	spool, err := os.CreateTemp("", "artifacts")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	size, err := io.Copy(spool, stdin)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(spool, size)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return fmt.Errorf("can't read the archive: %w", err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	dirs := dirstack.New(root)
	defer dirs.Close()
	for _, f := range archive.File {
		if !filepath.IsLocal(f.Name) {
			fmt.Fprintf(notes, "%q: left out, since it is not inside %s\n", f.Name, dir)
		} else if err := unpackEntry(root, dirs, f); err != nil {
			return fmt.Errorf("can't unpack %s: %w", f.Name, err)
		}
	}
	return nil
}

func unpackEntry(root *os.Root, dirs *dirstack.Stack, f *zip.File) error {
	name := path.Clean(f.Name)
	if dir, base, err := dirs.Parent(name); err == nil { // which saves opening each directory of the path again
		root, name = dir, base
	}
	if f.Mode().IsDir() {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	in, err := f.Open()
	if err != nil {
		return err
	}
	defer in.Close()
	if f.Mode()&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(in, 4096))
		if err != nil {
			return err
		}
		return root.Symlink(string(target), name)
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.Mode().Perm()|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
