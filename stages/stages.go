// Package stages offers other programs the four commands that GitLab Runner calls. Each returns the exit code
// that the runner expects.
//
// They differ from the binary's own in one way: the policy is parsed in the caller's process, since only our
// binary can start a courier.
package stages

import (
	"context"
	"io"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/stages/driver"
)

func loader(path string) driver.Loader {
	return func() (*policy.Policy, error) { return policyfile.Load(path) }
}

// Config names the job's directory and prints the runner's settings. Only JSON goes to stdout.
func Config(ctx context.Context, policyPath string, stdout, stderr io.Writer) int {
	return driver.Config(ctx, loader(policyPath), stdout, stderr)
}

// Prepare judges the job, starts its supervisor, and returns once the isolation is proved.
func Prepare(ctx context.Context, policyPath string, out io.Writer) int {
	return driver.Prepare(ctx, loader(policyPath), out)
}

// Run acts on one sub-stage of the job.
func Run(ctx context.Context, subStage string, out io.Writer) int {
	return driver.Run(ctx, subStage, out)
}

// Cleanup removes all of the job but its results.
func Cleanup(ctx context.Context, out io.Writer) int { return driver.Cleanup(ctx, out) }
