package trackers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/durable"
	"triagebox/internal/flock"
	"triagebox/internal/host/errand"
	"triagebox/internal/report"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// ours is in the name of every file that the tracker writes, so that none is taken for a report.
const ours = ".advisory"

// directory is the tracker that is tracker.dir. Report ID is the file ID.EXTENSION, and its advisory is
// written beside it as ID.advisory.md and ID.advisory.json. It needs root's access to those files, and only
// moves their bytes.
type directory struct {
	plain
	dir, job string
}

func (t *directory) Address() string { return t.dir }

func (t *directory) Check(context.Context) []checkup.Check {
	entries, err := os.ReadDir(t.dir)
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), "create the directory, or correct tracker.dir")
	}
	return checkup.One(checkup.OK, fmt.Sprintf("%s holds %d files", t.dir, len(entries)), "")
}

// Fetch never skips, since nothing but a person's request starts a job for a file.
func (t *directory) Fetch(_ context.Context, req tracker.Request) (*tracker.Fetched, error) {
	name, err := t.find(req.ID)
	if err != nil {
		return nil, err
	}
	raw, err := report.ReadFile(name)
	raw.ID = req.ID
	return &tracker.Fetched{Raw: raw}, err
}

// find only picks a name. The file may be swapped for a link after that, so ReadFile judges what it has opened.
func (t *directory) find(id string) (string, error) {
	if err := report.CheckID(id); err != nil {
		return "", fmt.Errorf("%w: %w", tracker.ErrNoReport, err)
	}
	entries, err := os.ReadDir(t.dir)
	if err != nil {
		return "", fmt.Errorf("read tracker.dir: %w", err)
	}
	var found []string
	for _, entry := range entries {
		stem := strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name()))
		if stem == id && entry.Type().IsRegular() && !strings.HasSuffix(stem, ours) {
			found = append(found, entry.Name())
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%w: put a regular file such as %s.md in %s, or check TRIAGE_REPORT_ID, which has no extension", tracker.ErrNoReport, id, t.dir)
	case 1:
		return filepath.Join(t.dir, found[0]), nil
	}
	return "", fmt.Errorf("report %s could be any of %q in %s: keep one", id, found, t.dir)
}

// Deliver writes the advisory, or ID.advisory.failed for a job that made none. A rerun that would lose a proof goes
// beside it. Each file's modification time is its job's, which is how a late delivery knows to leave a newer one alone.
func (t *directory) Deliver(ctx context.Context, d *tracker.Delivery) error {
	if _, err := t.find(d.ReportID); d.Failure != "" && errors.Is(err, tracker.ErrNoReport) {
		return nil
	} else if err := report.CheckID(d.ReportID); err != nil {
		return err
	} else if err := t.write(ctx, d); err != nil {
		return fmt.Errorf("write the advisory to tracker.dir: %w", err)
	}
	return nil
}

func (t *directory) write(ctx context.Context, d *tracker.Delivery) error {
	dir, err := flock.Open(t.dir, flock.Exclusive|flock.NoWait)
	if errors.Is(err, flock.ErrHeld) {
		return &retry.Transient{Err: errors.New("another process holds a lock on it")}
	} else if err != nil {
		return err
	}
	defer dir.Close()
	info, err := dir.Stat()
	if err != nil {
		return err
	}
	base := filepath.Join(t.dir, d.ReportID+ours)
	stamped := func(f *os.File) error { return stamp(f, info, d.Time) }
	put := func(extension string, data []byte) error {
		if newer(base+".md", d.Time) || newer(base+extension, d.Time) {
			return nil
		}
		return durable.WriteFile(base+extension, data, stamped)
	}
	keep := func(kind string, data []byte) error { return durable.WriteFile(base+kind+d.Job, data, stamped) }
	if d.Cost != nil {
		charge, _ := json.Marshal(map[string]any{"job_url": d.JobURL, "time": d.Time, "verdict": d.Verdict, "cost": d.Cost}) // the outbox has stored them
		if err := keep(".cost-", charge); err != nil {
			return err
		}
	}
	if d.Failure != "" {
		return put(".failed", []byte(strings.TrimSpace("Not triaged: "+text.Line(d.Failure, 2000)+"\n"+d.JobURL)+"\n"))
	}
	drop := func(extension string) error {
		if _, err := os.Lstat(base + extension); err == nil && !newer(base+extension, d.Time) {
			return os.Remove(base + extension)
		}
		return nil
	}
	var proofs couriermsg.Proofs
	if standing := read(base + ".json"); standing != nil {
		proofs, err = errand.Run(ctx, couriermsg.WeighProofs, errand.Options{Job: t.job}, [2][]byte{standing, d.Advisory})
	}
	switch {
	case err != nil:
		return err
	case proofs.Lacks && proofs.Adds:
		return errors.Join(keep(".json-", d.Advisory), keep(".proof-", []byte(d.Markdown)), drop(".failed"))
	case proofs.Lacks:
		return errors.Join(put(".later", []byte(d.Markdown)), drop(".failed"))
	case proofs.Adds && newer(base+".md", d.Time): // a weaker rerun overtook this job
		err = errors.Join(os.Rename(base+".md", base+".later"), os.Remove(base+".json"))
	}
	return errors.Join(err, put(".json", d.Advisory), put(".md", []byte(d.Markdown)), drop(".later"), drop(".failed"))
}

func newer(name string, than time.Time) bool {
	info, err := os.Lstat(name)
	return err == nil && !than.IsZero() && info.ModTime().After(than)
}

// stamp gives a file to the directory's owner and group alone, since an advisory quotes source.
func stamp(f *os.File, dir fs.FileInfo, when time.Time) error {
	if owner, ok := dir.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		if err := f.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	if err := f.Chmod(0o640); err != nil || when.IsZero() {
		return err
	}
	at := syscall.NsecToTimeval(when.Truncate(time.Microsecond).UnixNano())
	return syscall.Futimes(int(f.Fd()), []syscall.Timeval{at, at})
}
