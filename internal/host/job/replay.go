package job

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/guest"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/text"
)

// replayBoth runs the reproducer on the pristine source and then, if there is a point, with the fix.
func (j *job) replayBoth(ctx context.Context, r *advisory.Replay) (before, after *advisory.Run) {
	if !j.cutoff.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadlineCause(ctx, j.cutoff, j.timedOut())
		defer cancel()
	}
	before = j.replay(ctx, "the pristine source", r, r.Files)
	if before.Completed && before.SignSeen && len(r.Patched) > 0 {
		after = j.replay(ctx, "the source with the fix", r, slices.Concat(r.Patched, r.Files))
	}
	return before, after
}

func (j *job) replay(ctx context.Context, on string, r *advisory.Replay, files []advisory.File) *advisory.Run {
	timeout := j.policy.Agent.ReplayTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout.Duration, fmt.Errorf("it did not end within %v (agent.replay_timeout)", timeout))
	defer cancel()

	// The line parts setup's output from the reproducer's, and shows that setup succeeded.
	start := "reproducer-" + rand.Text()
	script := guest.Script{Body: j.setup(inside.Work) + "echo " + start + "\n" + r.Command}
	for _, f := range files {
		script.Files = append(script.Files, guest.File{Path: f.Path, Data: f.Data, Delete: f.Delete})
	}
	output := newSignWatcher(start+"\n", r.Sign)
	result, err := j.runAlone(ctx, script, output)

	run := &advisory.Run{ExitCode: result.ExitCode, Output: output.String(), SignSeen: output.seen}
	stopped := slices.IndexFunc(result.Limits, func(l sandbox.Limit) bool { return l.Key != "cpus" })
	switch {
	case ctx.Err() != nil:
		run.Problem = context.Cause(ctx).Error()
	case err != nil:
		run.Problem = err.Error()
	case stopped >= 0:
		run.Problem = result.Limits[stopped].Message
	case !output.started:
		run.Problem = fmt.Sprintf("writing its files or the policy's setup failed, with exit code %d", result.ExitCode)
	default:
		run.Completed = true
	}
	finding := fmt.Sprintf("exit code %d, and the sign did not appear", run.ExitCode)
	if !run.Completed {
		finding = "not completed: " + run.Problem
	} else if run.SignSeen {
		finding = fmt.Sprintf("exit code %d, and the sign appeared", run.ExitCode)
	}
	j.records.host(audit.Results, audit.Allow, "replay on "+on, finding)
	j.log.Printf("replay on %s: %s", on, finding)
	return run
}

// runAlone runs a script in a fresh sandbox with no network, token or job variable.
func (j *job) runAlone(ctx context.Context, script guest.Script, output *signWatcher) (sandbox.Result, error) {
	step, err := guestStep("script", script)
	if err != nil {
		return sandbox.Result{}, err
	}
	box, err := j.host.Open(j.replaySpec(j.dir.Path(sourceDir)))
	if err != nil {
		return sandbox.Result{}, err
	}
	defer box.Close()
	step.Dir, step.Stdout, step.Stderr = inside.Work, output, output
	return box.Run(ctx, step)
}

// signWatcher looks for the sign in all that follows the start line, and keeps both ends of it.
type signWatcher struct {
	start, sign   []byte
	started, seen bool
	// window is the end of earlier writes, in which a match may have begun.
	window []byte
	kept   text.Ends
}

const keptOutput = 4 << 10

func newSignWatcher(start, sign string) *signWatcher {
	return &signWatcher{start: []byte(start), sign: []byte(sign), kept: text.Ends{Head: keptOutput, Tail: keptOutput}}
}

func (w *signWatcher) Write(p []byte) (int, error) {
	n := len(p)
	w.window = append(w.window, p...)
	if !w.started {
		if _, rest, found := bytes.Cut(w.window, w.start); found {
			w.started, w.window, p = true, rest, rest
			w.kept = text.Ends{Head: keptOutput, Tail: keptOutput} // drop setup's output
		}
	}
	w.seen = w.seen || w.started && bytes.Contains(w.window, w.sign)

	_, _ = w.kept.Write(p) // it takes every write
	w.window = slices.Delete(w.window, 0, max(len(w.window)-max(len(w.start), len(w.sign)), 0))
	return n, nil
}

func (w *signWatcher) String() string { return w.kept.String() }
