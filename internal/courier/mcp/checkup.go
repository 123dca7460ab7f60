package mcp

import (
	"context"
	"fmt"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
)

// CheckTracker compares the policy's maps with our fields and then, given a run's URL and token, with the tracker's tools.
func CheckTracker(ctx context.Context, u couriermsg.Upstream) []checkup.Check {
	const server = "the tracker"
	if findings := CheckMaps(u.Policy); len(findings) > 0 {
		return asChecks(server, findings)
	}
	config := u.Policy.Tracker
	fix := fmt.Sprintf("export %s and %s with the values of a current run, then run `sudo --preserve-env=%[1]s,%[2]s triagebox doctor`",
		config.URLVariable, config.TokenVariable)
	if u.URL == "" || u.Token == "" {
		return checkup.One(checkup.Skipped, fmt.Sprintf("the maps read fields that exist, but listing the tracker's tools needs one run's %s and %s",
			config.URLVariable, config.TokenVariable), fix)
	}
	t, err := New(u)
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), fix)
	}
	return t.peer.check(ctx, server, fix)
}

// CheckServer compares one [[mcp]] table with its server's tools.
func CheckServer(ctx context.Context, u couriermsg.Upstream) []checkup.Check {
	name := u.Policy.MCP[0].Name
	fix := "check url, token_file and ca_file in the [[mcp]] table of " + name
	server, err := serverPeer(u)
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), fix)
	}
	return server.check(ctx, name, fix)
}

func (p peer) check(ctx context.Context, server, fix string) []checkup.Check {
	survey, err := p.survey(ctx)
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), fix)
	}
	offers := checkup.One(checkup.OK, fmt.Sprintf("%s offers %d tools", server, len(survey.Tools)), "")
	for _, tool := range survey.Tools {
		offers[0].Items = append(offers[0].Items, tool.String())
	}
	return append(offers, asChecks(server, survey.Findings)...)
}

func asChecks(server string, findings []Finding) (checks []checkup.Check) {
	for _, f := range findings {
		status := checkup.Failed
		if f.Warning {
			status = checkup.Warning
		}
		checks = append(checks, checkup.One(status, fmt.Sprintf("%s: the tool %s %s", server, f.Tool, f.Problem), f.Fix)...)
	}
	return checks
}
