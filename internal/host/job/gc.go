package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"triagebox/internal/host/sandbox"
)

// Reaped says what Reap found.
type Reaped struct {
	Dead, Live int
	// Lost tells of each dead job that had no journal.
	Lost []error
}

// Reap finishes and removes the jobs whose supervisors have died or hang.
func Reap(ctx context.Context, stateDir string) (r Reaped, err error) {
	dirs, _ := filepath.Glob(filepath.Join(stateDir, "jobs", "*"))
	for _, dir := range dirs {
		if Dir(dir).killIfHung(ctx) {
			if held, err := lock(dir, true); err == nil { // it has gone
				held.Close()
			}
		}
	}
	leftOver, err := survey(stateDir, func(live int) error { r.Live = live; return nil })
	if err != nil {
		return r, err
	}
	r.Dead = len(leftOver)
	for _, reapErr := range reapAll(ctx, leftOver) {
		if errors.Is(reapErr, errJournalLost) {
			r.Lost = append(r.Lost, reapErr)
		} else {
			err = errors.Join(err, reapErr)
		}
	}
	return r, err
}

func reapAll(ctx context.Context, leftOver map[Dir]*os.File) (errs []error) {
	for d, held := range leftOver {
		errs = append(errs, d.reap(ctx, false))
		held.Close()
	}
	return errs
}

// reap removes a job whose supervisor is gone. The caller holds the directory's lock.
func (d Dir) reap(ctx context.Context, send bool) error {
	// The inputs go first: they are private, and settling may need their space.
	removeErr := errors.Join(os.RemoveAll(d.Path(inputsDir)), sandbox.RemoveCgroups(d.Name()))
	err := d.recover(ctx, send)
	if removeErr == nil && (err == nil || errors.Is(err, errJournalLost)) {
		removeErr = os.RemoveAll(string(d))
	}
	if err := cmp.Or(removeErr, err); err != nil {
		return fmt.Errorf("job %s: %w", d.Name(), err)
	}
	return nil
}
