package drill

import (
	"context"
	"errors"
	"os"

	"triagebox/internal/admin/drill/exercise"
	"triagebox/internal/audit"
	"triagebox/internal/checkup"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// readTracker reads from the real tracker, and writes nothing.
func readTracker(ctx context.Context, p *policy.Policy) audit.Check {
	var err error
	for _, c := range trackers.Open(p, trackers.Job{Access: trackers.AccessFrom(p, os.Getenv)}).Check(ctx) {
		if err == nil && c.Status != checkup.OK && c.Status != checkup.Warning {
			err = errors.New(text.Line(c.Detail, 1000))
		}
	}
	return exercise.Worked("tools.live_tracker", "The real tracker can be read", "a read from the "+string(p.Tracker.Kind)+" tracker", err,
		"Check [tracker] with `triagebox doctor`.")
}
