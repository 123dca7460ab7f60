// Package gc removes what dead jobs and imports left, and what is past the policy's retention.
package gc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"triagebox/internal/admin/images"
	"triagebox/internal/confine"
	"triagebox/internal/host/environment"
	"triagebox/internal/host/image"
	"triagebox/internal/host/job"
	"triagebox/internal/policy"
)

// Collected says what Collect removed.
type Collected struct {
	Dead, Live, Results, Layers int
	// Lost tells of each dead job that had no journal.
	Lost []error
}

// Collect leaves live jobs and undelivered advisories alone.
func Collect(ctx context.Context, p *policy.Policy) (c Collected, err error) {
	var resultsErr, layersErr error
	c.Results, resultsErr = expire(p, time.Now()) // first, since finishing a job needs free space
	c.Layers, layersErr = environment.Collect(p, time.Now())
	dead, live, err := job.Reap(ctx, p.StateDir)
	c.Dead, c.Live = len(dead), live
	for _, reapErr := range dead {
		if errors.Is(reapErr, job.ErrJournalLost) {
			c.Lost = append(c.Lost, reapErr)
		} else {
			err = errors.Join(err, reapErr)
		}
	}
	return c, errors.Join(resultsErr, layersErr, err, images.Sweep(image.NewStore(p.StateDir)), confine.Sweep(), rotateSummaries(p.StateDir))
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
		d, nameErr := job.ParseDir(filepath.Join(p.StateDir, "jobs", info.Name()))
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
	path := filepath.Join(stateDir, job.SummaryFile)
	if info, err := os.Stat(path); err == nil && policy.Size(info.Size()) > 32*policy.MiB {
		return os.Rename(path, path+".1")
	}
	return nil
}
