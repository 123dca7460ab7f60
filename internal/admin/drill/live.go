package drill

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"triagebox/internal/admin/drill/exercise"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/courier/mcp"
	"triagebox/internal/host/dossier"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// readTracker reads from the real tracker, and writes nothing.
func readTracker(ctx context.Context, p *policy.Policy) dossier.Check {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var err error
	switch p.Tracker.Kind {
	case policy.TrackerFile:
		_, err = os.ReadDir(p.Tracker.Dir)
	case policy.TrackerGitLab:
		err = readGitLab(ctx, p)
	case policy.TrackerMCP:
		err = readMCP(ctx, p)
	}
	return exercise.Worked("tools.live_tracker", "The real tracker can be read", "a read from the "+string(p.Tracker.Kind)+" tracker", err,
		"Check [tracker] with `triagebox doctor`.")
}

func readGitLab(ctx context.Context, p *policy.Policy) error {
	t, err := gitlab.New(p)
	if err == nil {
		_, err = t.CheckToken(ctx)
	}
	return err
}

// readMCP needs one run's URL and token, since the policy holds no credential for such a tracker.
func readMCP(ctx context.Context, p *policy.Policy) error {
	access := tracker.Access{URL: os.Getenv(p.Tracker.URLVariable), Token: os.Getenv(p.Tracker.TokenVariable)}
	if access.URL == "" || access.Token == "" {
		return fmt.Errorf("a live drill needs one run's %s and %s in its environment", p.Tracker.URLVariable, p.Tracker.TokenVariable)
	}
	t, err := mcp.New(p, access)
	if err != nil {
		return err
	}
	survey, err := t.Survey(ctx)
	if err != nil {
		return err
	}
	for _, finding := range survey.Findings {
		if !finding.Warning {
			return errors.New(finding.String())
		}
	}
	return nil
}
