// Package outbox keeps a job's outcome on disk until its tracker has it.
//
// An entry is a directory with one file. Whoever sends it holds a lock on the directory, which the
// kernel drops if that process dies: an entry is never sent twice at once, and never stays stuck.
package outbox

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"triagebox/internal/durable"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// Outbox is the outbox directory under the policy's state_dir.
type Outbox struct {
	Policy *policy.Policy
	Dir    string
}

// Open touches nothing on disk.
func Open(p *policy.Policy) *Outbox {
	return &Outbox{Policy: p, Dir: filepath.Join(p.StateDir, "outbox")}
}

// Put returns once the delivery is on disk. The caller holds the entry until Send or Close.
func (o *Outbox) Put(d tracker.Delivery) (*Entry, error) {
	if d.Time.IsZero() {
		d.Time = time.Now()
	}
	d.Version = max(d.Version, 1)
	// Names sort by age, so that older outcomes are sent first.
	name := d.Time.UTC().Format("20060102T150405.000") + "-" + strings.ToLower(rand.Text()[:10])
	e := &Entry{Name: name, Box: o, Record: record{Version: Version, Destinations: destinations(o.Policy, &d), Delivery: d}}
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
	if err := e.Acquire(true); err != nil {
		return err
	}
	return errors.Join(e.save(), durable.Sync(e.Box.Dir, ".", ".."))
}
