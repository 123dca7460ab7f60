// Package inbox shows the queue of reports. A courier reads them and writes it.
package inbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/dossier"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
)

// Options with no Results mean the policy's tracker.
type Options struct {
	// Results is a directory with each report's results in a directory of its own.
	Results string
	Format  couriermsg.InboxFormat
}

// Show writes the inbox to out, or keeps it in its note.
func Show(ctx context.Context, p *policy.Policy, o Options, out io.Writer) error {
	q := couriermsg.Question{Format: o.Format, Currency: p.Cost.Currency}
	listable := p.Tracker.Kind == policy.TrackerGitLab || p.Tracker.Kind == policy.TrackerFile
	switch {
	case o.Format == couriermsg.InboxNote && o.Results != "":
		return errors.New("--post keeps the tracker's own queue: leave out the directory")
	case o.Format == couriermsg.InboxNote && p.Tracker.InboxIssue == 0:
		return errors.New("--post needs a confidential issue to write to: open one, and set tracker.inbox_issue to its number")
	case o.Results == "" && !listable:
		return fmt.Errorf("the policy has no tracker that lists its reports: name a directory of results, as in `triagebox inbox %s`", filepath.Join(p.StateDir, "results"))
	case o.Results == "":
		return trackers.Open(p, trackers.Job{}).Queue(ctx, q, out)
	}
	dir, names, err := resultsIn(o.Results)
	if err != nil {
		return fmt.Errorf("can't read the results: %w; name the directory that `triage --out` wrote", err)
	}
	return trackers.QueueOfResults(ctx, "", dir, names, q, out)
}

// resultsIn also takes the directory of a single job. A directory that is neither empty nor has results is
// no report's.
func resultsIn(dir string) (parent string, names []string, err error) {
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", nil, err
	}
	has := func(path ...string) bool {
		_, err := os.Lstat(filepath.Join(path...))
		return !errors.Is(err, fs.ErrNotExist)
	}
	isResults := func(dir string) bool { return has(dir, dossier.EnvelopeFile) || has(dir, "advisory.json") }
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name()[0] == '.' {
			continue
		}
		if inner, _ := os.ReadDir(filepath.Join(dir, entry.Name())); len(inner) == 0 || isResults(filepath.Join(dir, entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	if err == nil && len(names) == 0 && isResults(dir) {
		dir, err = filepath.Abs(dir)
		return filepath.Dir(dir), []string{filepath.Base(dir)}, err
	}
	if err == nil && len(names) == 0 && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name()[0] != '.' }) {
		err = fmt.Errorf("%s holds other files, and no results", dir) // "No report is open" would mislead
	}
	return dir, names, err
}
