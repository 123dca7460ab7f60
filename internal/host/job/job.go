package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/isolation"
	"triagebox/internal/host/joblog"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/version"
)

// job is what every phase of a job has. Each phase embeds the one before it, so a method's receiver says
// how far the job must have come:
//
//	job ─plan─► planned ─isolate─► isolated ─load─► loaded ─triage─► end
type job struct {
	dir     Dir
	desc    Description
	policy  *policy.Policy
	log     *joblog.Log
	records *recorder
	journal *journal
	secrets []string
	tracker trackers.Tracker // nil in a local triage
	// healthy ends with the supervisor, or when the worker or the audit log fails.
	healthy context.Context
	abort   context.CancelCauseFunc
}

func newJob(life context.Context, d Dir, desc Description) (*job, error) {
	j := &job{dir: d, desc: desc, policy: desc.Policy, log: joblog.New(io.Discard), secrets: readSecrets(desc)}
	j.healthy, j.abort = context.WithCancelCause(life)
	j.journal = &journal{Policy: desc.Policy, Predicate: dossier.Predicate{
		Triagebox: version.String(), Job: d.Name(), Kind: cmp.Or(desc.Kind, dossier.KindTriage), Started: time.Now().UTC(),
		PolicyDigest: desc.Policy.Digest, Runtime: string(desc.Policy.Sandbox.Runtime), Mounts: desc.Policy.Sandbox.Mounts,
		Report: dossier.Report{ID: desc.ReportID}, Pipeline: desc.Pipeline, Reviewer: desc.Policy.Proof.Reviewer,
	}}
	var err error
	if j.records, err = newRecorder(d.Results(), j.journal.account(), j.log, j.abort); err != nil {
		return nil, err
	}
	return j, j.checkpoint()
}

func (j *job) predicate() *dossier.Predicate { return &j.journal.Predicate }

func (j *job) say(line string) { j.log.Printf("%s", line) }

func (j *job) url() string {
	if j.desc.Pipeline == nil {
		return ""
	}
	return j.desc.Pipeline.URL
}

// checkpoint writes down how the job would end if its supervisor died now.
func (j *job) checkpoint() error {
	j.journal.conclude(dossier.OutcomeFailed, "the job's supervisor stopped before the job ended")
	return j.journal.save(j.dir)
}

// judge adds checks to the dossier, and fails unless all passed.
func (j *job) judge(checks ...audit.Check) error {
	j.predicate().Checks = append(j.predicate().Checks, checks...)
	for _, c := range checks {
		if c.Status != audit.Passed {
			j.records.host(c.Boundary, audit.Deny, "check "+c.ID, fmt.Sprintf("%s: %s", c.Status, c.Fix))
		}
	}
	return isolation.Verdict(checks)
}
