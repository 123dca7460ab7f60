package driver

import (
	"context"
	"encoding/json"
	"io"

	"gitlab.com/gitlab-org/gitlab-runner/executors/custom/api"

	"triagebox/internal/host/job"
	"triagebox/internal/inside"
	"triagebox/internal/version"
)

// Config names the job's directory and prints the runner's settings. Only JSON goes to stdout.
func Config(ctx context.Context, load Loader, stdout, stderr io.Writer) int {
	p, err := load()
	if err != nil {
		return exit(ctx, stderr, final(err))
	}
	return exit(ctx, stderr, json.NewEncoder(stdout).Encode(api.ConfigExecOutput{
		Driver: &api.DriverInfo{Name: new("triagebox"), Version: new(version.String())},
		// The runner insists on both. It uses them only in scripts that we never run.
		BuildsDir:         new(inside.Builds),
		CacheDir:          new("/cache"),
		BuildsDirIsShared: new(false),
		JobEnv:            &map[string]string{dirVariable: string(job.NewDir(p.StateDir))},
	}))
}
