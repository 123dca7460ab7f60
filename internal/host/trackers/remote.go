package trackers

import (
	"context"
	"os"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// remote is a tracker that couriers reach.
type remote struct {
	plain
	policy *policy.Policy
	job    Job
}

func (r *remote) load() (couriermsg.Upstream, error) { return Load(r.policy, r.job.Access) }

// ask runs an errand with the tracker's credential.
func ask[Request, Reply any](ctx context.Context, r *remote, e couriermsg.Errand[couriermsg.To[Request], Reply], request Request, log func(string)) (reply Reply, err error) {
	u, err := r.load()
	if err != nil {
		return reply, err
	}
	return errand.Run(ctx, e, Online(r.job.Name, log), couriermsg.To[Request]{Upstream: u, Request: request})
}

func (r *remote) PrepareFetch()   { errand.Prepare(couriermsg.FetchReport, Online(r.job.Name, nil)) }
func (r *remote) PrepareDeliver() { errand.Prepare(couriermsg.Deliver, Online(r.job.Name, nil)) }

func (r *remote) Fetch(ctx context.Context, req tracker.Request) (*tracker.Fetched, error) {
	fetched, err := ask(ctx, r, couriermsg.FetchReport, req, req.Log)
	if err != nil {
		return nil, err
	}
	return &fetched, nil
}

func (r *remote) Deliver(ctx context.Context, d *tracker.Delivery) error {
	progress, err := ask(ctx, r, couriermsg.Deliver, *d, nil)
	if progress != nil {
		d.Calls = progress.Calls
	}
	return err
}

func (r *remote) Check(ctx context.Context) []checkup.Check {
	return Check(ctx, couriermsg.CheckTracker, r.load)
}

// issues is the issues of a GitLab project.
type issues struct{ remote }

func (t *issues) Address() string { return t.policy.GitLab.URL + "/" + t.policy.Tracker.Project }

func (t *issues) PrepareQueue() { errand.Prepare(couriermsg.QueueOfIssues, Online(t.job.Name, nil)) }

func (t *issues) Admit(context.Context) error {
	_, err := t.load()
	return err
}

func (t *issues) ReportID(ctx context.Context, typed string, payload []byte) (string, error) {
	if typed != "" {
		return tracker.IssueID(t.policy, typed)
	} else if len(payload) == 0 {
		return "", nil
	}
	u := couriermsg.Upstream{Policy: &policy.Policy{Tracker: policy.Tracker{Project: t.policy.Tracker.Project}}}
	return errand.Run(ctx, couriermsg.ReadEvent, errand.Options{}, couriermsg.To[[]byte]{Upstream: u, Request: payload})
}

func (t *issues) Hints(ctx context.Context, req tracker.Request) (tracker.Hints, error) {
	return ask(ctx, &t.remote, couriermsg.ReadHints, req, req.Log)
}

func (t *issues) Outcomes(ctx context.Context, log func(string)) ([]tracker.Outcome, error) {
	return ask(ctx, &t.remote, couriermsg.ListOutcomes, couriermsg.None{}, log)
}

func (t *issues) Original(ctx context.Context, req tracker.Request) (tracker.Original, error) {
	return ask(ctx, &t.remote, couriermsg.ReadOriginal, req, req.Log)
}

// overMCP is a tracker that gives each job a URL and a token.
type overMCP struct{ remote }

func (t *overMCP) Address() string { return t.policy.Tracker.URL }

func (t *overMCP) Admit(ctx context.Context) error {
	_, err := ask(ctx, &t.remote, couriermsg.AdmitAccess, couriermsg.None{}, nil)
	return err
}

func (t *overMCP) Relay(ctx context.Context, socket *os.File, reportID string) error {
	defer socket.Close()
	u, err := t.load()
	if err != nil {
		return err
	}
	o := Online(t.job.Name, nil)
	o.Files = []*os.File{socket}
	c, err := errand.Start(couriermsg.RelayReads, o)
	if err == nil { // if it fails later, the agent is told that the tracker doesn't answer
		go func() {
			_, _ = c.Run(ctx, couriermsg.To[couriermsg.Relay]{Upstream: u, Request: couriermsg.Relay{ReportID: reportID}})
		}()
	}
	return err
}
