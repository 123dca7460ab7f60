package job

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/guest"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
)

// lateStepTimeout bounds a step after the script. It is the runner's own default for after_script.
const lateStepTimeout = 5 * time.Minute

// guestStep runs one of our binary's steps with a JSON input.
func guestStep[T guest.Script | guest.Selection](name string, input T) (sandbox.Step, error) {
	data, err := json.Marshal(input)
	return sandbox.Step{Args: guest.Args(name), Stdin: bytes.NewReader(data)}, err
}

// shell turns a job's step into the sandbox's. A plain command needs no shell, nor an image that has one.
func (j *job) shell(step Step, hostEnv []string) (sandbox.Step, error) {
	script := j.script(step, hostEnv)
	if step.Args != nil && j.target.Setup == "" && script.Files == nil {
		return sandbox.Step{Args: step.Args, Env: script.Env}, nil
	}
	return guestStep("script", script)
}

// exec runs a step in the job's sandbox with its output in the job log, and tells of each limit it hit.
func (j *job) exec(ctx context.Context, what string, step sandbox.Step) error {
	step.Dir, step.Stderr = j.workDir(), j.output
	if step.Stdout == nil {
		step.Stdout = j.output
	}
	result, err := j.box.Run(ctx, step)
	j.output.Flush()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("can't run %s: %w", what, err)
	}
	for _, limit := range result.Limits {
		j.log.Printf("%s", j.explain(limit))
		if j.phase != ended {
			j.records.host(audit.Execution, audit.Deny, "limit "+limit.Key, limit.Message)
		}
	}
	if result.ExitCode != 0 {
		return &Failure{Code: result.ExitCode, Message: fmt.Sprintf("%s ended with exit code %d", what, result.ExitCode)}
	}
	return nil
}

func (j *job) explain(limit sandbox.Limit) string {
	if j.target.Name == "" {
		return limit.Message
	}
	return fmt.Sprintf("%s (this job takes its limits from the target %q)", limit.Message, j.target.Name)
}

func (j *job) unpack(ctx context.Context, archive string) error {
	f, err := os.Open(j.dir.Path(archive))
	if err != nil {
		return err
	}
	defer f.Close()
	return j.exec(ctx, "unpacking artifacts", sandbox.Step{Args: guest.Args("unpack"), Stdin: f, Offline: true})
}

// late runs a step after the job has ended. One that never had a sandbox has nothing to run it in.
func (j *job) late(ctx context.Context, what string, step sandbox.Step) error {
	if j.phase != ended {
		// The runner skipped the script, because something of its own failed.
		_ = j.end(ctx, errors.New("the job's script did not run; see the job's log"))
	}
	if j.box == nil {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, lateStepTimeout, Refuse("%s took over %v, and was stopped", what, lateStepTimeout))
	defer cancel()
	step.Offline = true
	return j.exec(ctx, what, step)
}

func (j *job) after(ctx context.Context, step Step) error {
	s, err := j.shell(step, []string{inside.EnvReportID + "=" + j.grant.ReportID})
	if err != nil {
		return err
	}
	return j.late(ctx, "after_script", s)
}

func (j *job) pack(ctx context.Context, selection guest.Selection, tar io.Writer) error {
	step, err := guestStep("pack", selection)
	if err != nil {
		return err
	}
	step.Stdout = tar
	return j.late(ctx, "packing artifacts", step)
}
