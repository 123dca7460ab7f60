package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"triagebox/internal/courier/source"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/image"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/version"
	"triagebox/internal/worker"
	"triagebox/netpolicy"
)

// phase is how far a job has come. A job never goes back.
type phase int

const (
	started phase = iota
	proved
	loaded
	ended
)

// job is the supervisor's state. One request at a time uses it.
type job struct {
	dir     Dir
	desc    Description
	policy  *policy.Policy
	log     *joblog.Log
	records *recorder
	journal journal

	// healthy ends with the supervisor, or when the worker or the audit log fails.
	healthy context.Context
	abort   context.CancelCauseFunc

	phase phase
	// result is how the job ended, for requests that come later.
	result error
	clock

	// Set by prepare.
	target    policy.Target
	tracker   tracker.Tracker
	grant     worker.Grant // without its token
	secrets   []string
	variables []Variable
	lease     *image.Lease
	image     sandbox.Image
	gate      *netpolicy.Gate
	worker    *worker.Worker
	host      *sandbox.Host
	output    *joblog.Output

	// Set by load.
	snapshot source.Info
	notices  []string
	box      *sandbox.Sandbox
}

func newJob(life context.Context, d Dir, desc Description) (*job, error) {
	j := &job{dir: d, desc: desc, policy: desc.Policy, log: joblog.New(io.Discard)}
	j.healthy, j.abort = context.WithCancelCause(life)
	j.journal = journal{Policy: desc.Policy, Predicate: dossier.Predicate{
		Triagebox: version.String(), Job: d.Name(), Kind: dossier.KindTriage, Started: time.Now().UTC(),
		Outcome: dossier.OutcomeFailed, Reason: "the job's supervisor stopped before the job ended",
		PolicyDigest: desc.Policy.Digest, Runtime: string(desc.Policy.Sandbox.Runtime), Mounts: desc.Policy.Sandbox.Mounts,
		Report: dossier.Report{ID: desc.ReportID}, Pipeline: desc.Pipeline, Reviewer: desc.Policy.Proof.Reviewer,
	}}
	j.setTarget(desc.Policy.OwnProject())
	if desc.Drill != nil {
		j.predicate().Kind = dossier.KindDrill
	}
	var err error
	if j.records, err = newRecorder(d.Results(), desc.Policy, j.log, j.abort); err != nil {
		return nil, err
	}
	return j, j.journal.save(d)
}

func (j *job) predicate() *dossier.Predicate { return &j.journal.Predicate }

func (j *job) setTarget(t policy.Target) {
	if j.desc.Drill != nil {
		t.Setup, t.Exclude, t.History = "", nil, false // they are about the real source
	}
	j.target, j.clock = t, newClock(j.predicate().Started, t.Timeout.Duration, j.desc)
}

// policyKey names the key that sets one of the target's limits.
func (j *job) policyKey(limit string) string {
	if j.target.Name != "" {
		return fmt.Sprintf("%s in the policy's target %q", limit, j.target.Name)
	}
	return "sandbox." + limit + " in the policy"
}

func (j *job) do(ctx context.Context, req request, data io.Writer) error {
	if req.Version != protocolVersion {
		return errors.New("triagebox was upgraded while this job ran: run the job again")
	}
	switch req.Operation {
	case opPrepare:
		return j.advance(ctx, started, j.prepare)
	case opLoad:
		return j.advance(ctx, proved, j.load)
	case opImport, opRun:
		if err := j.advance(ctx, proved, j.load); err != nil || j.phase == ended {
			return err
		}
		switch {
		case req.Operation == opImport:
			return j.advance(ctx, loaded, func(ctx context.Context) error { return j.unpack(ctx, req.Archive) })
		case j.desc.Drill != nil:
			return j.end(ctx, j.drill(ctx, req.Step))
		}
		return j.end(ctx, j.triage(ctx, req.Step))
	case opFail:
		if j.phase == ended {
			return cmp.Or[error](j.result, req.Failure)
		}
		return j.end(ctx, req.Failure)
	case opAfter:
		return j.after(ctx, req.Step)
	case opExport:
		return j.pack(ctx, req.Selection, data)
	}
	return fmt.Errorf("unknown request %q", req.Operation)
}

// advance runs the work of a phase before the deadline, and ends the job if that fails. Work that is
// already done is not repeated.
func (j *job) advance(ctx context.Context, from phase, work func(context.Context) error) error {
	switch {
	case j.phase > from:
		return j.result
	case j.phase < from:
		return errors.New("the job's isolation was not proved: prepare must come first")
	}
	ctx, cancel := context.WithDeadlineCause(ctx, j.deadline, j.timedOut())
	defer cancel()
	err := work(ctx)
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return j.end(ctx, err)
}

// close ends the job if it has not ended, and removes all but its results.
func (j *job) close(cause error) error {
	if j.phase != ended {
		_ = j.end(j.healthy, cause)
	}
	return errors.Join(j.closeSandbox(), j.dir.reap(j.healthy, false))
}

// closeSandbox removes the cgroups, which alone would not go with the supervisor.
func (j *job) closeSandbox() (err error) {
	if j.box != nil {
		err = j.box.Close()
	}
	if j.host != nil {
		err = errors.Join(err, j.host.Close())
	}
	j.box, j.host = nil, nil
	return err
}
