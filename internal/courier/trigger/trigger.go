// Package trigger is the errand that starts one pipeline for each report of a list or a backlog.
package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/gitref"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// A candidate is a report that may need a pipeline.
type candidate struct {
	id string
	// settled, if set, gives the reason why it needs none. It is asked just before the pipeline
	// would start, since a long backlog takes a while.
	settled func() (string, error)
}

// Run starts the pipelines and logs a line for each report. It stops at the first failure.
func Run(ctx context.Context, u couriermsg.Upstream, req adminmsg.Trigger, log func(string)) error {
	variables, err := variablesFor(u.Policy, req)
	if err != nil {
		return err
	}
	trigger, err := gitlab.NewTrigger(u, req.Token)
	if err != nil {
		return err
	}
	trigger.Inputs = req.Inputs
	reports, err := candidates(ctx, u, req, log)
	if err != nil {
		return err
	}
	var next time.Time
	started := 0
	start := func(c candidate) (string, error) {
		if c.settled != nil {
			if reason, err := c.settled(); err != nil || reason != "" {
				return "skipped: " + reason, err
			}
		}
		if started++; req.DryRun {
			return "would start a pipeline", nil
		}
		if err := retry.Pause(ctx, time.Until(next)); err != nil {
			return "", err
		}
		if req.PerMinute > 0 {
			next = time.Now().Add(time.Minute / time.Duration(req.PerMinute))
		}
		own := maps.Clone(variables)
		own[inside.EnvReportID] = c.id
		address, err := trigger.Start(ctx, own, log)
		return "started " + address, err
	}
	for i, c := range reports {
		outcome, err := start(c)
		if err != nil {
			return fmt.Errorf("stopped at report %s, after %d of %d: %w", c.id, i, len(reports), err)
		}
		log(fmt.Sprintf("[%d/%d] report %s: %s", i+1, len(reports), c.id, outcome))
	}
	verb := "Started"
	if req.DryRun {
		verb = "Would start"
	}
	log(fmt.Sprintf("%s %d and skipped %d, in %s on %s.", verb, started, len(reports)-started, trigger.Project, trigger.Ref))
	return nil
}

// variablesFor checks the request, and returns what all its pipelines get.
func variablesFor(p *policy.Policy, req adminmsg.Trigger) (map[string]string, error) {
	switch {
	case (len(req.IDs) == 0) == (req.Label == ""):
		return nil, errors.New("give either the ids of reports or --label")
	case req.PerMinute < 0:
		return nil, errors.New("--rate can't be negative")
	case p.Tracker.Kind == policy.TrackerMCP:
		return nil, errors.New("an MCP tracker gives each pipeline its own token: start the pipeline from the tracker")
	}
	variables := map[string]string{}
	if req.Force {
		variables[inside.AskForce] = "true"
	}
	if req.Target != "" {
		if !slices.Contains(req.Targets, req.Target) {
			return nil, fmt.Errorf("the policy has no target %q: its [[targets]] are %q", req.Target, req.Targets)
		}
		variables[inside.AskTarget] = req.Target
	}
	if req.SourceRef != "" {
		if err := gitref.Check(req.SourceRef); err != nil {
			return nil, err
		}
		variables[inside.AskRef] = req.SourceRef
	}
	return variables, nil
}

func candidates(ctx context.Context, u couriermsg.Upstream, req adminmsg.Trigger, log func(string)) ([]candidate, error) {
	p := u.Policy
	if req.Label == "" {
		return named(p, req.IDs)
	}
	issues, err := gitlab.New(u)
	if err != nil {
		return nil, err
	}
	backlog, err := issues.Backlog(ctx, req.Label, log)
	if err == nil && len(backlog) == 0 {
		wanted := slices.Compact([]string{req.Label, cmp.Or(p.Tracker.RequireLabel, req.Label)})
		log(fmt.Sprintf("No open issue of %s has the labels %q. A label's case counts, and it has no ~ in front.", p.Tracker.Project, wanted))
	}
	var reports []candidate
	for _, issue := range backlog {
		c := candidate{id: issue.ID}
		// Whether an advisory is for this target and ref is something only the job can tell.
		if !req.Force && req.Target == "" && req.SourceRef == "" {
			c.settled = func() (string, error) { return issues.Settled(ctx, issue, log) }
		}
		reports = append(reports, c)
	}
	return reports, err
}

// named checks every id before any pipeline starts, and drops repeats.
func named(p *policy.Policy, typed []string) ([]candidate, error) {
	var reports []candidate
	seen := map[string]bool{}
	for _, id := range strings.Fields(strings.NewReplacer(",", " ", "\ufeff", " ").Replace(strings.Join(typed, " "))) {
		err := report.CheckID(id)
		if p.Tracker.Kind == policy.TrackerGitLab {
			id, err = tracker.IssueID(p, id)
		}
		if err != nil {
			return nil, err
		}
		if !seen[id] {
			seen[id] = true
			reports = append(reports, candidate{id: id})
		}
	}
	if len(reports) == 0 {
		return nil, errors.New("the list of report ids is empty")
	}
	return reports, nil
}
