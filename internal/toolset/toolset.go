// Package toolset names the tools that a policy gives a job.
package toolset

import (
	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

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
