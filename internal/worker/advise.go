package worker

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/mcpclient"
	"triagebox/internal/secret"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/workermsg"
)

// advise turns the agent's submission into the host's advisory. Its runs end by the given time.
func (s *server) advise(ctx context.Context, until time.Time, _ io.Writer) (none workermsg.None, err error) {
	if s.desk == nil || s.desk.Intake() == nil {
		return none, errors.New("no submission was accepted")
	}
	facts := advisory.Facts{Intake: s.desk.Intake()}
	if r := facts.Intake.Replay(); r != nil {
		// Replays take minutes. A crash during them costs the confirmation and not the advisory.
		facts.Before = &advisory.Run{Problem: "the job was stopped during the replay"}
		if err := s.keep(ctx, facts); err != nil {
			return none, err
		}
		timed, cancel := context.WithDeadlineCause(ctx, until, errors.New("the job's time ran out"))
		defer cancel()
		facts.Before = s.reproduce(timed, "the pristine source", r, nil)
		if facts.Before.Completed && facts.Before.SignSeen && len(r.Patched) > 0 {
			facts.After = s.reproduce(timed, "the source with the fix", r, r.Patched)
		}
	}
	return none, s.keep(ctx, facts)
}

func (s *server) reproduce(ctx context.Context, on string, r *advisory.Replay, patch []advisory.File) *advisory.Run {
	convert := func(files []advisory.File) (out []replay.File) {
		for _, f := range files {
			out = append(out, replay.File(f))
		}
		return out
	}
	got := s.replay(ctx, replay.Request{Purpose: on, Patch: convert(patch), Files: convert(r.Files), Command: r.Command, Marker: r.Sign})
	return &advisory.Run{Completed: got.Completed, Problem: got.Problem, ExitCode: got.ExitCode, Output: got.Output, SignSeen: got.MarkerSeen}
}

// replay is the job's replay.Func. It works from the script's start to the end of advise.
func (s *server) replay(ctx context.Context, request replay.Request) replay.Result {
	sandbox := func(ctx context.Context, run workermsg.Run, output io.Writer) (workermsg.RunEnd, error) {
		return workermsg.Replay.Call(ctx, s.supervisor, run, output)
	}
	return replay.Runner{Job: s.permit.Job, Sandbox: sandbox, Log: s.log}.Run(ctx, request)
}

// keep completes the facts, and gives the supervisor the advisory that follows from them.
func (s *server) keep(ctx context.Context, facts advisory.Facts) error {
	observed, err := workermsg.Observe.Call(ctx, s.supervisor, workermsg.None{}, nil)
	if err != nil {
		return err
	}
	job := s.permit.Job
	facts.ReportID, facts.ReportTitle, facts.Reviewer = s.permit.ReportID, job.ReportTitle, job.Reviewer
	facts.Commit, facts.WebURL, facts.JobURL, facts.Secrets, facts.Time = job.Commit, job.WebURL, job.URL, job.Secrets, time.Now()
	facts.Notices, facts.Refused, facts.Unlisted = observed.Notices, observed.Refused, observed.Unlisted
	if s.used.Requests > 0 {
		facts.Model = s.permit.Inference.Models[0]
	}
	a := advisory.Compose(facts)
	data, jsonErr := a.JSON()
	sarif, sarifErr := a.SARIF()
	if err := errors.Join(jsonErr, sarifErr); err != nil {
		return err
	}
	_, err = workermsg.Keep.Call(ctx, s.supervisor, workermsg.Advisory{
		Verdict: string(a.Verdict), Summary: a.Summary, Calls: redactCalls(s.held, job.Secrets),
		Files: map[string][]byte{workermsg.FileJSON: data, workermsg.FileMarkdown: []byte(a.Markdown()), workermsg.FileSARIF: sarif},
	}, nil)
	return err
}

// redactCalls returns the calls with credentials removed from every string. Arguments that can't be read
// become null, which delivery refuses.
func redactCalls(calls []tracker.Call, secrets secret.Set) []tracker.Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		calls[i].Arguments = []byte("null")
		if arguments, err := mcpclient.Decode(call.Arguments); err == nil {
			calls[i].Arguments, _ = mcpclient.Encode(mcpclient.MapStrings(arguments, secrets.Redact)) // what Decode returns always encodes
		}
	}
	return calls
}
