package job

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"triagebox/internal/audit"
	"triagebox/internal/host/dossier"
	"triagebox/internal/host/isolation"
	"triagebox/internal/report"
	"triagebox/internal/worker"
	"triagebox/internal/worker/proxy"
)

// prove runs the checks in a sandbox like the job's, with dummy inputs and a throwaway grant.
func (j *job) prove(ctx context.Context) error {
	grant, err := j.probeGrant()
	if err != nil {
		return err
	}
	if err := j.worker.Open(ctx, grant); err != nil {
		return err
	}
	dummy := j.dir.Path(dummyDir)
	checks, err := isolation.Run(ctx, isolation.Subject{
		Policy: j.policy, Host: j.host, Config: j.sandboxConfig(), Spec: j.spec(dummy, dummy, dummy),
		Dummy: dummy, Scratch: j.dir.Path(scratchDir), Rules: j.gate.Loaded,
		Env: j.hostEnv(grant), JobEnv: j.jobEnv(), Token: grant.Token, Expires: grant.Expires,
		ReportID: grant.ReportID, Secrets: slices.Concat(j.secrets, credentials(grant)), WorkerUID: j.dir.workerUID(), WorkerPID: j.worker.PID(),
		Records: func() ([]audit.Record, error) {
			err := j.worker.Drain(ctx)
			records, _ := j.records.since()
			return records, err
		},
	})
	if err != nil {
		return fmt.Errorf("can't run the isolation checks, so nothing was loaded: %w", err)
	}
	if _, err := j.worker.Revoke(ctx); err != nil {
		return err
	}
	j.records.begin(audit.Agent)

	p := j.predicate()
	p.RuntimeVersion = j.host.Info().Version
	p.ConfigDigest = j.configDigest()
	p.Drill = lastDrill(j.policy, p.ConfigDigest)
	if err := j.judge(checks...); err != nil {
		return fmt.Errorf("the isolation was not proved, so nothing was loaded.\n%w", err)
	}
	if j.policy.Proof.RequireDrill && j.desc.Drill == nil && !p.Drill.Passed {
		return fmt.Errorf("no drill has passed for this configuration since this host started and within %v, and proof.require_drill is set: run `sudo triagebox drill`",
			j.policy.Proof.DrillMaxAge)
	}
	j.log.Printf("isolation proved: %d checks passed on %s, with the image %s", len(checks), p.Runtime, p.Image.Name)
	return nil
}

// judge adds checks to the dossier, and fails unless all passed.
func (j *job) judge(checks ...dossier.Check) error {
	j.predicate().Checks = append(j.predicate().Checks, checks...)
	for _, c := range checks {
		if c.Status != dossier.Passed {
			j.records.host(c.Boundary, audit.Deny, "check "+c.ID, fmt.Sprintf("%s: %s", c.Status, c.Fix))
		}
	}
	return isolation.Verdict(checks)
}

// probeGrant has the job's rules and deadline, and a dummy report.
func (j *job) probeGrant() (grant worker.Grant, err error) {
	grant = stubbed(j.grant)
	grant.Token, grant.ReportID, grant.Expires = proxy.NewToken(), "probe", j.deadline
	grant.Report, err = json.Marshal(report.Report{Version: report.Version, ID: grant.ReportID, Title: "A dummy report for the isolation checks"})
	return grant, err
}

// credentials lists what the gate holds for a grant's upstreams. A gate that would leak a real one leaks
// its dummy to the probe.
func credentials(grant worker.Grant) []string {
	held := []string{grant.Key}
	for _, server := range grant.Servers {
		held = append(held, server.Token)
	}
	if grant.Tracker != nil {
		held = append(held, grant.Tracker.Token)
	}
	return held
}

// stubbed is the grant with a stub and a dummy credential in place of each upstream.
func stubbed(grant worker.Grant) worker.Grant {
	dummy := func() string { return "dummy-" + proxy.NewToken() }
	grant.Probe, grant.Key, grant.Servers = true, dummy(), slices.Clone(grant.Servers)
	for i := range grant.Servers {
		grant.Servers[i].Token = dummy()
	}
	if grant.Tracker != nil {
		grant.Tracker = new(*grant.Tracker)
		grant.Tracker.Token = dummy()
	}
	return grant
}
