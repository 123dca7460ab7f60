// Package mcp is the tracker that is reached over MCP, with a URL and a token that each job is given.
// It also delivers the writes that the gate held for the policy's other MCP servers.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// Tracker is one job's access to an MCP tracker.
type Tracker struct {
	config   *policy.MCPTracker
	peer     peer
	retryFor time.Duration
}

// New checks the job's URL and the policy's maps, and sends nothing.
func New(u couriermsg.Upstream) (*Tracker, error) {
	p, access := u.Policy, u.Access
	config := &p.Tracker.MCPTracker
	if p.Tracker.Kind != policy.TrackerMCP {
		return nil, errors.New(`the policy has no [tracker] with kind = "mcp"`)
	}
	if findings := CheckMaps(p); len(findings) > 0 {
		return nil, errors.New(findings[0].String())
	}
	access.URL, access.Token = strings.TrimSpace(access.URL), strings.TrimSpace(access.Token)
	for _, v := range [][2]string{{config.URLVariable, access.URL}, {config.TokenVariable, access.Token}} {
		if v[1] == "" {
			return nil, fmt.Errorf("the job has no variable %s: start the pipeline from the tracker, "+
				"or correct tracker.url_variable and tracker.token_variable", v[0])
		}
	}
	if strings.ContainsFunc(access.Token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return nil, fmt.Errorf("%s holds characters that no token has: trigger the report again", config.TokenVariable)
	}
	var err error
	if access.URL, err = admitURL(config, access.URL); err != nil {
		return nil, fmt.Errorf("the URL in %s %w", config.URLVariable, err)
	}
	t := &Tracker{config: config, retryFor: p.Tracker.RetryFor.Duration}
	t.peer, err = trackerPeer(config, access, u.Settings)
	return t, err
}

// Hints returns none: such a tracker picks a target with a job variable.
func (t *Tracker) Hints(context.Context, tracker.Request) (hints tracker.Hints, _ error) {
	return hints, nil
}
