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

// Reap finishes and removes the jobs whose supervisors have died or hang. dead has the result for each.
func Reap(ctx context.Context, stateDir string) (dead []error, live int, err error) {
	dirs, _ := filepath.Glob(filepath.Join(stateDir, "jobs", "*"))
	for _, dir := range dirs {
		if Dir(dir).killIfHung(ctx) {
			if held, err := lock(dir, true); err == nil { // it has gone
				held.Close()
			}
		}
	}
	leftOver, err := survey(stateDir, func(n int) error { live = n; return nil })
	return reapAll(ctx, leftOver), live, err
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
	if removeErr == nil && (err == nil || errors.Is(err, ErrJournalLost)) {
		removeErr = os.RemoveAll(string(d))
	}
	if err := cmp.Or(removeErr, err); err != nil {
		return fmt.Errorf("job %s: %w", d.Name(), err)
	}
	return nil
}
