// Package artifacts makes a job's archive from the sandbox's tar stream, and talks to GitLab's artifact API.
package artifacts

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
	"path"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/inside"
)

// A refusal is a failure that the job's author can mend.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func isRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// Download writes a job's archive to dest, unread.
func Download(ctx context.Context, from couriermsg.JobArtifacts, dest *os.File, log func(string)) (couriermsg.Transfer, error) {
	err := transfer(ctx, from, http.StatusOK, dest, log, func() (*http.Request, error) {
		_, err := dest.Seek(0, io.SeekStart)
		if err := errors.Join(err, dest.Truncate(0)); err != nil {
			return nil, err
		}
		return newRequest(ctx, from, http.MethodGet, nil)
	})
	return couriermsg.Transfer{Refused: isRefusal(err)}, err
}

// Upload makes the archive in files[0], from the workspace's stream and the results in the other files, and
// sends it. A file that is refused for its name or kind spoils only itself: the rest is sent, with an error.
func Upload(ctx context.Context, u couriermsg.UploadRequest, workspace io.Reader, files []*os.File, log func(string)) (t couriermsg.Transfer, err error) {
	defer func() { t.Refused = isRefusal(err) }()
	spool := files[0]
	archive := zip.NewWriter(spool)
	added, leftOut, err := addWorkspace(archive, workspace, u.Limits)
	if err != nil {
		return t, err
	}
	// The stream ends only once the step that wrote it has succeeded.
	if _, err := io.CopyN(io.Discard, workspace, 1<<20); !errors.Is(err, io.EOF) {
		return t, errors.New("the sandbox's artifacts go on after their end")
	}
	for i, name := range u.Results {
		err = errors.Join(err, addFile(archive, path.Join(inside.ResultsDir, name), 0o644, files[i+1]))
	}
	if err := errors.Join(err, archive.Close()); err != nil {
		return t, fmt.Errorf("can't make the artifacts' archive: %w", err)
	}
	t.Packed, t.Files = true, added
	if err := post(ctx, u, spool, log); err != nil {
		return t, err
	}
	if t.Sent = true; len(leftOut) > 0 {
		return t, refuse("the artifact %.200q was left out, as it is not a regular file with a plain path inside the workspace (%d in all): rename or exclude it", leftOut[0], len(leftOut))
	}
	return t, nil
}

func post(ctx context.Context, u couriermsg.UploadRequest, spool *os.File, log func(string)) error {
	info, err := spool.Stat()
	if err != nil {
		return err
	}
	var frame bytes.Buffer
	form := multipart.NewWriter(&frame)
	if _, err := form.CreateFormFile("file", u.Filename); err != nil {
		return err
	}
	head := frame.Len()
	if err := form.Close(); err != nil {
		return err
	}
	query := url.Values{"artifact_format": {"zip"}, "artifact_type": {"archive"}, "expire_in": {u.ExpireIn}}
	return transfer(ctx, u.JobArtifacts, http.StatusCreated, io.Discard, log, func() (*http.Request, error) {
		body := io.MultiReader(bytes.NewReader(frame.Bytes()[:head]), io.NewSectionReader(spool, 0, info.Size()), bytes.NewReader(frame.Bytes()[head:]))
		req, err := newRequest(ctx, u.JobArtifacts, http.MethodPost, body)
		if err == nil {
			req.URL.RawQuery = query.Encode()
			req.ContentLength = int64(frame.Len()) + info.Size()
			req.Header.Set("Content-Type", form.FormDataContentType())
		}
		return req, err
	})
}
