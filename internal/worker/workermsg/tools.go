package workermsg

import (
	"fmt"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

// TrackerTools is what the agent may ask of an MCP tracker. The worker gets neither its address nor its token.
type TrackerTools struct {
	Tools []policy.MCPTool
	// Relayed says that a courier makes the reads, which the worker asks for on FileRelay. A local triage has none.
	Relayed bool
}

// Server is an [[mcp]] table with the content of its files.
type Server struct {
	Name                   string
	Tools                  []policy.MCPTool
	URL, Token, AuthHeader string
	Settings               upstream.Settings
}

// LoadServers reads the files that the policy's [[mcp]] tables name.
func LoadServers(p *policy.Policy) (servers []Server, err error) {
	for _, table := range p.MCP {
		s := Server{Name: table.Name, Tools: table.Tools, URL: table.URL, AuthHeader: table.AuthHeader}
		if s.Settings, err = upstream.Load(table.Connection); err == nil {
			s.Token, err = policy.ReadSecret(table.TokenFile)
		}
		if err != nil {
			return nil, fmt.Errorf("MCP server %s: %w", s.Name, err)
		}
		servers = append(servers, s)
	}
	return servers, nil
}

// Tool is one tool that a job can call.
type Tool struct {
	// Name and Path are the name and the route by which the sandbox calls it.
	Name, Path string
	// Server is OwnServer, "tracker" or the name of an [[mcp]] table.
	Server string
	Access policy.Access
}

// OwnServer stands for the worker, which answers the gate's own tools.
const OwnServer = "triagebox"

// Inventory lists every tool that the policy gives a job.
func Inventory(p *policy.Policy) []Tool {
	inventory := []Tool{
		{inside.ToolGetReport, inside.MCPPath, OwnServer, policy.Read},
		{inside.ToolAddEvidence, inside.MCPPath, OwnServer, policy.Write},
		{inside.ToolCheckAdvisory, inside.MCPPath, OwnServer, policy.Read},
		{inside.ToolSubmitAdvisory, inside.MCPPath, OwnServer, policy.Write},
	}
	if p.Tracker.Kind == policy.TrackerMCP {
		for _, tool := range p.Tracker.Tools {
			inventory = append(inventory, Expose("", &tool))
		}
	}
	for _, server := range p.MCP {
		for _, tool := range server.Tools {
			inventory = append(inventory, Expose(server.Name, &tool))
		}
	}
	return inventory
}

// Expose gives a server's tool its name and route in the sandbox. The tracker's name is empty.
func Expose(server string, tool *policy.MCPTool) Tool {
	if server == "" {
		return Tool{tool.Name, inside.TrackerMCPPath, "tracker", tool.Access}
	}
	return Tool{server + "__" + tool.Name, inside.MCPPath, server, tool.Access}
}
