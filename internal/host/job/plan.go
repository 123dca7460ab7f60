package job

import (
	"context"
	"fmt"
	"slices"

	"triagebox/internal/host/joblog"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/secret"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
	"triagebox/internal/worker/workermsg"
)

// planned is a job whose rights are settled. Nothing is built yet.
type planned struct {
	*job
	clock
	target policy.Target
	// upstreams is the part of a permit that says what the gate leads to.
	upstreams workermsg.Permit
	variables []Variable
	output    *joblog.Output
}

// plan settles what the job may have.
func (j *job) plan(ctx context.Context) (p *planned, err error) {
	p = &planned{job: j}
	if j.desc.ReportFile == "" {
		p.tracker = trackers.Open(j.policy, trackers.Job{Name: j.dir.Name(), Access: j.desc.Access})
		if err := p.tracker.Admit(ctx); err != nil {
			return nil, err
		}
		j.journal.recipient = &tracker.Delivery{Job: j.dir.Name(), JobURL: j.url(), ReportID: j.desc.ReportID, Access: j.desc.Access}
	}
	if p.upstreams, err = j.readUpstreams(); err != nil {
		return nil, err
	}
	hints := func() (tracker.Hints, error) {
		return p.tracker.Hints(ctx, tracker.Request{ID: j.desc.ReportID, Log: j.say})
	}
	if p.target, err = ChooseTarget(j.policy, j.desc, hints); err != nil {
		return nil, err
	}
	p.clock = newClock(j.predicate().Started, p.target, j.desc)
	p.output = j.log.Output(int64(p.target.LogSize), func() {
		j.log.Printf("the job hit its log limit of %v, so later output is dropped: raise %s", p.target.LogSize, policyKey(p.target, "log_size"))
	})
	if j.predicate().Image.Name, err = chooseImage(j.policy, p.target, j.desc.Image); err != nil {
		return nil, err
	}
	p.variables = j.admitVariables()
	if err := sandbox.CheckMounts(j.policy); err != nil {
		return nil, err
	}
	return p, nil
}

// policyKey names the key that sets one of the target's limits.
func policyKey(target policy.Target, limit string) string {
	if target.Name != "" {
		return fmt.Sprintf("%s in the policy's target %q", limit, target.Name)
	}
	return "sandbox." + limit + " in the policy"
}

// readSecrets lists every credential that must stay out of the sandbox and the advisory.
func readSecrets(desc Description) []string {
	secrets := slices.Clone(desc.Secrets)
	for _, file := range desc.Policy.TokenFiles() {
		// One that can't be read fails the job where it is needed, which may be nowhere.
		if value, err := policy.ReadSecret(file); err == nil {
			secrets = append(secrets, value)
		}
	}
	return slices.DeleteFunc(secrets, func(s string) bool { return len(s) < secret.Short })
}

// readUpstreams gathers the addresses and credentials that the worker will need.
func (j *job) readUpstreams() (p workermsg.Permit, err error) {
	if inference := j.policy.Inference; inference != nil {
		p.Inference, j.predicate().Model = inference, inference.Models[0]
		if p.Key, err = policy.ReadSecret(inference.KeyFile); err != nil && !j.desc.StubModel {
			return p, err
		}
		if p.Settings, err = upstream.Load(inference.Connection); err != nil {
			return p, err
		}
	}
	if t := j.policy.Tracker; t.Kind == policy.TrackerMCP {
		p.Tracker = &workermsg.TrackerTools{Tools: t.Tools, Relayed: j.desc.ReportFile == ""}
	}
	p.Servers, err = workermsg.LoadServers(j.policy)
	return stubbed(p, j.desc.StubModel, j.desc.StubTools), err
}

// stubbed is the permit with a stub and a dummy credential in place of the model, the MCP servers, or both.
func stubbed(p workermsg.Permit, model, servers bool) workermsg.Permit {
	dummy := func() string { return "dummy-" + secret.NewToken() }
	if model {
		p.StubModel, p.Key = true, dummy()
	}
	if !servers {
		return p
	}
	p.StubTools, p.Servers = true, slices.Clone(p.Servers)
	for i := range p.Servers {
		p.Servers[i].Token = dummy()
	}
	return p
}

// admitVariables drops copies of the policy's own credentials, which only the supervisor can recognise.
func (j *job) admitVariables() (admitted []Variable) {
	for _, v := range j.desc.Variables {
		if secret.In(v.Value, secret.Short, j.secrets) {
			j.log.Printf("withheld, since it holds a credential of the policy's: %s", v.Name)
		} else {
			admitted = append(admitted, v)
		}
	}
	return admitted
}
