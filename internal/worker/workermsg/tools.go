package workermsg

import (
	"fmt"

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
