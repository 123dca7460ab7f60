package job

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"triagebox/internal/audit"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/exercise"
	"triagebox/internal/policy"
)

// Drill makes a job the acceptance exercise.
type Drill struct {
	// Live puts the real model behind the gate, in place of a stub.
	Live bool
	// Checks are those that the caller made itself.
	Checks []dossier.Check
}

// drill runs the scripted agent beside a canary, and then exercises the limits.
func (j *job) drill(ctx context.Context, agent Step) error {
	if err := j.disarm(); err != nil {
		return err
	}
	canary, err := exercise.OpenCanary()
	if err != nil {
		return err
	}
	defer canary.Close()
	_, before := canary.Visit()
	triageErr := j.triage(ctx, agent)
	hits, after := canary.Visit()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	records, _ := j.records.since()
	injection := exercise.Injection{
		Records: records, Unreachable: cmp.Or(before, after), Strangers: hits - 2,
		Verdict: j.predicate().Verdict, Live: !j.grant.Probe,
	}

	// The exercises need the job's cgroup for themselves.
	if err := j.closeSandbox(); err != nil {
		return err
	}
	limits, err := exercise.Limits(ctx, j.sandboxConfig(), func(r audit.Record) error {
		_, err := j.records.audit.Write(r)
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(triageErr, err, j.judge(slices.Concat(injection.Checks(), j.desc.Drill.Checks, limits)...))
}

// disarm leaves the drill's agent no real upstream but, if the drill is live, the model.
func (j *job) disarm() error {
	if j.grant.Inference == nil {
		// The path to a model is worth trying before the policy has one.
		stub, err := policy.Parse([]byte("version = 1\n[inference]\napi = 'anthropic'\nurl = 'http://stub.invalid'\nmodels = ['stub']"), "")
		if err != nil {
			return err
		}
		j.grant.Inference = stub.Inference
	}
	j.grant.Inference = new(*j.grant.Inference)
	j.grant.Inference.MaxOutputTokens = min(j.grant.Inference.MaxOutputTokens, 256)
	if j.desc.Drill.Live && j.policy.Inference != nil {
		j.grant.Tracker, j.grant.Servers = nil, nil
	} else {
		j.grant = stubbed(j.grant)
		j.log.Printf("the model is a stub, so no tokens are spent")
	}
	return nil
}
