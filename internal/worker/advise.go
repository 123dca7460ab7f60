package worker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/mcpclient"
	"triagebox/internal/secret"
	"triagebox/internal/tracker"
	"triagebox/internal/worker/compose"
	"triagebox/internal/worker/render"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/workermsg"
)

var errOutOfTime = errors.New("the job's time ran out")

// steps add to the advisory once its verdict is set, in this order. Each gets it unredacted, and says
// "not run" once ctx has ended.
func (s *server) steps() []func(context.Context, *advisory.Advisory) {
	keepReleases := func(ctx context.Context, a *advisory.Advisory) {
		if len(a.Releases) > 0 {
			_ = s.keepUnfinished(ctx, a) // the last keep reports any fault
		}
	}
	return []func(context.Context, *advisory.Advisory){s.judgeReleases, keepReleases, s.findRemoved, s.compare}
}

// keepUnfinished keeps an advisory that is read only if the job gets no further.
func (s *server) keepUnfinished(ctx context.Context, a *advisory.Advisory) error {
	a = new(*a)
	a.Notices = append(slices.Clip(a.Notices), "The job stopped early. Any check, release or comparison with other reports that is missing here was not run.")
	return s.keep(ctx, a)
}

// advise turns the agent's submission into the host's advisory. Its runs end by the given time.
func (s *server) advise(ctx context.Context, until time.Time, _ io.Writer) (none workermsg.None, err error) {
	if s.receiver == nil || !s.receiver.Final() {
		return none, errors.New("no submission was accepted")
	}
	in := s.receiver.Accepted()
	timed, cancel := context.WithDeadlineCause(ctx, until, errOutOfTime)
	defer cancel()
	// Replays take minutes. A crash during them costs what they would have shown, and not the advisory.
	facts := s.prove(timed, in, func(so compose.Facts) { _ = s.keepUnfinished(ctx, compose.Advisory(in, so)) }) // the last keep reports any fault
	a := compose.Advisory(in, facts)
	for _, step := range s.steps() {
		step(timed, a)
	}
	if a.Reproduction != nil {
		s.log("checks of the verdict: " + render.Top(a).Checks)
	}
	return none, s.keep(ctx, a)
}

// replay is the job's replay.Func. It works from the script's start to the end of advise.
func (s *server) replay(ctx context.Context, request replay.Request) replay.Result {
	return s.runner().Run(ctx, request)
}

func (s *server) runner() replay.Runner {
	sandbox := func(ctx context.Context, run workermsg.Run, output io.Writer) (workermsg.RunEnd, error) {
		return workermsg.Replay.Call(ctx, s.supervisor, run, output)
	}
	return replay.Runner{Job: s.permit.Job, Sandbox: sandbox, Log: s.log, Files: &s.files}
}

// keep gives the supervisor the advisory, with what it says of the job, redacted and rendered.
func (s *server) keep(ctx context.Context, judged *advisory.Advisory) error {
	observed, err := workermsg.Observe.Call(ctx, s.supervisor, workermsg.None{}, nil)
	if err != nil {
		return err
	}
	a, job := new(*judged), s.permit.Job
	a.ReportID, a.ReportTitle, a.Reviewer = s.permit.ReportID, job.ReportTitle, job.Reviewer
	a.Commit, a.Repository, a.JobURL, a.Time = job.Commit, job.WebURL, job.URL, time.Now().UTC().Truncate(time.Second)
	a.Cost = observed.Cost
	a.Ref, a.FromCommit = job.Ref, !job.Uncommitted
	a.Notices = slices.Concat(observed.Notices, a.Notices)
	s.lookup.addTo(a)
	a.Refused, a.RefusedTotal = compose.Attempts(observed.Refused)
	a.RefusedTotal += observed.Unlisted
	if last := s.lastLease.Load().LastAnswer(); s.used.Requests > 0 || last.Model != "" {
		a.Model = cmp.Or(last.Model, s.permit.Inference.Models[0])
		if in := s.receiver.Accepted(); in != nil && in.Submission.Unfinished {
			a.ModelRefusal = last.Refusal
		}
	}
	a = compose.Redact(a, job.Secrets)
	files, err := render.Files(a)
	if err != nil {
		return err
	}
	_, err = workermsg.Keep.Call(ctx, s.supervisor, workermsg.Advisory{
		Verdict: string(a.Verdict), Severity: cmp.Or(a.CVSS, &advisory.CVSS{}).Severity, Summary: a.Summary, Top: render.Top(a), Calls: redactCalls(s.held, job.Secrets), Files: files,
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
