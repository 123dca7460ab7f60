// Package driver holds the four commands that GitLab Runner calls. Each is a thin client of the job's
// supervisor, and returns the exit code that the runner expects.
package driver

import (
	"context"
	"fmt"
	"io"
	"os"

	"triagebox/executor"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
)

// dirVariable is the job_env entry through which config tells the later stages the job's directory.
// The runner prefixes every job variable, so none can take this name.
const dirVariable = "TRIAGEBOX_JOB"

func jobDir() (job.Dir, error) {
	path := os.Getenv(dirVariable)
	if path == "" {
		return "", fmt.Errorf("%s is not set: the runner's config_exec must call `triagebox config`, as in the template that `triagebox init` writes", dirVariable)
	}
	return job.ParseDir(path)
}

// exit tells of a failure and chooses the exit code. A stage that was signalled never exits with 0, which
// the runner would count as a success.
func exit(ctx context.Context, out io.Writer, err error) int {
	if err == nil && ctx.Err() != nil {
		err = job.Refuse("the job was cancelled")
	}
	if err != nil {
		joblog.New(out).Printf("ERROR: %v", err)
	}
	return executor.Exit(err)
}

// final keeps the runner from trying config and prepare twice more for a fault that won't pass.
func final(err error) error {
	if failure := job.AsFailure(err); failure != nil && failure.Code == 0 {
		return job.Refuse("%v", err)
	}
	return err
}
