// Command realrunner runs one job through GitLab Runner's own code, with no coordinator:
//
//	realrunner CONFIG.toml JOB.json RESULT.json
//
// The job's log goes to standard output. SIGUSR1 cancels the job, and SIGTERM aborts it.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"

	"gitlab.com/gitlab-org/gitlab-runner/common"
	"gitlab.com/gitlab-org/gitlab-runner/common/spec"
	"gitlab.com/gitlab-org/gitlab-runner/executors/custom"
	buffer "gitlab.com/gitlab-org/gitlab-runner/helpers/trace"
	_ "gitlab.com/gitlab-org/gitlab-runner/shells"
)

// trace keeps what the runner would tell GitLab.
type trace struct {
	*common.Trace `json:"-"`
	Status        string
	ExitCode      int
	// Log is what fits in the runner's output_limit.
	Log string
}

func (t *trace) Success() error { t.Status = "success"; return nil }

func (t *trace) Fail(_ error, data common.JobFailureData) error {
	t.Status, t.ExitCode = string(data.Reason), data.ExitCode
	return nil
}

func main() {
	if err := run(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		log.Fatal(err)
	}
}

func run(configPath, jobPath, resultPath string) error {
	config := common.NewConfig()
	var job spec.Job
	data, err := os.ReadFile(jobPath)
	if err := errors.Join(err, json.Unmarshal(data, &job), config.LoadConfig(configPath)); err != nil {
		return err
	}
	build, err := common.NewBuild(job, config.Runners[0], nil, nil, custom.NewProvider("gitlab-runner"))
	if err != nil {
		return err
	}
	kept, err := buffer.New()
	if err != nil {
		return err
	}
	defer kept.Close()
	kept.SetLimit(cmp.Or(config.Runners[0].OutputLimit*1024, common.DefaultTraceOutputLimit))
	t := &trace{Trace: &common.Trace{Writer: io.MultiWriter(os.Stdout, kept)}}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGTERM)
	go func() {
		for s := range signals {
			if s == syscall.SIGUSR1 {
				t.Cancel()
			} else {
				t.Abort()
			}
		}
	}()
	if build.Run(context.Background(), config, t) == nil {
		_ = t.Success()
	}
	kept.Finish()
	if data, err = kept.Bytes(0, kept.Size()); err != nil {
		return err
	}
	t.Log = string(data)
	data, err = json.Marshal(t)
	return errors.Join(err, os.WriteFile(resultPath, data, 0o600))
}
