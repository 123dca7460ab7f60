package outbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"triagebox/internal/durable"
	"triagebox/internal/flock"
	"triagebox/internal/host/trackers"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// Version is that of an entry's file.
const Version = 1

// ErrBusy is what Acquire gives when it does not wait.
var ErrBusy = errors.New("another process is sending this entry")

// A record is an entry's file. It can hold an MCP tracker's token, so only root may read it.
type record struct {
	Version int `json:"version"`
	// Destinations says where the policy of that time sent things: see destinations.
	Destinations map[string]string `json:"destinations"`
	Delivery     tracker.Delivery  `json:"delivery"`
	// Advisory is Delivery.Advisory as the dossier signed it. As nested JSON it would be reformatted.
	Advisory []byte `json:"advisory,omitzero"`
	// Posted says that the tracker has its part, and only held calls may be left.
	Posted    bool   `json:"posted,omitzero"`
	LastError string `json:"last_error,omitzero"`
}

// Entry is a stored delivery.
type Entry struct {
	Name string
	// Tracker may be set to the job's own.
	Tracker tracker.Tracker

	Box    *Outbox
	lock   *os.File
	Record record
}

// Send delivers the entry and removes it, trying for as long as tracker.retry_for allows. After an
// error the entry stays for `triagebox deliver`. Either way it is released. log may be nil.
func (e *Entry) Send(ctx context.Context, log func(string)) error {
	return e.SendFor(ctx, e.Box.Policy.Tracker.RetryFor.Duration, log)
}

// Close releases the entry, and leaves it on disk. It is safe to repeat.
func (e *Entry) Close() {
	if e.lock != nil {
		flock.Release(e.lock)
		e.lock = nil
	}
}

// SendFor is Send with a time of its own.
func (e *Entry) SendFor(ctx context.Context, retryFor time.Duration, log func(string)) error {
	if e.lock == nil {
		return errors.New("the outbox entry was already released")
	}
	defer e.Close()
	err := retry.Plan{For: retryFor, Log: log}.Do(ctx, func() error {
		err := e.attempt(ctx)
		if err == nil {
			return nil
		}
		e.Record.LastError = text.Line(text.PlainCause(err.Error()), 1000)
		if saveErr := e.save(); saveErr != nil {
			return fmt.Errorf("%w (and the progress could not be saved: %w)", err, saveErr)
		}
		return err
	})
	if err != nil {
		return err
	}
	e.Record.LastError = ""
	return e.Remove()
}

func (e *Entry) attempt(ctx context.Context) error {
	p, r := e.Box.Policy, &e.Record
	if err := checkDestinations(r.Destinations, destinations(p, &r.Delivery)); err != nil {
		return err
	}
	if !r.Posted {
		if e.Tracker == nil {
			e.Tracker = trackers.Open(p, trackers.Job{Access: r.Delivery.Access})
		}
		if err := e.Tracker.Deliver(ctx, &r.Delivery); err != nil {
			return err
		}
		if r.Posted = true; len(r.Delivery.Calls) > 0 {
			_ = e.save() // if this fails, only a crash in the next step makes it matter
		}
	}
	return trackers.SendCalls(ctx, p, &r.Delivery)
}

func (e *Entry) dir() string { return filepath.Join(e.Box.Dir, e.Name) }

// File holds the entry.
func (e *Entry) File() string { return filepath.Join(e.dir(), "delivery.json") }

// Acquire locks the entry.
func (e *Entry) Acquire(wait bool) error {
	f, err := os.OpenFile(e.dir(), os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	how := flock.Exclusive
	if !wait {
		how |= flock.NoWait
	}
	if err := flock.Lock(f, how); err != nil {
		f.Close()
		if errors.Is(err, flock.ErrHeld) {
			return ErrBusy
		}
		return err
	}
	e.lock = f
	return nil
}

func (e *Entry) save() error {
	r := e.Record
	r.Advisory, r.Delivery.Advisory = r.Delivery.Advisory, nil
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return durable.WriteFile(e.File(), data, nil)
}

// Remove deletes the entry.
func (e *Entry) Remove() error {
	if err := errors.Join(os.RemoveAll(e.dir()), durable.Sync(e.Box.Dir, ".")); err != nil {
		return fmt.Errorf("remove the outbox entry: %w", err)
	}
	return nil
}
