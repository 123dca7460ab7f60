// Package outbox keeps a job's outcome on disk until its tracker has it.
//
// An entry is a directory with one file. Whoever sends it holds a lock on the directory, which the
// kernel drops if that process dies: an entry is never sent twice at once, and never stays stuck.
package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/durable"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// abandonedAfter is when a directory without its file can only be what a crash left.
const abandonedAfter = time.Hour

// Outbox is the outbox directory under the policy's state_dir.
type Outbox struct {
	policy *policy.Policy
	dir    string
}

// Open touches nothing on disk.
func Open(p *policy.Policy) *Outbox {
	return &Outbox{policy: p, dir: filepath.Join(p.StateDir, "outbox")}
}

// Put returns once the delivery is on disk. The caller holds the entry until Send or Close.
func (o *Outbox) Put(d tracker.Delivery) (*Entry, error) {
	if d.Time.IsZero() {
		d.Time = time.Now()
	}
	d.Version = max(d.Version, 1)
	// Names sort by age, so that older outcomes are sent first.
	name := d.Time.UTC().Format("20060102T150405.000") + "-" + strings.ToLower(rand.Text()[:10])
	e := &Entry{Name: name, box: o, record: record{Version: version, Destinations: destinations(o.policy, &d), Delivery: d}}
	if err := e.create(); err != nil {
		e.Close()
		_ = os.RemoveAll(e.dir())
		return nil, fmt.Errorf("store the outcome in the outbox (is the disk of state_dir full?): %w", err)
	}
	return e, nil
}

func (e *Entry) create() error {
	if err := os.MkdirAll(e.dir(), 0o700); err != nil {
		return err
	}
	if err := e.acquire(true); err != nil {
		return err
	}
	return errors.Join(e.save(), durable.SyncDir(e.box.dir), durable.SyncDir(e.box.policy.StateDir))
}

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
func (o *Outbox) List() ([]Status, error) {
	names, err := os.ReadDir(o.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the outbox, which only root can: %w", err)
	}
	var list []Status
	for _, name := range names {
		e := &Entry{Name: name.Name(), box: o}
		if err := e.load(); name.IsDir() && !errors.Is(err, fs.ErrNotExist) {
			list = append(list, e.status(err))
		}
	}
	return list, nil
}

// SendAll sends each entry that no other process holds, oldest first. log may be nil.
func (o *Outbox) SendAll(ctx context.Context, log func(string)) ([]Status, error) {
	o.sweep()
	waiting, err := o.List()
	if err != nil {
		return nil, err
	}
	retryFor := o.policy.Tracker.RetryFor.Duration
	var results []Status
	for _, status := range waiting {
		if ctx.Err() != nil {
			return results, context.Cause(ctx)
		}
		e := &Entry{Name: status.Name, box: o}
		err := e.take()
		if errors.Is(err, fs.ErrNotExist) {
			continue // another process has sent it
		}
		if status.Busy = errors.Is(err, errBusy); status.Busy {
			results = append(results, status)
			continue
		}
		if err == nil {
			err = e.send(ctx, retryFor, log)
		}
		status = e.status(err)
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
func (o *Outbox) Discard(name string) error {
	e := &Entry{Name: name, box: o}
	err := fs.ErrNotExist
	if filepath.Base(name) == name && !strings.HasPrefix(name, ".") && name != "/" {
		err = e.acquire(false)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the outbox has no entry %q: see `triagebox deliver --list`", name)
	}
	if err != nil {
		return err
	}
	defer e.Close()
	return e.remove()
}

// sweep removes the directories of entries that a crash caught before they were written.
func (o *Outbox) sweep() {
	names, _ := os.ReadDir(o.dir) // List reports the error
	for _, name := range names {
		e := &Entry{Name: name.Name(), box: o}
		if info, err := name.Info(); err != nil || time.Since(info.ModTime()) < abandonedAfter || e.acquire(false) != nil {
			continue
		}
		if _, err := os.Lstat(e.file()); errors.Is(err, fs.ErrNotExist) {
			_ = e.remove()
		}
		e.Close()
	}
}
