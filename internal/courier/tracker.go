package courier

import (
	"context"
	"encoding/json"

	"triagebox/internal/advisory"
	"triagebox/internal/checkup"
	"triagebox/internal/confine"
	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/courier/mcp"
	"triagebox/internal/courier/trigger"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

type bare = couriermsg.To[couriermsg.None]

func openTracker(u couriermsg.Upstream) (tracker.Tracker, error) {
	if u.Policy.Tracker.Kind == policy.TrackerMCP {
		return mcp.New(u)
	}
	return gitlab.New(u)
}

func readEvent(_ context.Context, _ *session, to couriermsg.To[[]byte]) (string, error) {
	return gitlab.ReportFromPayload(to.Upstream.Policy, to.Request)
}

func admitAccess(_ context.Context, _ *session, to bare) (none couriermsg.None, err error) {
	_, err = mcp.New(to.Upstream)
	return none, err
}

func readHints(ctx context.Context, s *session, to couriermsg.To[tracker.Request]) (tracker.Hints, error) {
	t, err := openTracker(to.Upstream)
	if err != nil {
		return tracker.Hints{}, err
	}
	to.Request.Log = s.log
	return t.Hints(ctx, to.Request)
}

func listOutcomes(ctx context.Context, s *session, to bare) ([]tracker.Outcome, error) {
	t, err := gitlab.New(to.Upstream)
	if err != nil {
		return nil, err
	}
	return t.Outcomes(ctx, s.log)
}

func readOriginal(ctx context.Context, s *session, to couriermsg.To[tracker.Request]) (tracker.Original, error) {
	t, err := gitlab.New(to.Upstream)
	if err != nil {
		return tracker.Original{}, err
	}
	to.Request.Log = s.log
	return t.Original(ctx, to.Request)
}

func fetchReport(ctx context.Context, s *session, to couriermsg.To[tracker.Request]) (tracker.Fetched, error) {
	t, err := openTracker(to.Upstream)
	if err != nil {
		return tracker.Fetched{}, err
	}
	to.Request.Log = s.log
	fetched, err := t.Fetch(ctx, to.Request)
	if err != nil {
		return tracker.Fetched{}, err
	}
	return *fetched, nil
}

func relayReads(ctx context.Context, _ *session, to couriermsg.To[couriermsg.Relay]) (none couriermsg.None, err error) {
	t, err := mcp.New(to.Upstream)
	if err != nil {
		return none, err
	}
	return none, t.Relay(ctx, confine.File(0), to.Request.ReportID)
}

func deliver(ctx context.Context, _ *session, to couriermsg.To[tracker.Delivery]) (*couriermsg.Progress, error) {
	t, err := openTracker(to.Upstream)
	if err != nil {
		return nil, err
	}
	err = t.Deliver(ctx, &to.Request)
	return &couriermsg.Progress{Calls: to.Request.Calls}, err
}

func sendCalls(ctx context.Context, _ *session, to couriermsg.To[tracker.Delivery]) (int, error) {
	return mcp.SendCalls(ctx, to.Upstream, &to.Request)
}

func startPipelines(ctx context.Context, s *session, to couriermsg.To[adminmsg.Trigger]) (couriermsg.None, error) {
	return couriermsg.None{}, trigger.Run(ctx, to.Upstream, to.Request, s.log)
}

// check makes an errand of one of doctor's checks.
func check(run func(context.Context, couriermsg.Upstream) []checkup.Check) func(context.Context, *session, bare) ([]checkup.Check, error) {
	return func(ctx context.Context, _ *session, to bare) ([]checkup.Check, error) {
		return run(ctx, to.Upstream), nil
	}
}

func checkTracker(ctx context.Context, u couriermsg.Upstream) []checkup.Check {
	if u.Policy.Tracker.Kind == policy.TrackerMCP {
		return mcp.CheckTracker(ctx, u)
	}
	return gitlab.CheckTracker(ctx, u)
}

func weighProofs(_ context.Context, _ *session, files [2][]byte) (couriermsg.Proofs, error) {
	var standing, rerun advisory.Advisory
	_, _ = json.Unmarshal(files[0], &standing), json.Unmarshal(files[1], &rerun) // what can't be read proves nothing
	old, now := standing.Proved(), rerun.Proved()
	return couriermsg.Proofs{Lacks: !advisory.Covers(now, old), Adds: !advisory.Covers(old, now)}, nil
}
