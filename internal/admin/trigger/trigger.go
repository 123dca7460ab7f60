// Package trigger starts one pipeline for each report of a list or a backlog.
package trigger

import (
	"context"
	"fmt"
	"io"

	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
)

// Request says which pipelines to start.
type Request = adminmsg.Pipelines

// Run reads the tokens for a courier, and prints its line for each report. It stops at the first failure.
func Run(ctx context.Context, p *policy.Policy, req Request, out io.Writer) (err error) {
	to := couriermsg.To[adminmsg.Trigger]{Request: adminmsg.Trigger{Pipelines: req}}
	for _, t := range p.Targets {
		to.Request.Targets = append(to.Request.Targets, t.Name)
	}
	if to.Request.Token, err = policy.ReadSecret(p.GitLab.TriggerTokenFile); err != nil {
		return err
	}
	trackerToken := p.Tracker.TokenFile
	if req.Label == "" {
		trackerToken = ""
	}
	if to.Upstream, err = trackers.GitLab(p, trackerToken); err != nil {
		return err
	}
	_, err = errand.Run(ctx, adminmsg.StartPipelines, trackers.Online("", func(line string) { fmt.Fprintln(out, line) }), to)
	return err
}
