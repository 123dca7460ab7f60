package executor

import (
	"context"
	"fmt"
	"io"
	"os"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
)

// dependency is an earlier job whose artifacts this one takes.
type dependency struct {
	ID    int64  `json:"id"`
	Token string `json:"token"`
	Name  string `json:"name"`
	File  struct {
		Name string `json:"filename"`
	} `json:"artifacts_file"`
}

// Download fetches each earlier job's archive, and has it unpacked inside the sandbox.
func (j *Job) Download(ctx context.Context, p *policy.Policy, dir job.Dir, out io.Writer) error {
	const archive = "dependency.zip"
	defer os.Remove(dir.Path(archive))
	for _, d := range j.r.Dependencies {
		if d.File.Name == "" {
			continue
		}
		joblog.New(out).Printf("taking the artifacts of %q (job %d)", d.Name, d.ID)
		err := retry.Plan{Attempts: j.attempts("ARTIFACT_DOWNLOAD_ATTEMPTS")}.Do(ctx, func() error {
			if err := j.fetch(ctx, p, d, dir, archive, joblog.New(out)); err != nil {
				return &retry.Transient{Err: err} // the runner, too, repeats after any failure
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("can't download the artifacts of %q: %w", d.Name, err)
		}
		if err := dir.Import(ctx, archive, out); err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) fetch(ctx context.Context, p *policy.Policy, d dependency, dir job.Dir, name string, log *joblog.Log) error {
	from, err := jobArtifacts(p, d.ID, d.Token)
	if err != nil {
		return err
	}
	f, err := os.Create(dir.Path(name))
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = transfer(ctx, j, couriermsg.Download, errand.Options{Job: dir.Name(), Files: []*os.File{f}}, from, log)
	return err
}
