package gitlab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/report"
	"triagebox/internal/text"
)

var uploadPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("/uploads/([0-9a-f]{32})/([^\\s/\\\\?#()<>\\[\\]\"'`]+)")
})

// An upload is a file that the tracker's project holds. No other address in a report is ever fetched.
type upload struct{ secret, name string }

// findUploads returns the first uploads that the texts link to, and whether there are more.
func findUploads(texts []string) (found []upload, more bool) {
	for _, body := range texts {
		for _, match := range uploadPattern().FindAllStringSubmatch(body, -1) {
			name, err := url.PathUnescape(strings.TrimRight(match[2], ".,;:!"))
			u := upload{secret: match[1], name: name}
			if err != nil || len(name) > 255 || strings.Trim(name, ".") == "" || strings.ContainsAny(name, "/\\\x00") || slices.Contains(found, u) {
				continue
			}
			if len(found) == report.MaxFiles {
				return found, true
			}
			found = append(found, u)
		}
	}
	return found, false
}

// A leftOut error says why a report goes on without one of its uploads.
type leftOut string

func (l leftOut) Error() string { return string(l) }

func (t *Tracker) addUploads(ctx context.Context, raw *report.Raw, description string, log func(string)) error {
	texts := []string{description}
	for _, c := range raw.Comments {
		texts = append(texts, c.Body)
	}
	uploads, more := findUploads(texts)
	if more {
		raw.Notices = append(raw.Notices, fmt.Sprintf("Left out the uploads after the first %d.", report.MaxFiles))
		raw.Unread = append(raw.Unread, report.Unread{Name: "further uploads", Reason: fmt.Sprintf("a report holds %d", report.MaxFiles)})
	}
	room := report.MaxTotalSize
	for _, u := range uploads {
		data, err := retrying(ctx, t.policy, log, func() ([]byte, error) { return t.download(ctx, u, min(room, report.MaxFileSize)) })
		if why, ok := errors.AsType[leftOut](err); ok {
			raw.Notices = append(raw.Notices, fmt.Sprintf("Left out the upload %q: %s.", text.Line(u.name, 100), why))
			raw.Unread = append(raw.Unread, report.Unread{Name: text.Line(u.name, 100), Reason: string(why)})
			continue
		}
		if err != nil {
			return err
		}
		raw.Files, room = append(raw.Files, report.File{Name: u.name, Data: data}), room-len(data)
	}
	return nil
}

func (t *Tracker) download(ctx context.Context, u upload, limit int) ([]byte, error) {
	const doing = "download an upload"
	body, response, err := t.client.ProjectMarkdownUploads.DownloadProjectMarkdownUploadBySecretAndFilename(t.project, u.secret, u.name, api.WithContext(ctx))
	if err != nil && response != nil {
		switch code := response.StatusCode; {
		case code/100 == 3:
			body, err = t.openStored(ctx, response.Header.Get("Location"))
		case code == http.StatusNotFound, code == http.StatusForbidden, code == http.StatusBadRequest:
			err = leftOut("the tracker's project doesn't have it, or GitLab is older than 17.4")
		}
	}
	if why, ok := errors.AsType[leftOut](err); ok {
		return nil, why
	}
	if err != nil {
		return nil, explain(doing, err)
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	if len(data) > limit {
		return nil, leftOut(fmt.Sprintf("a report holds %d MiB in one file and %d MiB in all", report.MaxFileSize>>20, report.MaxTotalSize>>20))
	}
	return data, explain(doing, err)
}

// openStored follows GitLab to its object store, if the policy lists that, and without the token.
func (t *Tracker) openStored(ctx context.Context, location string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, leftOut("GitLab redirects to an address that is not valid")
	}
	origin := request.URL.Scheme + "://" + request.URL.Host
	if !slices.Contains(t.policy.Tracker.UploadOrigins, origin) {
		return nil, leftOut(fmt.Sprintf("GitLab keeps it at %s, which tracker.upload_origins doesn't list", text.Line(origin, 200)))
	}
	response, err := t.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = fmt.Errorf("%s: %w", origin, failed.Err) // the whole address is a credential
	}
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return nil, fmt.Errorf("%s answered %d", origin, response.StatusCode)
	}
	return nil, leftOut(fmt.Sprintf("%s answered %d", origin, response.StatusCode))
}
