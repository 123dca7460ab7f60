// Package trackers is root's side of the policy's tracker. What differs between the kinds lies behind Tracker.
//
// Root reads the credential's file. A courier makes every connection, and parses every reply.
package trackers

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// Tracker is the policy's tracker, for one job or command.
type Tracker interface {
	tracker.Tracker
	// Address says where the tracker is. A report's id means something only there.
	Address() string
	// ReportID returns the id of the report that a person typed, or else that a webhook's payload is about.
	ReportID(ctx context.Context, typed string, payload []byte) (string, error)
	// Admit fails if the job lacks a credential, or may not use the address that it was given. It sends nothing.
	Admit(ctx context.Context) error
	// Check reads from the tracker, and writes nothing.
	Check(ctx context.Context) []checkup.Check
	// Outcomes lists what reviewers have recorded, and Original reads a report as it arrived. Neither writes.
	Outcomes(ctx context.Context, log func(string)) ([]tracker.Outcome, error)
	Original(ctx context.Context, req tracker.Request) (tracker.Original, error)
	// Relay serves the reads that the worker asks for on the socket, in the background, until ctx ends.
	// It closes the socket. A tracker that offers the agent no tools only does that.
	Relay(ctx context.Context, socket *os.File, reportID string) error
	// Queue writes the inbox to out, or the reports that are closest to one.
	Queue(ctx context.Context, q couriermsg.Question, out io.Writer) error
	// Each of these starts the courier for a coming call, while the caller does other work.
	PrepareFetch()
	PrepareQueue()
	PrepareDeliver()
}

// Job is what a tracker knows of the job that it serves. A command has none.
type Job struct {
	Name string
	// Access is used only by the MCP kind.
	Access tracker.Access
}

// Open touches nothing. Without a [tracker] table, it gives one whose every use says so.
func Open(p *policy.Policy, job Job) Tracker {
	switch p.Tracker.Kind {
	case policy.TrackerGitLab:
		return &issues{remote{policy: p, job: job}}
	case policy.TrackerMCP:
		return &overMCP{remote{policy: p, job: job}}
	case policy.TrackerFile:
		return &directory{dir: p.Tracker.Dir, job: job.Name}
	}
	return none{}
}

// AccessFrom reads a run's URL and token from the variables that the policy names.
func AccessFrom(p *policy.Policy, variable func(string) string) tracker.Access {
	if p.Tracker.Kind != policy.TrackerMCP {
		return tracker.Access{}
	}
	return tracker.Access{URL: variable(p.Tracker.URLVariable), Token: variable(p.Tracker.TokenVariable)}
}

// Briefly bounds a check of a server that accepts a connection and then says nothing.
func Briefly(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, 30*time.Second, errors.New("no answer came in 30 seconds"))
}

// plain is what a tracker does where it has nothing of its own to do.
type plain struct{}

func (plain) ReportID(_ context.Context, typed string, _ []byte) (string, error) { return typed, nil }
func (plain) Admit(context.Context) error                                        { return nil }
func (plain) Relay(_ context.Context, socket *os.File, _ string) error           { return socket.Close() }
func (plain) PrepareFetch()                                                      {}
func (plain) PrepareQueue()                                                      {}
func (plain) PrepareDeliver()                                                    {}

func (plain) Hints(context.Context, tracker.Request) (hints tracker.Hints, _ error) {
	return hints, nil
}

var errNoHistory = errors.New(`only GitLab issues (tracker.kind = "gitlab") keep past reports and their outcomes: name each report's file in a CSV instead`)

func (plain) Outcomes(context.Context, func(string)) ([]tracker.Outcome, error) {
	return nil, errNoHistory
}

func (plain) Original(context.Context, tracker.Request) (o tracker.Original, _ error) {
	return o, errNoHistory
}

var errNone = errors.New("the policy has no [tracker] table: add one that says where reports come from")

type none struct{ plain }

func (none) Address() string                                                  { return "" }
func (none) Admit(context.Context) error                                      { return errNone }
func (none) Fetch(context.Context, tracker.Request) (*tracker.Fetched, error) { return nil, errNone }
func (none) Deliver(context.Context, *tracker.Delivery) error                 { return nil }
func (none) Check(context.Context) []checkup.Check {
	return checkup.One(checkup.Failed, "the policy has no [tracker], so every pipeline's job is refused", "add one; docs/gitlab-issues.md and docs/kit.md have examples")
}
