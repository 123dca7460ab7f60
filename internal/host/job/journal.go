package job

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"triagebox/internal/durable"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/junit"
	"triagebox/internal/host/outbox"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// Files in a job's directory.
const (
	journalFile   = "journal.json"
	supervisorLog = "supervisor.log"
	// ballastFile holds disk space back, so that a job can still seal and queue its advisory on a full disk.
	ballastFile = "ballast"
	ballastSize = 4 << 20
)

// journal is what to seal and deliver if the job ended now. The supervisor rewrites it as it learns
// more, so that whoever finds the directory after a crash can finish the work.
type journal struct {
	Version   int               `json:"version"`
	Policy    *policy.Policy    `json:"policy"`
	Predicate dossier.Predicate `json:"predicate"`
	// Delivery is nil when the tracker is owed nothing.
	Delivery *tracker.Delivery `json:"delivery,omitzero"`
}

const journalVersion = 1

func (j *journal) save(d Dir) error {
	j.Version = journalVersion
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if err := durable.Replace(d.Path(journalFile), data); err != nil {
		return fmt.Errorf("can't write the job's state: %w; free some space under state_dir", err)
	}
	return nil
}

// settle seals the results and queues the delivery. The entry is nil when there is nothing to send.
func (j *journal) settle(d Dir) (entry *outbox.Entry, err error) {
	if !d.Sealed() {
		if err := j.seal(d); err != nil {
			return nil, fmt.Errorf("can't seal the dossier: %w", err)
		}
		logSummary(d, j.Predicate)
	}
	if j.Delivery != nil {
		j.Delivery.Time = j.Predicate.Ended
		if entry, err = outbox.Open(j.Policy).Put(*j.Delivery); err != nil {
			return nil, fmt.Errorf("can't store the advisory for delivery: %w", err)
		}
	}
	_ = os.Remove(d.Path(journalFile)) // if it stays, the delivery is repeated, which is harmless
	return entry, nil
}

func (j *journal) seal(d Dir) error {
	if j.Predicate.Ended.IsZero() {
		j.Predicate.Ended = time.Now().UTC()
	}
	if j.Predicate.Kind == dossier.KindDrill {
		data, err := junit.Marshal(j.Predicate)
		if err := errors.Join(err, os.WriteFile(filepath.Join(d.Results(), junit.File), data, 0o644), noteDrill(j.Policy, &j.Predicate)); err != nil {
			return err
		}
	}
	key, err := dossier.LoadKey(d.stateDir())
	if err != nil {
		return err
	}
	return dossier.Seal(d.Results(), j.Predicate, key)
}

// recover settles what a dead supervisor could not. The caller holds the directory's lock.
func (d Dir) recover(ctx context.Context, send bool) error {
	data, err := os.ReadFile(d.Path(journalFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var j journal
	if err != nil || json.Unmarshal(data, &j) != nil {
		return err // a journal that a power cut tore holds nothing to finish
	}
	_ = os.Remove(d.Path(ballastFile))
	if j.Predicate.Verdict == "" && !d.Sealed() { // an advisory that the journal doesn't know may be half written
		files, _ := filepath.Glob(filepath.Join(d.Results(), "advisory.*"))
		for _, f := range files {
			_ = os.Remove(f)
		}
	}
	entry, err := j.settle(d)
	if entry == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if !send {
		cancel()
	}
	_ = entry.Send(ctx, func(string) {}) // what is not sent stays in the outbox for `triagebox deliver`
	return nil
}
