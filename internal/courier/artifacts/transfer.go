package artifacts

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/httpclient"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/text"
)

const transferAttempts = 3

func newRequest(ctx context.Context, job couriermsg.JobArtifacts, method string, body io.Reader) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, method, fmt.Sprintf("%s/api/v4/jobs/%d/artifacts", job.BaseURL, job.ID), body)
	if err == nil {
		req.Header.Set("Job-Token", job.Token)
	}
	return req, err
}

// transfer makes a request of GitLab, and tries again after a failure that may pass.
func transfer(ctx context.Context, job couriermsg.JobArtifacts, want int, reply io.Writer, log func(string), request func() (*http.Request, error)) error {
	client, err := httpclient.New(job.Settings)
	if err != nil {
		return err
	}
	return retry.Plan{Attempts: transferAttempts, First: time.Second, Log: log}.Do(ctx, func() error {
		req, err := request()
		if err != nil {
			return err
		}
		if err = exchange(client, req, want, reply, job.Limits.MaxSize); err != nil && ctx.Err() != nil {
			return fmt.Errorf("GitLab had not answered yet: %w", ctx.Err())
		}
		return err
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
			return refuse("they are over %v: set `dependencies: []` in the job, or raise artifacts.max_size in the policy", limit)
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
		return &retry.Transient{Err: err, RetryAfter: min(httpclient.RetryAfter(resp.Header), time.Minute)}
	case status == http.StatusRequestEntityTooLarge:
		return refuse("%v; list fewer, or raise GitLab's maximum artifacts size", err)
	case status/100 == 3:
		return fmt.Errorf("%w; triagebox follows no redirect, so check gitlab.url in the policy", err)
	}
	return err
}
