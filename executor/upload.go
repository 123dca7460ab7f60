package executor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"gitlab.com/gitlab-org/gitlab-runner/executors/custom/api"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/policy"
)

// Upload sends the job's one archive: our results, and the workspace files that the job declared for this
// outcome. If those can't be had, the results still go, and the error says why.
func (j *Job) Upload(ctx context.Context, p *policy.Policy, dir job.Dir, success bool, out io.Writer) (sent bool, err error) {
	plan, log := j.plan(p, success), joblog.New(out)
	var done couriermsg.Transfer
	if len(plan.selection.Paths) > 0 {
		stream, tar := io.Pipe()
		exporting, stop := context.WithCancel(ctx)
		exported := make(chan struct{})
		go func() {
			defer close(exported)
			tar.CloseWithError(dir.Export(exporting, plan.selection, tar, out))
		}()
		done, err = j.send(ctx, p, dir, plan, stream, log)
		stream.Close()
		stop()
		<-exported
	}
	var workspaceErr error
	if !done.Packed {
		workspaceErr = err
		done, err = j.send(ctx, p, dir, plan, nil, log)
	}
	if done.Sent {
		log.Printf("artifacts uploaded: the results and %d files of the workspace", done.Files)
	} else {
		err = fmt.Errorf("can't upload the artifacts: %w; this host keeps the results in %s", err, dir.Results())
	}
	return done.Sent, errors.Join(workspaceErr, err)
}

// send opens the results for a courier, and passes it the workspace's stream unread.
func (j *Job) send(ctx context.Context, p *policy.Policy, dir job.Dir, plan archivePlan, workspace io.Reader, log *joblog.Log) (done couriermsg.Transfer, err error) {
	request := couriermsg.UploadRequest{Filename: plan.filename, ExpireIn: plan.expireIn}
	if request.JobArtifacts, err = jobArtifacts(p, j.r.ID, j.r.Token); err != nil {
		return done, err
	}
	// The runner's private directory, unlike the job's, is there even after the supervisor has gone.
	spool, err := os.CreateTemp(filepath.Dir(os.Getenv(api.JobResponseFileVariable)), "artifacts")
	if err != nil {
		return done, err
	}
	_ = os.Remove(spool.Name())
	// The archive counts as memory where that directory is held there.
	o := errand.Options{Job: dir.Name(), In: workspace, Files: []*os.File{spool}}
	o.Memory = 1024*policy.MiB + p.Artifacts.MaxSize
	defer func() {
		for _, f := range o.Files {
			_ = f.Close()
		}
	}()
	entries, err := os.ReadDir(dir.Results())
	if err != nil {
		return done, err
	}
	for _, entry := range entries {
		f, err := os.Open(filepath.Join(dir.Results(), entry.Name()))
		if err != nil {
			return done, err
		}
		o.Files, request.Results = append(o.Files, f), append(request.Results, entry.Name())
	}
	return transfer(ctx, j, couriermsg.Upload, o, request, log)
}
