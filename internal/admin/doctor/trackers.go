package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"triagebox/internal/admin/deliver"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/outbox"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
)

func (e *exam) tracker(ctx context.Context) {
	const id = "tracker"
	t, access := e.policy.Tracker, trackers.AccessFrom(e.policy, e.Getenv)
	if token := strings.TrimSpace(access.Token); token != "" {
		e.secrets = append(e.secrets, token)
	}
	e.encrypted(id, t.URL)
	if t.Kind == policy.TrackerGitLab && e.gitLabDown {
		e.note(id, Skipped, "GitLab doesn't answer", gitLabFirst)
	} else if t.Kind != "" || e.policy.GitLab.URL != "" {
		e.addAll(id, trackers.Open(e.policy, trackers.Job{Access: access}).Check(ctx))
	}
}

func (e *exam) servers(ctx context.Context) {
	const id = "mcp"
	for _, s := range e.policy.MCP {
		e.addAll(id, trackers.Check(ctx, couriermsg.CheckServer, func() (couriermsg.Upstream, error) { return trackers.Server(s) }))
		e.encrypted(id, s.URL)
	}
}

func (e *exam) outbox(context.Context) {
	const id = "outbox"
	entries, err := deliver.List(outbox.Open(e.policy))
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
