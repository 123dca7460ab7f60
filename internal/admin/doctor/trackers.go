package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"triagebox/internal/courier/mcp"
	"triagebox/internal/host/outbox"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

func (e *exam) tracker(ctx context.Context) {
	const id = "tracker"
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch t := e.policy.Tracker; t.Kind {
	case policy.TrackerGitLab:
		e.issues(ctx)
	case policy.TrackerMCP:
		e.mcpTracker(ctx)
	case policy.TrackerFile:
		if entries, err := os.ReadDir(t.Dir); !e.failed(id, err, "create the directory, or correct tracker.dir") {
			e.ok(id, "%s holds %d files", t.Dir, len(entries))
		}
	default:
		if e.policy.GitLab.URL != "" {
			e.note(id, Failed, "the policy has no [tracker], so every pipeline's job is refused", "add one; docs/gitlab-issues.md and docs/kit.md have examples")
		}
	}
}

func (e *exam) mcpTracker(ctx context.Context) {
	const id = "tracker"
	t := e.policy.Tracker
	e.encrypted(id, t.URL)
	if findings := mcp.CheckMaps(e.policy); len(findings) > 0 {
		e.findings(id, "the tracker", findings)
		return
	}
	access := tracker.Access{URL: e.Getenv(t.URLVariable), Token: strings.TrimSpace(e.Getenv(t.TokenVariable))}
	fix := fmt.Sprintf("export %s and %s with the values of a current run, then run `sudo --preserve-env=%[1]s,%[2]s triagebox doctor`", t.URLVariable, t.TokenVariable)
	if access.URL == "" || access.Token == "" {
		e.note(id, Skipped, "the maps read fields that exist, but listing the tracker's tools needs a run's URL and token", fix)
		return
	}
	e.secrets = append(e.secrets, access.Token)
	run, err := mcp.New(e.policy, access)
	if e.failed(id, err, fix) {
		return
	}
	if survey, err := run.Survey(ctx); !e.failed(id, err, fix) {
		e.survey(id, "the tracker", survey)
	}
}

func (e *exam) servers(ctx context.Context) {
	const id = "mcp"
	for _, s := range e.policy.MCP {
		ctx, cancel := context.WithTimeout(ctx, patience)
		survey, err := mcp.SurveyServer(ctx, &s)
		cancel()
		if !e.failed(id, err, "check url, token_file and ca_file in the [[mcp]] table of "+s.Name) {
			e.survey(id, s.Name, survey)
		}
		e.encrypted(id, s.URL)
	}
}

func (e *exam) survey(id, server string, survey *mcp.Survey) {
	offers := Check{ID: id, Status: OK, Detail: fmt.Sprintf("%s offers %d tools", server, len(survey.Tools))}
	for _, tool := range survey.Tools {
		offers.Items = append(offers.Items, tool.String())
	}
	e.add(offers)
	e.findings(id, server, survey.Findings)
}

func (e *exam) findings(id, server string, findings []mcp.Finding) {
	for _, f := range findings {
		status := Failed
		if f.Warning {
			status = Warning
		}
		e.note(id, status, fmt.Sprintf("%s: the tool %s %s", server, f.Tool, f.Problem), f.Fix)
	}
}

func (e *exam) outbox(context.Context) {
	const id = "outbox"
	entries, err := outbox.Open(e.policy).List()
	switch {
	case errors.Is(err, fs.ErrPermission):
		e.note(id, Skipped, "only root can read it", withSudo)
	case e.failed(id, err, "check state_dir"):
	case len(entries) == 0:
		e.ok(id, "nothing waits to be posted")
	default:
		e.note(id, Warning, fmt.Sprintf("results that wait to be posted: %d, the oldest for report %s", len(entries), entries[0].ReportID),
			"run `sudo triagebox deliver`; with --list it says why they wait")
	}
}
