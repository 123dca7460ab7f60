package job

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox"
	"triagebox/internal/inside"
)

// guestStep runs one of our binary's steps with a JSON input.
func guestStep[T guestmsg.Script | guestmsg.Selection](name string, input T) (sandbox.Step, error) {
	data, err := json.Marshal(input)
	return sandbox.Step{Args: guestmsg.Args(name), Stdin: bytes.NewReader(data)}, err
}

// shell turns a job's step into the sandbox's. A plain command needs no shell, nor an image that has one.
func (l *loaded) shell(step Step, hostEnv []string) (sandbox.Step, error) {
	script := l.script(step, hostEnv)
	if step.Args != nil && l.target.Setup == "" && script.Files == nil {
		return sandbox.Step{Args: step.Args, Env: script.Env}, nil
	}
	return guestStep("script", script)
}

// exec runs a step in the job's sandbox with its output in the job log, and tells of each limit it hit.
func (l *loaded) exec(ctx context.Context, what string, step sandbox.Step) error {
	step.Dir, step.Stderr = l.workDir(), l.output
	if step.Stdout == nil {
		step.Stdout = l.output
	}
	result, err := l.box.Run(ctx, step)
	l.output.Flush()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("can't run %s: %w", what, err)
	}
	for _, limit := range result.Limits {
		l.log.Printf("%s", l.explain(limit))
		if l.predicate().Ended.IsZero() {
			l.records.host(audit.Execution, audit.Deny, "limit "+limit.Key, limit.Message)
		}
	}
	if result.ExitCode != 0 {
		return &Failure{Code: result.ExitCode, Message: fmt.Sprintf("%s ended with exit code %d", what, result.ExitCode)}
	}
	return nil
}

func (p *planned) explain(limit sandbox.Limit) string {
	if p.target.Name == "" {
		return limit.Message
	}
	return fmt.Sprintf("%s (this job takes its limits from the target %q)", limit.Message, p.target.Name)
}

func (l *loaded) unpack(ctx context.Context, archive string) error {
	f, err := os.Open(l.dir.Path(archive))
	if err != nil {
		return err
	}
	defer f.Close()
	return l.exec(ctx, "unpacking artifacts", sandbox.Step{Args: guestmsg.Args("unpack"), Stdin: f, Offline: true})
}

// late runs a step after the job has ended, until a time.
func (l *loaded) late(ctx context.Context, what string, step sandbox.Step, until time.Time, overdue error) error {
	ctx, cancel := context.WithDeadlineCause(ctx, until, overdue)
	defer cancel()
	step.Offline = true
	return l.exec(ctx, what, step)
}

func (l *loaded) after(ctx context.Context, step Step, limit time.Duration) error {
	s, err := l.shell(step, []string{inside.EnvReportID + "=" + l.predicate().Report.ID})
	if err != nil {
		return err
	}
	until, overdue := l.afterScriptEnd(time.Now(), limit)
	return l.late(ctx, "after_script", s, until, overdue)
}

func (l *loaded) pack(ctx context.Context, selection guestmsg.Selection, tar io.Writer) error {
	step, err := guestStep("pack", selection)
	if err != nil {
		return err
	}
	step.Stdout = tar
	return l.late(ctx, "packing artifacts", step, earlier(time.Now().Add(lateStepTimeout), l.packed),
		Refuse("there was no time to pack the workspace's files: list fewer under artifacts, or raise the job's timeout"))
}
