package executor

import (
	"context"
	"errors"
	"time"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

func jobArtifacts(p *policy.Policy, id int64, token string) (couriermsg.JobArtifacts, error) {
	settings, err := upstream.Load(p.GitLab.Connection)
	return couriermsg.JobArtifacts{BaseURL: p.GitLab.URL, ID: id, Token: token, Settings: settings, Limits: p.Artifacts}, err
}

// transferTime is what is left of the job's timeout. A job that has passed it still gets a brief try.
func (j *Job) transferTime() time.Duration {
	if j.r.Runner.Timeout <= 0 {
		return time.Hour
	}
	// Ending a second before the runner does puts our reason in the log.
	return max(time.Until(j.began.Add(time.Duration(j.r.Runner.Timeout-1)*time.Second)), 5*time.Second)
}

// transfer has a courier move one archive.
func transfer[Request any](ctx context.Context, j *Job, e couriermsg.Errand[Request, couriermsg.Transfer], o errand.Options, request Request, log *joblog.Log) (couriermsg.Transfer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, j.transferTime(), errors.New("the job hit its time limit: check that GitLab is up, or raise the job's timeout"))
	defer cancel()
	o.Network, o.Log = true, func(line string) { log.Printf("%s", line) }
	done, err := errand.Run(ctx, e, o, request)
	if err != nil && done.Refused {
		err = job.Refuse("%v", err)
	}
	return done, err
}
