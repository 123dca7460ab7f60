package trackers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"triagebox/internal/checkup"
	"triagebox/internal/confine"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
)

func load(tables *policy.Policy, c policy.Connection, tokenFile string) (u couriermsg.Upstream, err error) {
	// A proxy's address can hold a password, and Settings has the one that this upstream needs.
	tables.GitLab.Connection, tables.Tracker.Connection = policy.Connection{}, policy.Connection{}
	u.Policy = tables
	if u.Settings, err = upstream.Load(c); err == nil {
		u.Token, err = policy.ReadSecret(tokenFile)
	}
	return u, err
}

// GitLab reads the files that a courier needs to reach GitLab. tokenFile may be empty.
func GitLab(p *policy.Policy, tokenFile string) (couriermsg.Upstream, error) {
	return load(&policy.Policy{GitLab: p.GitLab, Tracker: p.Tracker}, p.GitLab.Connection, tokenFile)
}

// Server reads the files that an [[mcp]] table names.
func Server(table policy.MCPServer) (couriermsg.Upstream, error) {
	return load(&policy.Policy{MCP: []policy.MCPServer{table}}, table.Connection, table.TokenFile)
}

// Load reads the files that a courier needs to reach the policy's GitLab or MCP tracker.
func Load(p *policy.Policy, access tracker.Access) (couriermsg.Upstream, error) {
	if p.Tracker.Kind != policy.TrackerMCP {
		return GitLab(p, p.Tracker.TokenFile)
	}
	u, err := load(&policy.Policy{Tracker: p.Tracker}, p.Tracker.Connection, "")
	u.Access = access
	return u, err
}

// Online is the options of a courier that connects to an upstream, and needs nothing else.
func Online(job string, log func(string)) errand.Options {
	return errand.Options{Rights: confine.Rights{Network: true}, Job: job, Log: log}
}

// Check runs one of doctor's errands. Its upstream, or the failure to load that, comes from load.
func Check(ctx context.Context, e couriermsg.Errand[couriermsg.To[couriermsg.None], []checkup.Check], load func() (couriermsg.Upstream, error)) []checkup.Check {
	u, err := load()
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), "mend that file, or its name in the policy")
	}
	ctx, cancel := Briefly(ctx)
	defer cancel()
	checks, err := errand.Run(ctx, e, Online("", nil), couriermsg.To[couriermsg.None]{Upstream: u})
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), "mend the kernel and cgroups checks of `triagebox doctor` first")
	}
	for i := range checks {
		checks[i].Detail = errand.NameCause(ctx, checks[i].Detail)
	}
	return checks
}

// SendCalls sends the writes that were held for the policy's [[mcp]] servers. It makes one attempt at
// each server, and is safe to repeat.
func SendCalls(ctx context.Context, p *policy.Policy, d *tracker.Delivery) (err error) {
	var tried []string
	for _, call := range d.Calls {
		if d.Failure == "" && call.Server != "" && !call.Sent && !slices.Contains(tried, call.Server) {
			tried = append(tried, call.Server)
			err = errors.Join(err, sendTo(ctx, p, call.Server, d))
		}
	}
	return err
}

func sendTo(ctx context.Context, p *policy.Policy, name string, d *tracker.Delivery) error {
	i := slices.IndexFunc(p.MCP, func(s policy.MCPServer) bool { return s.Name == name })
	if i < 0 {
		return fmt.Errorf("a write is held for the MCP server %.64q, which the policy doesn't list: add its [[mcp]] table again", name)
	}
	u, err := Server(p.MCP[i])
	if err != nil {
		return fmt.Errorf("the MCP server %s: %w", name, err)
	}
	elsewhere := func(c tracker.Call) bool { return c.Server != name || c.Sent }
	its := tracker.Delivery{Job: d.Job, ReportID: d.ReportID, Calls: slices.DeleteFunc(slices.Clone(d.Calls), elsewhere)}
	sent, err := errand.Run(ctx, couriermsg.SendCalls, Online("", nil), couriermsg.To[tracker.Delivery]{Upstream: u, Request: its})
	for i := range d.Calls {
		if sent > 0 && !elsewhere(d.Calls[i]) {
			d.Calls[i].Sent, sent = true, sent-1
		}
	}
	return err
}
