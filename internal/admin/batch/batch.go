// Package batch runs many local jobs, each with its results in a directory of its own. It keeps no state but
// those results, whose dossiers say what is done.
package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"triagebox/internal/admin/local"
	"triagebox/internal/admin/verify"
	"triagebox/internal/dossier"
	"triagebox/internal/flock"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/report"
	"triagebox/internal/text"
)

// Options is what the jobs of a batch share.
type Options struct {
	// Job has the policy and the source. Each job gets a copy.
	Job  job.Description
	Step job.Step
	// Out is the absolute path under which the results go.
	Out string
	// Quiet leaves the jobs' own logs out of Log.
	Quiet bool
	Log   io.Writer
}

// Job is one report to triage.
type Job struct {
	// Name is that of its directory.
	Name        string
	Description job.Description
	// Read is called when its turn has come, so that a batch holds few reports in memory.
	Read func(context.Context) (report.Raw, error)
}

// Result is how a job ended: with the dossier of a triage, or with an error and perhaps the dossier of its failure.
type Result struct {
	Dossier *dossier.Predicate
	Err     error
}

// Batch is an output directory that this process has to itself.
type Batch struct {
	Options
	out  *os.Root
	held *os.File
	// found holds what whole has read. Only the goroutine that starts the jobs uses it.
	found map[string]*dossier.Predicate
	// printing keeps lines whole.
	printing sync.Mutex
}

// Open makes the output directory if it is missing. Close must follow.
func Open(o Options) (*Batch, error) {
	if _, err := os.Lstat(filepath.Join(o.Out, dossier.EnvelopeFile)); err == nil {
		return nil, fmt.Errorf("%s holds the results of one job, and a batch makes a directory in it for each: name a new or empty directory", o.Out)
	}
	out, err := local.OpenOut(o.Out)
	if err != nil {
		return nil, err
	}
	held, err := lock(context.Background(), out, flock.Exclusive|flock.NoWait)
	if err != nil {
		out.Close()
	}
	if errors.Is(err, flock.ErrHeld) {
		return nil, fmt.Errorf("another batch is writing to %s: wait for it, or name another directory", o.Out)
	} else if err != nil {
		return nil, fmt.Errorf("can't use the output directory: %w", err)
	}
	return &Batch{Options: o, out: out, held: held, found: map[string]*dossier.Predicate{}}, nil
}

// Close lets another batch use the directory.
func (b *Batch) Close() {
	flock.Release(b.held)
	b.out.Close()
}

// Write puts a file beside the jobs' results.
func (b *Batch) Write(name string, data []byte) error {
	return local.Write(b.out, name, bytes.NewReader(data))
}

// Printf writes a line of the batch's own.
func (b *Batch) Printf(format string, args ...any) {
	b.printing.Lock()
	defer b.printing.Unlock()
	joblog.New(b.Log).Printf(format, args...)
}

