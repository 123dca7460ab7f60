package mcp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
	"triagebox/internal/upstream"
)

// peer is a server with the tools that the policy lists for it.
type peer struct {
	*mcpclient.Client
	label string
	tools []policy.MCPTool
	renew string // what to do about a refused credential
}

func trackerPeer(config *policy.MCPTracker, access tracker.Access, settings upstream.Settings) (peer, error) {
	p := peer{label: "the tracker", tools: config.Tools, renew: "it has expired or is spent, so trigger the report again"}
	return p.at(mcpclient.Server{URL: access.URL, Token: access.Token, AuthHeader: config.AuthHeader, Settings: settings})
}

func serverPeer(u couriermsg.Upstream) (peer, error) {
	table := u.Policy.MCP[0]
	p := peer{label: "the MCP server " + table.Name, tools: table.Tools, renew: "put a valid one in the file that its token_file names"}
	return p.at(mcpclient.Server{URL: table.URL, Token: u.Token, AuthHeader: table.AuthHeader, Settings: u.Settings})
}

func (p peer) at(server mcpclient.Server) (_ peer, err error) {
	if p.Client, err = mcpclient.New(server, report.MaxRawSize); err != nil {
		return p, fmt.Errorf("%s: %w", p.label, err)
	}
	return p, nil
}

// explain says what failed, and marks what is worth another attempt.
func (p peer) explain(doing string, err error) error {
	failure, ok := errors.AsType[*mcpclient.Error](err)
	switch {
	case !ok || failure.Kind == mcpclient.Refused:
		return fmt.Errorf("%s refused to %s: %w", p.label, doing, err)
	case failure.Kind == mcpclient.Unauthorised:
		return fmt.Errorf("%s refused the token (%w): %s", p.label, err, p.renew)
	case failure.Lasting:
		return fmt.Errorf("%s failed to %s: %w", p.label, doing, err)
	}
	return &retry.Transient{Err: fmt.Errorf("%s failed to %s: %w", p.label, doing, err), RetryAfter: failure.RetryAfter}
}

// call treats a tool's own error as the server's refusal.
func (p peer) call(ctx context.Context, tool string, arguments mcpclient.Object) (*mcpclient.Result, error) {
	raw, err := mcpclient.Encode(arguments)
	if err != nil {
		return nil, err
	}
	result, err := p.Call(ctx, tool, raw)
	if err != nil || !result.IsError {
		return result, err
	}
	failure := &mcpclient.Error{Message: text.Line(strings.Join(append(result.Text, string(result.Structured)), " "), 500)}
	// Some servers check the token in the tool, where there is no HTTP status to tell by.
	if lower := strings.ToLower(failure.Message); strings.Contains(lower, "expired") && strings.Contains(lower, "token") {
		failure.Kind = mcpclient.Unauthorised
	}
	return nil, failure
}
