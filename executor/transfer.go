package executor

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"gitlab.com/gitlab-org/gitlab-runner/executors/custom/api"

	"triagebox/internal/host/job"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/upstream"
)

const transferAttempts = 3

// privateDir is the runner's directory for this job, which it deletes after cleanup.
func privateDir() string { return filepath.Dir(os.Getenv(api.JobResponseFileVariable)) }

func artifactsRequest(ctx context.Context, p *policy.Policy, method string, id int64, token string, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s/api/v4/jobs/%d/artifacts", p.GitLab.URL, id), body)
	if err == nil {
		req.Header.Set("Job-Token", token)
	}
	return req, err
}

// transfer makes a request of the policy's GitLab, and tries again after a failure that may pass.
func transfer(ctx context.Context, p *policy.Policy, want int, reply io.Writer, request func() (*http.Request, error)) error {
	client, err := upstream.Client(p.GitLab.Connection)
	if err != nil {
		return err
	}
	return retry.Plan{Attempts: transferAttempts, First: time.Second}.Do(ctx, func() error {
		req, err := request()
		if err != nil {
			return err
		}
		return exchange(client, req, want, reply, p.Artifacts.MaxSize)
	})
}

// exchange returns a *retry.Transient if another attempt is worth it.
func exchange(client *http.Client, req *http.Request, want int, reply io.Writer, limit policy.Size) error {
	resp, err := client.Do(req)
	if err != nil {
		return &retry.Transient{Err: err}
	}
	defer resp.Body.Close()
	if resp.StatusCode == want {
		n, err := io.Copy(reply, io.LimitReader(resp.Body, int64(limit)+1))
		if n > int64(limit) {
			return job.Refuse("they are over %v: set `dependencies: []` in the job, or raise artifacts.max_size in the policy", limit)
		}
		if err != nil {
			return &retry.Transient{Err: err}
		}
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1024))
	err = fmt.Errorf("GitLab answered %s: %s", resp.Status, text.Line(string(body), 200))
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests || status >= 500:
		return &retry.Transient{Err: err, RetryAfter: min(retry.After(resp.Header), time.Minute)}
	case status == http.StatusRequestEntityTooLarge:
		return job.Refuse("%v; list fewer, or raise GitLab's maximum artifacts size", err)
	case status/100 == 3:
		return fmt.Errorf("%w; triagebox follows no redirect, so check gitlab.url in the policy", err)
	}
	return err
}
