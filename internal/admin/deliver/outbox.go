// Package deliver lists, sends and discards what waits in the outbox.
package deliver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/host/outbox"
	"triagebox/internal/retry"
)

// abandonedAfter is when a directory without its file can only be what a crash left.
const abandonedAfter = time.Hour

// Status describes an entry.
type Status struct {
	Name, ReportID string
	// Outcome is the verdict, or "not triaged".
	Outcome string
	// Problem is why the entry is still there, and is empty if nothing has gone wrong.
	Problem string
	// Delivered means that this call sent it. Busy means that another process holds it.
	Delivered, Busy bool
}

// List returns the entries, oldest first.
func List(o *outbox.Outbox) ([]Status, error) {
	names, err := os.ReadDir(o.Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the outbox, which only root can: %w", err)
	}
	var list []Status
	for _, name := range names {
		e := &outbox.Entry{Name: name.Name(), Box: o}
		if err := load(e); name.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			list = append(list, statusOf(e, err))
		}
	}
	return list, nil
}

// SendAll sends each entry that no other process holds, oldest first. log may be nil.
func SendAll(ctx context.Context, o *outbox.Outbox, log func(string)) ([]Status, error) {
	sweep(o)
	waiting, err := List(o)
	if err != nil {
		return nil, err
	}
	retryFor := o.Policy.Tracker.RetryFor.Duration
	var results []Status
	for _, status := range waiting {
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		e := &outbox.Entry{Name: status.Name, Box: o}
		err := take(e)
		if errors.Is(err, fs.ErrNotExist) {
			continue // another process has sent it
		}
		if status.Busy = errors.Is(err, outbox.ErrBusy); status.Busy {
			results = append(results, status)
			continue
		}
		if err == nil {
			err = e.SendFor(ctx, retryFor, log)
		}
		status = statusOf(e, err)
		status.Delivered = err == nil
		results = append(results, status)
		if transient, ok := errors.AsType[*retry.Transient](err); ok {
			if transient.RetryAfter > 0 {
				return append(results, leftWaiting(waiting, status.Name)...), nil
			}
			retryFor = 0 // the tracker is down: the others get one attempt each
		}
	}
	return results, nil
}

// leftWaiting lists the entries after the one for which the tracker asked for a long pause.
func leftWaiting(all []Status, after string) (rest []Status) {
	for _, status := range all {
		if status.Name > after {
			status.Problem = "not tried, since the tracker asked for a pause"
			rest = append(rest, status)
		}
	}
	return rest
}

// Discard removes an entry without sending it.
func Discard(o *outbox.Outbox, name string) error {
	e := &outbox.Entry{Name: name, Box: o}
	err := fs.ErrNotExist
	if filepath.Base(name) == name && !strings.HasPrefix(name, ".") && name != "/" {
		err = e.Acquire(false)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the outbox has no entry %q: see `triagebox deliver --list`", name)
	}
	if err != nil {
		return err
	}
	defer e.Close()
	return e.Remove()
}

// sweep removes the directories of entries that a crash caught before they were written.
func sweep(o *outbox.Outbox) {
	names, _ := os.ReadDir(o.Dir) // List reports the error
	for _, name := range names {
		e := &outbox.Entry{Name: name.Name(), Box: o}
		if info, err := name.Info(); err != nil || time.Since(info.ModTime()) < abandonedAfter || e.Acquire(false) != nil {
			continue
		}
		if _, err := os.Lstat(e.File()); errors.Is(err, fs.ErrNotExist) {
			_ = e.Remove()
		}
		e.Close()
	}
}
