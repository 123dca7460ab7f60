// Package dirstack reaches the directories of a tree without following links, in time that doesn't grow
// with their depth. An os.Root alone opens every directory of a path again for each file.
package dirstack

import (
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Stack keeps open the directories on the way to the last one that was asked for. It serves one goroutine.
type Stack struct {
	// Hide, if set, picks the entries that are treated as absent.
	Hide  func(fs.FileInfo) bool
	names []string
	dirs  []*os.Root
}

// New starts at top, which stays the caller's to close.
func New(top *os.Root) *Stack { return &Stack{names: []string{"."}, dirs: []*os.Root{top}} }

// Close closes what the stack opened.
func (s *Stack) Close() { s.keep(1) }

func (s *Stack) keep(depth int) {
	for _, dir := range s.dirs[depth:] {
		_ = dir.Close()
	}
	s.names, s.dirs = s.names[:depth], s.dirs[:depth]
}

// Parent returns the directory that holds name, and name's last part. It stays open until the next call.
func (s *Stack) Parent(name string) (dir *os.Root, base string, err error) {
	for depth := 1; ; depth++ {
		part, rest, more := strings.Cut(name, "/")
		if !more || depth < len(s.names) && s.names[depth] != part {
			s.keep(depth)
		}
		if !more {
			return s.dirs[depth-1], name, nil
		}
		if depth == len(s.dirs) {
			if err := s.enter(s.dirs[depth-1], part); err != nil {
				return nil, "", err
			}
		}
		name = rest
	}
}

func (s *Stack) enter(parent *os.Root, name string) error {
	dir, err := parent.OpenRoot(name + "/.") // with the dot, a pipe of that name fails and doesn't block
	if err != nil {
		return err
	}
	info, err := dir.Stat(".")
	if err == nil {
		err = s.check(parent, name, info)
	}
	if err != nil {
		_ = dir.Close()
		return err
	}
	s.names, s.dirs = append(s.names, name), append(s.dirs, dir)
	return nil
}

// Open opens a regular file or a directory for reading.
func (s *Stack) Open(name string) (*os.File, fs.FileInfo, error) {
	dir, base, err := s.Parent(name)
	if err != nil {
		return nil, nil, err
	}
	f, err := dir.OpenFile(base, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = s.check(dir, base, info)
	}
	if err != nil {
		_ = f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// check judges what was opened, so that no change in between can put something else in its place.
func (s *Stack) check(dir *os.Root, name string, opened fs.FileInfo) error {
	switch entry, err := dir.Lstat(name); {
	case err != nil:
		return err
	case !os.SameFile(entry, opened):
		return &fs.PathError{Op: "open", Path: name, Err: syscall.ELOOP}
	case !opened.IsDir() && !opened.Mode().IsRegular():
		return &fs.PathError{Op: "open", Path: name, Err: syscall.EINVAL}
	case s.Hide != nil && s.Hide(opened):
		return &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
	}
	return nil
}
