package replay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"triagebox/internal/diagnose"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/worker/workermsg"
)

// Runner makes runs in the supervisor's sandboxes.
type Runner struct {
	Job workermsg.Job
	// Sandbox is the supervisor's part of a run. It streams the step's output.
	Sandbox func(context.Context, workermsg.Run, io.Writer) (workermsg.RunEnd, error)
	Log     func(line string)
	// Files, if it is set, saves reading a file twice.
	Files *Files
}

// Run is a Func.
func (r Runner) Run(ctx context.Context, request Request) Result {
	began := time.Now()
	result := r.run(ctx, request)
	result.Took = time.Since(began)
	r.Log(fmt.Sprintf("replay on %s: %s", request.Purpose, describe(request, result)))
	return result
}

func (r Runner) run(ctx context.Context, request Request) Result {
	if request.Commit == "" && r.Job.NoEnvironment != "" {
		return Result{Phase: Environment, Problem: r.Job.NoEnvironment}
	}
	step := guestmsg.Replay{
		Patch: request.Patch, Setup: r.Job.Target.Setup, Files: request.Files, Command: request.Command,
		Signal: "replay-" + rand.Text(),
	}
	if len(request.Patch) > 0 && !request.SkipBuild {
		step.Build = r.Job.Target.Build
	}
	input, _ := json.Marshal(step) // it always marshals

	// Each phase has the whole time limit. The first starts with the sandbox, and not with the wait for one.
	limitOf := func(phase Phase) (time.Duration, string) {
		if limit := r.Job.Agent.ReplayTimeout; phase != Command || request.Timeout <= 0 || request.Timeout >= limit.Duration {
			return limit.Duration, fmt.Sprintf("%v (agent.replay_timeout)", limit)
		}
		return request.Timeout, request.Timeout.Round(time.Millisecond).String()
	}
	timed, timeUp := context.WithCancel(ctx)
	defer timeUp()
	timer := time.AfterFunc(time.Hour, timeUp)
	timer.Stop()
	defer timer.Stop()
	output := newWatcher(step.Signal, request.Marker, func(phase Phase) {
		limit, _ := limitOf(phase)
		timer.Reset(limit)
	})
	run := workermsg.Run{Purpose: request.Purpose, Commit: request.Commit, SkipBuild: request.SkipBuild || len(request.Patch) > 0, Input: input}
	end, err := r.Sandbox(timed, run, output)

	result := output.result(request, end.ExitCode)
	switch stopped := err != nil || end.Problem != ""; {
	case end.OutOfTime:
		result.OutOfTime, result.Problem = true, end.Problem
	case stopped && ctx.Err() != nil:
		result.OutOfTime, result.Problem = true, context.Cause(ctx).Error()
	case stopped && timed.Err() != nil:
		_, limit := limitOf(result.Phase)
		result.TimedOut, result.Problem = true, fmt.Sprintf("%s did not end within %s", subject(result.Phase), limit)
	case err != nil:
		result.Problem = err.Error()
	case end.NoEnvironment:
		result.Phase, result.Problem = Environment, end.Problem
	case stopped:
		result.Problem = end.Problem
	case result.Phase != Command:
		result.Problem = fmt.Sprintf("%s failed, with exit code %d", subject(result.Phase), end.ExitCode)
		if line := diagnose.Cause(result.Output); line != "" {
			result.Problem += ": " + line
		}
	default:
		result.Completed = true
	}
	return result
}

func subject(phase Phase) string {
	switch phase {
	case Build:
		return "the policy's build"
	case Command:
		return "it"
	default:
		return "writing its files or the policy's setup"
	}
}

func describe(request Request, result Result) string {
	switch {
	case !result.Completed:
		return "not completed: " + result.Problem
	case result.Missing != "":
		return fmt.Sprintf("exit code %d, and something that it needs is missing: %q", result.ExitCode, result.Missing)
	case request.Marker == "":
		return fmt.Sprintf("exit code %d", result.ExitCode)
	case result.MarkerSeen:
		return fmt.Sprintf("exit code %d, and the marker appeared", result.ExitCode)
	}
	return fmt.Sprintf("exit code %d, and the marker did not appear", result.ExitCode)
}