// Run starts the jobs that are not done yet in their order, as many at once as the policy allows. It returns a
// result for each job, or an error if ctx ended.
func (b *Batch) Run(ctx context.Context, jobs []Job) ([]Result, error) {
	results, left := make([]Result, len(jobs)), 0
	for i, j := range jobs {
		if results[i].Dossier = b.done(j); results[i].Dossier == nil {
			left++
		}
	}
	atOnce := b.Job.Policy.MaxJobs
	b.Printf("reports: %d, already done: %d, to triage: %d, up to %d at once (max_jobs)", len(jobs), len(jobs)-left, left, atOnce)
	p := progress{Batch: b, total: len(jobs), ended: len(jobs) - left}
	var running sync.WaitGroup
	places := make(chan struct{}, atOnce)
	for i, j := range jobs {
		if results[i].Dossier != nil {
			continue
		}
		if places <- struct{}{}; ctx.Err() != nil { // each job that holds a place ends with ctx
			break
		}
		// Taken before any later job starts, whose comparison waits for this lock.
		out, held, err := b.hold(ctx, j)
		running.Go(func() {
			began := time.Now()
			if results[i].Err = err; err == nil {
				results[i] = b.run(ctx, j, out)
				out.Close()
				flock.Release(held)
			}
			p.tell(j.Name, results[i], time.Since(began))
			<-places
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return nil, errors.New("the batch was stopped: run the same command again to go on where it was")
	}
	return results, nil
}

// whole returns the dossier of the results that were there under name, if they are whole. It hashes them only once.
func (b *Batch) whole(name string) *dossier.Predicate {
	if _, known := b.found[name]; !known {
		b.found[name] = verify.Whole(b.out, name)
	}
	return b.found[name]
}

// CasePrefix and ten hex digits make the id that the agent of a backtest's case sees.
const CasePrefix = "case-"

// Contents returns the path of the first triage's results in the directory, and that of the first case's. Either may be "".
func (b *Batch) Contents() (triage, backtest string) {
	entries, _ := os.ReadDir(b.Out) // it is open already
	for _, entry := range entries {
		d := b.whole(entry.Name())
		if d == nil {
			continue
		}
		// A batch names a directory by its report's id, which may look like a case's.
		digest, ok := strings.CutPrefix(d.Report.ID, CasePrefix)
		if ok && len(digest) == 10 && strings.Trim(digest, "0123456789abcdef") == "" && d.Report.ID != entry.Name() {
			backtest = cmp.Or(backtest, filepath.Join(b.Out, entry.Name()))
		} else {
			triage = cmp.Or(triage, filepath.Join(b.Out, entry.Name()))
		}
	}
	return triage, backtest
}

// done returns the dossier of a finished triage of the same report, if there is one. Results that no batch made
// don't say what they were made of, and are kept.
func (b *Batch) done(j Job) *dossier.Predicate {
	d := b.whole(j.Name)
	if d == nil || d.Outcome != dossier.OutcomeCompleted || d.Report.Input != nil && d.Report.Input.Digest != j.Description.Input.Digest {
		return nil
	}
	return d
}

// hold opens and locks a job's directory.
func (b *Batch) hold(ctx context.Context, j Job) (out *os.Root, held *os.File, err error) {
	var opened fs.FileInfo
	if out, err = local.OpenIn(b.out, j.Name); err == nil {
		opened, err = out.Stat(".")
	}
	if named, statErr := b.out.Lstat(j.Name); statErr == nil && (!named.IsDir() || err == nil && !os.SameFile(named, opened)) {
		err = fmt.Errorf("%s is a file or a link, and must be a directory for the results: move it away", filepath.Join(b.Out, j.Name))
	}
	if err == nil {
		held, err = lock(ctx, out, flock.Exclusive)
	}
	if err != nil && out != nil {
		out.Close()
	}
	return out, held, err
}

// lock locks the directory that was opened, whatever has its name by now.
func lock(ctx context.Context, dir *os.Root, mode flock.Mode) (*os.File, error) {
	held, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	if err := flock.LockUntil(ctx, held, mode); err != nil {
		held.Close()
		return nil, err
	}
	return held, nil
}

func (b *Batch) run(ctx context.Context, j Job, out *os.Root) Result {
	raw, err := j.Read(ctx)
	if err != nil {
		return Result{Err: err}
	}
	j.Description.Report = &raw
	var log io.Writer = &namedLines{Batch: b, name: j.Name}
	if b.Quiet {
		log = io.Discard
	}
	ran, err := local.RunInto(ctx, j.Description, b.Step, out, log)
	result := Result{Dossier: verify.Whole(b.out, j.Name), Err: err}
	if result.Dossier != nil && result.Dossier.Job != ran.Name() { // an older run's
		result.Dossier = nil
	}
	if result.Dossier == nil && err == nil {
		result.Err = fmt.Errorf("the results in %s changed as they were written", filepath.Join(b.Out, j.Name))
	}
	return result
}

type progress struct {
	*Batch
	counting     sync.Mutex
	total, ended int
}

func (p *progress) tell(name string, r Result, took time.Duration) {
	p.counting.Lock()
	defer p.counting.Unlock()
	if p.ended++; r.Err != nil {
		p.Printf("[%d/%d] %s: FAILED: %s", p.ended, p.total, name, text.Line(r.Err.Error(), 1000))
	} else {
		p.Printf("[%d/%d] %s: %s, in %v", p.ended, p.total, name, r.Dossier.Verdict, took.Round(time.Second))
	}
}
