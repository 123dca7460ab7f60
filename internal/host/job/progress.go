package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// progress takes a job through its phases, in order and each once. One request at a time uses it.
type progress struct {
	job *job
	// Each is nil until its phase has succeeded.
	planned  *planned
	isolated *isolated
	loaded   *loaded
	// result is how the job ended, for requests that come later.
	ended  bool
	result error
}

func (p *progress) do(ctx context.Context, req request, data io.Writer) error {
	if req.Version != protocolVersion {
		return errors.New("triagebox was upgraded while this job ran: run the job again")
	}
	switch req.Operation {
	case opPrepare:
		return p.prepare(ctx, req.Failure)
	case opLoad:
		return p.load(ctx)
	case opImport:
		if err := p.load(ctx); err != nil {
			return err
		}
		return p.advance(ctx, func(ctx context.Context) error { return p.loaded.unpack(ctx, req.Archive) })
	case opRun:
		if err := p.load(ctx); err != nil || p.ended {
			return err
		}
		defer func(whole clock) { p.planned.clock = whole }(p.planned.clock)
		p.planned.clock = p.planned.within(time.Now(), req.Limit, "RUNNER_SCRIPT_TIMEOUT")
		return cmp.Or(p.end(ctx, p.run(ctx, req.Step)), p.loaded.notPassed)
	case opFail:
		if p.ended {
			return cmp.Or[error](p.result, req.Failure)
		}
		return p.end(ctx, req.Failure)
	case opAfter:
		return p.late(ctx, func(l *loaded) error { return l.after(ctx, req.Step, req.Limit) })
	case opExport:
		return p.late(ctx, func(l *loaded) error { return l.pack(ctx, req.Selection, data) })
	}
	return fmt.Errorf("unknown request %q", req.Operation)
}

// prepare builds nothing for a job that has already failed, and only ends it.
func (p *progress) prepare(ctx context.Context, failed *Failure) error {
	if p.planned != nil {
		return p.result
	}
	if failed != nil {
		p.planned, _ = p.job.plan(ctx) // to learn whom to tell
		return p.end(ctx, failed)
	}
	err := p.advance(ctx, func(ctx context.Context) (err error) {
		p.planned, err = p.job.plan(ctx)
		return err
	})
	if err != nil {
		return err
	}
	return p.advance(ctx, func(ctx context.Context) (err error) {
		p.isolated, err = p.planned.isolate(ctx)
		return err
	})
}

func (p *progress) load(ctx context.Context) error {
	switch {
	case p.ended || p.loaded != nil:
		return p.result
	case p.isolated == nil:
		return errors.New("the job's isolation was not proved: prepare must come first")
	}
	return p.advance(ctx, func(ctx context.Context) (err error) {
		p.loaded, err = p.isolated.load(ctx)
		return err
	})
}

// advance does work before the job's deadline, and ends the job if it fails.
func (p *progress) advance(ctx context.Context, work func(context.Context) error) error {
	if p.ended {
		return p.result
	}
	c := p.clock()
	ctx, cancel := context.WithDeadlineCause(ctx, c.deadline, c.timedOut())
	defer cancel()
	err := work(ctx)
	if err == nil {
		err = p.job.checkpoint()
	} else if ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) { // else it also says what was waited for
		err = context.Cause(ctx)
	}
	if err != nil {
		return p.end(ctx, err)
	}
	return nil
}

// clock has the policy's own limit until the job has a target.
func (p *progress) clock() clock {
	if p.planned != nil {
		return p.planned.clock
	}
	return newClock(p.job.predicate().Started, p.job.policy.OwnProject(), p.job.desc)
}

// late does work after the job has ended. One that never had a sandbox has nothing to do it in.
func (p *progress) late(ctx context.Context, work func(*loaded) error) error {
	if !p.ended { // the runner skipped the script, because something of its own failed
		_ = p.end(ctx, errors.New("the job's script did not run; see the job's log"))
	}
	if p.loaded == nil || p.isolated.host == nil {
		return nil
	}
	return work(p.loaded)
}

func (p *progress) end(ctx context.Context, cause error) error {
	if p.isolated != nil {
		p.isolated.worker.close()
	}
	p.ended, p.result = true, p.job.end(ctx, cause, p.clock())
	return p.result
}

// close ends the job if it has not ended, and removes all but its results.
func (p *progress) close(cause error) (err error) {
	if !p.ended {
		_ = p.end(p.job.healthy, cause)
	}
	if p.isolated != nil {
		err = p.isolated.closeSandboxes()
	}
	return errors.Join(err, p.job.dir.reap(p.job.healthy, false))
}
