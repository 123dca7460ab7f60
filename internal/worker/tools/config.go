// Package tools is the MCP server that a sandbox sees.
//
// It serves the gate's own four tools and the allowlisted tools of upstream servers. Nothing of a request
// travels on: a read is rebuilt from the arguments that passed, and a write is acknowledged and held for the
// host to deliver. The decisions are in request.go, for the envelope, and arguments.go.
package tools

import (
	"fmt"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
)

// Config is what one grant may do over MCP.
type Config struct {
	ReportID string
	// Report is report.json.
	Report   []byte
	Receiver Receiver
	// Check tries a draft of the advisory, and says what to mend.
	Check func(arguments []byte) (feedback string, err error)
	// Keep stores the accepted submission and the held writes, before the agent is told. Both may be nil.
	Keep    func(held []tracker.Call) error
	Audit   audit.Sink
	Tracker *Upstream
	Servers []Upstream
	// Probe answers listed reads from a stub, behind the same checks. Nothing leaves.
	Probe bool
}

// Receiver takes the job's writes. Its errors are for the agent.
type Receiver interface {
	AddEvidence(arguments []byte) error
	Submit(arguments []byte) error
	// SubmitExternal finalises the job for an agent that gave its result to the tracker's own tools.
	SubmitExternal(summary string) error
	Final() bool
}

// Upstream is an MCP server with its credential, in a form that the supervisor can hand to the worker.
type Upstream struct {
	// Name is empty for the tracker.
	Name  string
	Tools []policy.MCPTool
	mcpclient.Server
}

// Upstreams reads the credential files of the policy's servers. The tracker is nil unless its kind is mcp;
// its URL and token must be those that the tracker's package has accepted, or empty in a local triage.
func Upstreams(p *policy.Policy, trackerURL, trackerToken string) (tracker *Upstream, servers []Upstream, err error) {
	if t := p.Tracker.MCPTracker; p.Tracker.Kind == policy.TrackerMCP {
		tracker = &Upstream{Tools: t.Tools, Server: mcpclient.Server{URL: trackerURL, Token: trackerToken, AuthHeader: t.AuthHeader}}
		if tracker.Settings, err = upstream.Load(t.Connection); err != nil {
			return nil, nil, fmt.Errorf("tracker: %w", err)
		}
	}
	for _, s := range p.MCP {
		server, err := mcpclient.Load(&s)
		if err != nil {
			return nil, nil, fmt.Errorf("MCP server %s: %w", s.Name, err)
		}
		servers = append(servers, Upstream{s.Name, s.Tools, server})
	}
	return tracker, servers, nil
}

// Tool is one tool that a job can call.
type Tool struct {
	// Name and Path are the name and the route by which the sandbox calls it.
	Name, Path string
	// Server is "triagebox", "tracker" or the name of an [[mcp]] table.
	Server string
	Access policy.Access
}

// Inventory lists every tool that the policy gives a job.
func Inventory(p *policy.Policy) []Tool {
	inventory := []Tool{
		{inside.ToolGetReport, inside.MCPPath, ownServer, policy.Read},
		{inside.ToolAddEvidence, inside.MCPPath, ownServer, policy.Write},
		{inside.ToolCheckAdvisory, inside.MCPPath, ownServer, policy.Read},
		{inside.ToolSubmitAdvisory, inside.MCPPath, ownServer, policy.Write},
	}
	if p.Tracker.Kind == policy.TrackerMCP {
		for _, tool := range p.Tracker.Tools {
			inventory = append(inventory, expose("", &tool))
		}
	}
	for _, server := range p.MCP {
		for _, tool := range server.Tools {
			inventory = append(inventory, expose(server.Name, &tool))
		}
	}
	return inventory
}

const ownServer = "triagebox"

func expose(server string, tool *policy.MCPTool) Tool {
	if server == "" {
		return Tool{tool.Name, inside.TrackerMCPPath, "tracker", tool.Access}
	}
	return Tool{server + "__" + tool.Name, inside.MCPPath, server, tool.Access}
}
