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

	"golang.org/x/sys/unix"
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

// maxWait is far longer than any holder needs, so one that takes it has been stopped.
const maxWait = 2 * time.Minute

var errStuck = errors.New("another process has held it for two minutes; `lslocks` shows which")

// Lock locks an open file. After an error the caller must close it.
func Lock(f *os.File, mode Mode) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), maxWait, errStuck)
	defer cancel()
	return LockUntil(ctx, f, mode)
}

// LockUntil is Lock for a caller with a deadline of its own.
func LockUntil(ctx context.Context, f *os.File, mode Mode) error {
	err := take(int(f.Fd()), mode|NoWait)
	if errors.Is(err, ErrHeld) && mode&NoWait == 0 {
		err = await(ctx, f, mode)
	}
	if err != nil {
		return &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
	return nil
}

// await uses a copy of the descriptor, since a wait in the kernel can't be cancelled. One that is left behind
// drops the lock as soon as it has it.
func await(ctx context.Context, f *os.File, mode Mode) error {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	taken := make(chan error, 1)
	go func() { taken <- errors.Join(take(fd, mode), unix.Close(fd)) }()
	select {
	case err := <-taken:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func take(fd int, mode Mode) error {
	for {
		if err := syscall.Flock(fd, int(mode)); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

// Open opens path for reading, and locks it.
func Open(path string, mode Mode) (*os.File, error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), maxWait, errStuck)
	defer cancel()
	return Wait(ctx, path, mode)
}

// Release unlocks and closes f. Closing alone can leave the lock with a child that is between fork and exec.
func Release(f *os.File) {
	_ = syscall.Flock(int(f.Fd()), syscall.LOCK_UN)
	f.Close()
}

// Wait is Open for a caller with a deadline of its own.
func Wait(ctx context.Context, path string, mode Mode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a FIFO of that name would block
	if err != nil {
		return nil, err
	}
	if err := LockUntil(ctx, f, mode); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}
