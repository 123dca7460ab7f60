package job

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"triagebox/internal/audit"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

// replay is the supervisor's part of every run that proves something: a fresh sandbox over one tree, with
// no network, token, report or job variable. The worker wrote the step's input, and reads its output.
func (s *service) replay(ctx context.Context, run workermsg.Run, output io.Writer) (workermsg.RunEnd, error) {
	ctx, done := s.during(ctx)
	defer done()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	if s.replays.Err() != nil {
		return workermsg.RunEnd{OutOfTime: true, Problem: context.Cause(s.replays).Error()}, nil
	} else if ctx.Err() != nil { // it may not have the turn, and its tree would replace that of the run that has
		return workermsg.RunEnd{Problem: "it was stopped before it began"}, nil
	}

	var end workermsg.RunEnd
	spec, err := s.specFor(ctx, run.Commit, run.SkipBuild)
	s.writing.Lock()
	err = errors.Join(err, s.checkLayers())
	s.writing.Unlock()
	if end.NoEnvironment = err != nil; err == nil {
		end.ExitCode, err = s.runAlone(ctx, spec, run.Input, output)
	}
	if err != nil && s.replays.Err() != nil {
		end.OutOfTime, err = true, context.Cause(s.replays)
	} else if err != nil && ctx.Err() != nil {
		err = errors.New("it was stopped before it ended")
	}
	finding := fmt.Sprintf("exit code %d", end.ExitCode)
	if err != nil {
		end.Problem, finding = err.Error(), "not completed: "+err.Error()
	}
	s.records.host(audit.Results, audit.Allow, "replay on "+text.Line(run.Purpose, 200), finding)
	return end, nil
}

// runAlone fails if the step ran into a limit that could have changed its result.
func (i *isolated) runAlone(ctx context.Context, spec sandbox.Spec, input []byte, output io.Writer) (exitCode int, err error) {
	box, err := i.host.Open(spec)
	if err != nil {
		return 0, err
	}
	defer box.Close()
	if _, err := output.Write(nil); err != nil { // it tells the worker that the waiting is over
		return 0, err
	}
	result, err := box.Run(ctx, sandbox.Step{Args: guestmsg.Args("replay"), Dir: inside.Work, Stdin: bytes.NewReader(input), Stdout: output, Stderr: output})
	if at := slices.IndexFunc(result.Limits, func(l sandbox.Limit) bool { return l.Key != "cpus" }); err == nil && at >= 0 {
		err = errors.New(i.explain(result.Limits[at]))
	}
	return result.ExitCode, err
}
