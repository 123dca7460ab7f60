package driver

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"gitlab.com/gitlab-org/gitlab-runner/executors/custom/api"

	"triagebox/executor"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/durable"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/policy"
	"triagebox/internal/version"
)

// call is one call of the runner's.
type call struct {
	job   *executor.Job
	dir   job.Dir
	out   io.Writer
	state state
}

// state is what one call leaves for the next. It lives beside the job response, in the runner's private
// directory, because it must outlast a supervisor that crashed.
type state struct {
	// Policy is the one that the job started under, so an edit can't change or break a running job. Few calls decode it.
	Policy json.RawMessage
	// Skipped is set for a webhook event that needs no job.
	Skipped bool
	// Status is CI_JOB_STATUS for after_script. It is empty until the script has ended by itself.
	Status   string
	Uploaded bool
}

func (c *call) log() *joblog.Log { return joblog.New(c.out) }

func (c *call) policy() (p *policy.Policy) {
	_ = json.Unmarshal(c.state.Policy, &p) // prepare wrote it, and resume has read it as JSON
	return p
}

func (c *call) statePath() string {
	return filepath.Join(filepath.Dir(os.Getenv(api.JobResponseFileVariable)), "triagebox-"+c.dir.Name()+".json")
}

func (c *call) save() error {
	data, err := json.Marshal(c.state)
	if err != nil {
		return err
	}
	if err := durable.Replace(c.statePath(), data); err != nil {
		return fmt.Errorf("can't write to the runner's temporary directory: %w", err)
	}
	return nil
}

func resume(out io.Writer) (c *call, err error) {
	c = &call{out: out}
	if c.job, err = executor.Load(); err != nil {
		return nil, err
	}
	if c.dir, err = jobDir(); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(c.statePath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("this job was not prepared: check that the runner's prepare_exec calls `triagebox prepare`")
	} else if err != nil {
		return nil, err
	}
	return c, json.Unmarshal(data, &c.state)
}

// upload sends the archive unless it has gone, since GitLab takes one per job.
func (c *call) upload(ctx context.Context, success bool) (err error) {
	if c.state.Uploaded {
		return nil
	}
	if ctx.Err() != nil { // a cancelled job's dossier is still worth a brief try
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(context.WithoutCancel(ctx), 5*time.Second, errors.New("a cancelled job waits only 5 seconds"))
		defer cancel()
	}
	var unfinished error
	if !c.dir.Sealed() { // an earlier call died, or the runner failed by itself
		unfinished = c.dir.Fail(ctx, errors.New("the job's script did not run to its end; see the job's log"), c.out)
	}
	c.state.Uploaded, err = c.job.Upload(ctx, c.policy(), c.dir, success, c.out)
	return errors.Join(unfinished, err, c.save())
}

// Loader gives the policy.
type Loader func() (*policy.Policy, error)

// LoadPolicy has a courier parse the policy. The result stays in the runner's private directory under the
// file's digest, so that config and prepare need one courier between them.
func LoadPolicy(ctx context.Context, path string) (p *policy.Policy, err error) {
	file, err := policy.ReadFile(path)
	if err != nil {
		return nil, err
	}
	response := os.Getenv(api.JobResponseFileVariable)
	kept := fmt.Sprintf("%s.policy-%x", response, sha256.Sum256(fmt.Append(nil, version.String(), file.Path, "\x00", string(file.Data))))
	if data, err := os.ReadFile(kept); response != "" && err == nil && json.Unmarshal(data, &p) == nil {
		return p, nil
	}
	if p, err = errand.Run(ctx, couriermsg.ParsePolicy, errand.Options{}, file); err == nil && response != "" {
		data, _ := json.Marshal(p) // it came as JSON
		_ = durable.Replace(kept, data)
	}
	return p, err
}
