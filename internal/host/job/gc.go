package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"triagebox/internal/host/environment"
	"triagebox/internal/host/image"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
)

// Collected says what Collect removed.
type Collected struct {
	Jobs, Results, Layers, Live int
	// Lost tells of each dead job that had no journal.
	Lost []error
}

// Collect removes what dead jobs and imports left, and the results and layers that are past the policy's retention. It leaves
// live jobs and undelivered advisories alone.
func Collect(ctx context.Context, p *policy.Policy) (c Collected, err error) {
	dirs, _ := filepath.Glob(filepath.Join(p.StateDir, "jobs", "*"))
	for _, dir := range dirs {
		if Dir(dir).killIfHung(ctx) {
			if held, err := lock(dir, true); err == nil { // it has gone
				held.Close()
			}
		}
	}
	leftOver, err := survey(p.StateDir, func(live int) error { c.Live = live; return nil })
	if err != nil {
		return c, err
	}
	c.Jobs = len(leftOver)
	var expireErr, layersErr error
	c.Results, expireErr = expire(p, time.Now()) // first, since settling a job needs free space
	c.Layers, layersErr = environment.Collect(p, time.Now())
	for _, reapErr := range reapAll(ctx, leftOver) {
		if errors.Is(reapErr, errJournalLost) {
			c.Lost = append(c.Lost, reapErr)
		} else {
			err = errors.Join(err, reapErr)
		}
	}
	return c, errors.Join(expireErr, layersErr, err, image.NewStore(p.StateDir).Sweep(), rotateSummaries(p.StateDir))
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

// expire keeps the newest results that fit the policy's age and size.
func expire(p *policy.Policy, now time.Time) (removed int, err error) {
	entries, err := os.ReadDir(filepath.Join(p.StateDir, "results"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	var results []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			results = append(results, info)
		}
	}
	slices.SortFunc(results, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total policy.Size
	for _, info := range results {
		d, nameErr := ParseDir(filepath.Join(p.StateDir, "jobs", info.Name()))
		if _, statErr := os.Stat(string(d)); nameErr != nil || statErr == nil {
			continue
		}
		total += sizeOf(d.Results())
		if total > p.Retention.MaxSize || now.Sub(info.ModTime()) > p.Retention.MaxAge.Duration {
			err = errors.Join(err, os.RemoveAll(d.Results()))
			removed++
		}
	}
	return removed, err
}

func sizeOf(dir string) (size policy.Size) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += policy.Size(info.Size())
		}
	}
	return size
}

// rotateSummaries keeps one earlier file, so that the summaries stay within twice the limit.
func rotateSummaries(stateDir string) error {
	path := filepath.Join(stateDir, SummaryFile)
	if info, err := os.Stat(path); err == nil && policy.Size(info.Size()) > 32*policy.MiB {
		return os.Rename(path, path+".1")
	}
	return nil
}
