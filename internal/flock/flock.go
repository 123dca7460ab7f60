// Package flock takes advisory locks on files and directories. The kernel drops a lock when its holder
// dies, so a lock also says who is still alive.
package flock

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// Mode is Shared or Exclusive, with NoWait added to give up at once.
type Mode int

// The modes.
const (
	Shared    Mode = syscall.LOCK_SH
	Exclusive Mode = syscall.LOCK_EX
	NoWait    Mode = syscall.LOCK_NB
)

// ErrHeld is what a lock with NoWait wraps when another holder is in its way.
const ErrHeld = syscall.EWOULDBLOCK

// Lock locks an open file.
func Lock(f *os.File, mode Mode) error {
	for {
		err := syscall.Flock(int(f.Fd()), int(mode))
		if err == nil {
			return nil
		}
		if !errors.Is(err, syscall.EINTR) {
			return &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
		}
	}
}

// Open opens path for reading, and locks it.
func Open(path string, mode Mode) (*os.File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := Lock(f, mode); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Release unlocks and closes f. Closing alone can leave the lock with a child that is between fork and exec.
func Release(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	f.Close()
}

// Wait is Open for a caller that may give up. It polls, since a wait in the kernel can't be cancelled.
func Wait(ctx context.Context, path string, mode Mode) (*os.File, error) {
	for {
		f, err := Open(path, mode|NoWait)
		if !errors.Is(err, ErrHeld) {
			return f, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}
