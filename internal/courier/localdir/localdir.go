// Package localdir reads a directory of the host that a courier can't see, by asking root to open each file.
package localdir

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/courier/couriermsg"
)

// ErrTooLarge says that a copy passed its limit.
var ErrTooLarge = errors.New("too large")

// Dir is one directory that root has opened. It is safe for concurrent use.
type Dir struct {
	top    couriermsg.Top
	socket *os.File
	turn   *sync.Mutex
}

// New returns the errand's first directory.
func New(socket *os.File) Dir {
	_ = unix.SetNonblock(int(socket.Fd()), false) // root answers at once, and a bad socket fails when it is used
	return Dir{couriermsg.SourceTop, socket, new(sync.Mutex)}
}

// At returns another of the errand's directories.
func (d Dir) At(top couriermsg.Top) Dir { return Dir{top, d.socket, d.turn} }

// Open opens a regular file.
func (d Dir) Open(name string) (*os.File, error) {
	fd, err := d.ask(name)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (d Dir) ask(name string) (fd int, err error) {
	d.turn.Lock()
	defer d.turn.Unlock()
	if _, err := d.socket.Write(append([]byte{byte(d.top)}, name...)); err != nil {
		return 0, err
	}
	errno, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, _, _, _, err = unix.Recvmsg(int(d.socket.Fd()), errno, rights, unix.MSG_CMSG_CLOEXEC) //nolint:dogsled // both lengths are fixed
	}
	if err != nil {
		return 0, err
	}
	if errno[0] != 0 {
		return 0, syscall.Errno(errno[0])
	}
	header, data, _, err := unix.ParseOneSocketControlMessage(rights)
	if err != nil {
		return 0, io.ErrUnexpectedEOF
	}
	fds, err := unix.ParseUnixRights(&unix.SocketControlMessage{Header: header, Data: data})
	if err != nil || len(fds) != 1 {
		return 0, io.ErrUnexpectedEOF
	}
	return fds[0], nil
}

// List returns a directory's entries in order of name.
func (d Dir) List(name string) (entries []couriermsg.Entry, err error) {
	f, err := d.Open(name + "/.") // the dot makes root refuse a file
	if err != nil {
		return nil, err
	}
	defer f.Close()
	err = json.NewDecoder(io.NewSectionReader(f, 0, math.MaxInt64)).Decode(&entries)
	slices.SortFunc(entries, func(a, b couriermsg.Entry) int { return bytes.Compare(a.Name, b.Name) })
	return entries, err
}

// Copy copies the directories and regular files that wanted picks to dest, up to limit bytes.
func (d Dir) Copy(ctx context.Context, dest string, limit int64, wanted func(name string) bool) error {
	for todo := []string{"."}; len(todo) > 0; todo = todo[1:] {
		entries, err := d.List(todo[0])
		if err := errors.Join(err, context.Cause(ctx), os.MkdirAll(filepath.Join(dest, todo[0]), 0o700)); err != nil {
			return err
		}
		for _, entry := range entries {
			switch name := path.Join(todo[0], string(entry.Name)); {
			case !wanted(name):
			case entry.Mode.IsDir():
				todo = append(todo, name)
			case entry.Mode.IsRegular():
				if limit -= entry.Size; limit < 0 {
					return ErrTooLarge
				}
				if err := d.copyFile(name, filepath.Join(dest, name), entry.Size); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (d Dir) copyFile(name, dest string, size int64) error {
	in, err := d.Open(name)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(dest)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, io.LimitReader(in, size))
	return errors.Join(err, out.Close())
}
