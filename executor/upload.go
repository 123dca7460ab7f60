package executor

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"

	"triagebox/internal/host/job"
	"triagebox/internal/host/joblog"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

// Upload sends the job's one archive: our results, and the workspace files that the job declared for this
// outcome. If those can't be had, the results still go, and the error says why.
func (j *Job) Upload(ctx context.Context, p *policy.Policy, dir job.Dir, success bool, out io.Writer) (sent bool, err error) {
	// The runner's private directory, unlike the job's, is there even after the supervisor has gone.
	spool, err := os.CreateTemp(privateDir(), "artifacts")
	if err != nil {
		return false, fmt.Errorf("can't make the artifacts' archive: %w", err)
	}
	defer spool.Close()
	_ = os.Remove(spool.Name())

	upstream.Warm()
	plan := j.plan(p, success)
	files, workspaceErr := buildArchive(ctx, spool, p, dir, plan, out)
	if workspaceErr != nil {
		plan.selection.Paths = nil
		if files, err = buildArchive(ctx, spool, p, dir, plan, out); err != nil {
			return false, fmt.Errorf("can't make the artifacts' archive: %w", err)
		}
	}
	if err := j.post(ctx, p, spool, plan); err != nil {
		return false, errors.Join(workspaceErr, fmt.Errorf("can't upload the artifacts: %w; this host keeps the results in %s", err, dir.Results()))
	}
	joblog.New(out).Printf("artifacts uploaded: the results and %d files of the workspace", files)
	return true, workspaceErr
}

func buildArchive(ctx context.Context, spool *os.File, p *policy.Policy, dir job.Dir, plan archivePlan, out io.Writer) (files int, err error) {
	if err := spool.Truncate(0); err != nil {
		return 0, err
	}
	archive := zip.NewWriter(io.NewOffsetWriter(spool, 0))
	if len(plan.selection.Paths) > 0 {
		stream, tar := io.Pipe()
		exported := make(chan error, 1)
		go func() {
			err := dir.Export(ctx, plan.selection, tar, out)
			tar.CloseWithError(err)
			exported <- err
		}()
		if files, err = addWorkspace(archive, stream, p.Artifacts); err == nil {
			_, err = io.CopyN(io.Discard, stream, 1<<20) // the padding after the last entry
		}
		stream.Close()
		if exportErr := <-exported; errors.Is(err, io.EOF) {
			err = exportErr
		}
		if err != nil {
			return 0, err
		}
	}
	return files, errors.Join(addResults(archive, dir.Results()), archive.Close())
}

func (j *Job) post(ctx context.Context, p *policy.Policy, spool *os.File, plan archivePlan) error {
	info, err := spool.Stat()
	if err != nil {
		return err
	}
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	if _, err := form.CreateFormFile("file", plan.filename); err != nil {
		return err
	}
	head := frame.Len()
	if err := form.Close(); err != nil {
		return err
	}
	query := url.Values{"artifact_format": {"zip"}, "artifact_type": {"archive"}, "expire_in": {plan.expireIn}}
	return transfer(ctx, p, http.StatusCreated, io.Discard, func() (*http.Request, error) {
		body := io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), io.NewSectionReader(spool, 0, info.Size()), bytes.NewReader(frame.Bytes()[head:]))
		req, err := artifactsRequest(ctx, p, http.MethodPost, j.r.ID, j.r.Token, body)
		if err == nil {
			req.URL.RawQuery = query.Encode()
			req.ContentLength = int64(frame.Len()) + info.Size()
			req.Header.Set("Content-Type", form.FormDataContentType())
		}
		return req, err
	})
}
