package trackers

import (
	"cmp"
	"context"
	"os"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// remote is a tracker that couriers reach. One goroutine at a time may use it.
type remote struct {
	plain
	policy  *policy.Policy
	job     Job
	fetched bool
	// These wait for their request, if Prepare has started them.
	fetcher   *errand.Courier[couriermsg.To[tracker.Request], tracker.Fetched]
	deliverer *errand.Courier[couriermsg.To[tracker.Delivery], *couriermsg.Progress]
}

func (r *remote) load() (couriermsg.Upstream, error) { return Load(r.policy, r.job.Access) }

// ask runs an errand with the tracker's credential, in the courier that waits if there is one.
func ask[Request, Reply any](ctx context.Context, r *remote, e couriermsg.Errand[couriermsg.To[Request], Reply],
	waiting *errand.Courier[couriermsg.To[Request], Reply], request Request, log func(string),
) (reply Reply, err error) {
	defer waiting.Close()
	u, err := r.load()
	err = cmp.Or(err, context.Cause(ctx))
	if err == nil && waiting == nil {
		waiting, err = errand.Start(e, Online(r.job.Name, nil))
	}
	if err != nil {
		return reply, err
	}
	waiting.Log = log
	return waiting.Run(ctx, couriermsg.To[Request]{Upstream: u, Request: request})
}

// Prepare drops an error, which the errand will meet again.
func (r *remote) Prepare() {
	if !r.fetched && r.fetcher == nil {
		r.fetcher, _ = errand.Start(couriermsg.FetchReport, Online(r.job.Name, nil))
	} else if r.fetched && r.deliverer == nil {
		r.deliverer, _ = errand.Start(couriermsg.Deliver, Online(r.job.Name, nil))
	}
}

func (r *remote) Close() {
	r.fetcher.Close()
	r.deliverer.Close()
	r.fetcher, r.deliverer = nil, nil
}

func (r *remote) Fetch(ctx context.Context, req tracker.Request) (*tracker.Fetched, error) {
	fetched, err := ask(ctx, r, couriermsg.FetchReport, r.fetcher, req, req.Log)
	r.fetcher, r.fetched = nil, true
	if err != nil {
		return nil, err
	}
	return &fetched, nil
}

func (r *remote) Deliver(ctx context.Context, d *tracker.Delivery) error {
	progress, err := ask(ctx, r, couriermsg.Deliver, r.deliverer, *d, nil)
	if r.deliverer = nil; progress != nil {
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
	return ask(ctx, &t.remote, couriermsg.ReadHints, nil, req, req.Log)
}

func (t *issues) Outcomes(ctx context.Context, log func(string)) ([]tracker.Outcome, error) {
	return ask(ctx, &t.remote, couriermsg.ListOutcomes, nil, couriermsg.None{}, log)
}

func (t *issues) Original(ctx context.Context, req tracker.Request) (tracker.Original, error) {
	return ask(ctx, &t.remote, couriermsg.ReadOriginal, nil, req, req.Log)
}

// overMCP is a tracker that gives each job a URL and a token.
type overMCP struct{ remote }

func (t *overMCP) Address() string { return t.policy.Tracker.URL }

func (t *overMCP) Admit(ctx context.Context) error {
	_, err := ask(ctx, &t.remote, couriermsg.AdmitAccess, nil, couriermsg.None{}, nil)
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
