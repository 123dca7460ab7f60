// Package job runs one triage, from an empty gate to a delivered advisory. It knows nothing of GitLab's
// runner: a caller describes the job, starts its supervisor, and then asks for each step.
//
//	dir := job.NewDir(stateDir)
//	err := dir.Start(ctx, description, out) // the gate, the worker and the checks
//	err = dir.Load(ctx, out)                // the report and the source
//	err = dir.Run(ctx, step, out)           // the script; then replay, seal and deliver
//	err = dir.Remove(ctx)
//
// Any failure up to the end of Run ends the job and still seals a dossier, in dir.Results().
package job

import (
	"errors"
	"fmt"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/dossier"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/tracker"
)

// Description is all that a supervisor is told. Apart from Policy, nothing in it can widen the job.
type Description struct {
	Policy *policy.Policy
	// Attached ends the job when the process that started it ends.
	Attached bool
	// Timeout, when it is set, is how long after Began the caller will abort the job.
	Timeout time.Duration
	Began   time.Time

	// ReportFile is a report on this host, whose advisory goes to no tracker. Without it, ReportID names
	// a report in the policy's tracker.
	ReportFile string
	ReportID   string
	// Report and Input are set by a batch, which has read ReportFile itself and given it ReportID.
	Report  *report.Raw
	Input   *dossier.Input
	Earlier Earlier
	Access  tracker.Access
	Force   bool
	// Webhook is set when a webhook, and not a person, named the report.
	Webhook bool
	Retest  *Retest

	// Project is the pipeline's project, or a directory on this host. It is the code under triage unless
	// the policy has targets and Project is not a directory.
	Project    snapshot.Origin
	ProjectDir string
	// Skip lists directories of this host that must not enter the snapshot.
	Skip           []string
	SourceAttempts int
	// Target, Ref and Image are the job's wishes, which the policy must allow.
	Target, Ref, Image string

	Pipeline  *dossier.Pipeline
	Variables []Variable
	// Secrets are the job's own credentials. None may enter the sandbox or an advisory.
	Secrets []string

	// Kind is the dossier's. Any but the default hands the triage to the supervisor's Exercise.
	Kind string
	// StubModel and StubTools put stubs behind the gate, in place of the model and of the MCP servers.
	StubModel, StubTools bool
	// Checks are those that the caller made itself, for the Exercise.
	Checks []audit.Check
}

// cancelled is the cause when a client leaves. The runner signals its limits on two stages as it does a
// cancel, and tells a driver nothing of them.
func (d *Description) cancelled(op operation) error {
	if setting := map[operation]string{opPrepare: "prepare_timeout", opLoad: "get_sources_timeout"}[op]; setting != "" && d.Pipeline != nil {
		return fmt.Errorf("%w, or it hit the runner's %s; its log says which", errCancelled, setting)
	}
	return errCancelled
}

// Variable is a job variable that the policy lets in. A File variable's value is stored in a file, and
// the variable holds its path.
type Variable struct {
	Name, Value string
	File        bool
}

// Step is one command in the job's sandbox: a shell script, or a program and its arguments.
type Step struct {
	Script string
	Args   []string
	Env    []string
}

// Failure is why a step failed.
type Failure struct {
	// Code is the script's exit code, or 1 for anything else that the job's author can mend. It is 0 when
	// the fault lies with the host or an upstream.
	Code    int
	Message string
}

func (f *Failure) Error() string { return f.Message }

// Refuse makes a failure that the job's author can mend.
func Refuse(format string, args ...any) error {
	return &Failure{Code: 1, Message: fmt.Sprintf(format, args...)}
}

// AsFailure counts any other error as the host's.
func AsFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	f := &Failure{Message: err.Error()}
	if cause, ok := errors.AsType[*Failure](err); ok {
		f.Code = cause.Code
	} else if errors.Is(err, couriermsg.ErrNoRef) || errors.Is(err, tracker.ErrNoReport) || errors.Is(err, tracker.ErrNoProof) {
		f.Code = 1
	}
	return f
}
