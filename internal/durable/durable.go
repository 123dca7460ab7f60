// Package durable writes files so that a crash leaves either the old content or the new.
package durable

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// WriteFile replaces name, and returns once the content is on disk. The file has mode 0600 unless
// prepare, which may be nil, changes it.
func WriteFile(name string, data []byte, prepare func(*os.File) error) error {
	return write(name, data, prepare, os.Rename)
}

// Create is WriteFile, except that it fails with fs.ErrExist rather than replace a file.
func Create(name string, data []byte) error { return write(name, data, nil, os.Link) }

// Replace is WriteFile without the wait for the disk, for a file that need not outlast the boot.
func Replace(name string, data []byte) error { return swapIn(name, data, nil, os.Rename) }

func write(name string, data []byte, prepare func(*os.File) error, place func(from, to string) error) error {
	flush := func(f *os.File) error {
		if prepare != nil {
			if err := prepare(f); err != nil {
				return err
			}
		}
		return f.Sync()
	}
	if err := swapIn(name, data, flush, place); err != nil {
		return err
	}
	return Sync(filepath.Dir(name), ".")
}

// swapIn makes the file whole under another name, and then gives it its own.
func swapIn(name string, data []byte, prepare func(*os.File) error, place func(from, to string) error) error {
	f, err := os.CreateTemp(filepath.Dir(name), ".partial-")
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil && prepare != nil {
		err = prepare(f)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = place(f.Name(), name)
	}
	_ = os.Remove(f.Name()) // only a rename has taken it away
	return err
}

// Sync returns once those of the names in dir that exist are on disk. Together they wait for it only once.
func Sync(dir string, names ...string) error {
	var all errgroup.Group
	for _, name := range names {
		all.Go(func() error {
			f, err := os.Open(filepath.Join(dir, name))
			if errors.Is(err, os.ErrNotExist) {
				return nil
			} else if err != nil {
				return err
			}
			return errors.Join(f.Sync(), f.Close())
		})
	}
	return all.Wait()
}
