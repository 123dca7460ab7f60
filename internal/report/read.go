package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// ReadFile reads a report without parsing it. It refuses a link, since whoever can write to the
// directory could aim one at a credential.
func ReadFile(path string) (Raw, error) { return read(path, syscall.O_NOFOLLOW) }

// ReadNamedFile is ReadFile for a path that the user typed, which may be a link.
func ReadNamedFile(path string) (Raw, error) { return read(path, 0) }

// read judges the file that it has opened, which nobody can swap. O_NONBLOCK keeps a FIFO from holding it up.
func read(path string, flags int) (Raw, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY|flags, 0)
	if errors.Is(err, syscall.ELOOP) {
		return Raw{}, fmt.Errorf("the report %q is a link; put the file itself there", path)
	} else if err != nil {
		return Raw{}, fmt.Errorf("read the report: %w", err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return Raw{}, errors.Join(fmt.Errorf("the report %q is not a regular file; save it to one first", path), err)
	}
	data, err := io.ReadAll(io.LimitReader(f, MaxRawSize+1))
	if err != nil {
		return Raw{}, fmt.Errorf("read the report: %w", err)
	}
	if len(data) > MaxRawSize {
		return Raw{}, fmt.Errorf("%q: %w", path, ErrTooLarge)
	}
	return Raw{Name: filepath.Base(path), Data: data}, nil
}
