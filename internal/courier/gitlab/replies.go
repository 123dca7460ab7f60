package gitlab

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// maxReply holds a page of notes that are all as long as GitLab allows.
const maxReply = 128 << 20

// errNotAPI marks a reply that can't be GitLab's, such as a proxy's sign-in page.
var errNotAPI = errors.New("check that gitlab.url is GitLab's own address, and that no proxy or sign-in page answers in its place")

// checkedReplies stands before the client library, which panics on some JSON and would show a web page as an error's text.
type checkedReplies struct{ next http.RoundTripper }

func (c checkedReplies) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	// With this the library would pause on its own, in silence. A 429 is retried, and logged.
	response.Header.Del("RateLimit-Limit")
	path, code := r.URL.EscapedPath(), response.StatusCode
	_, route, _ := strings.Cut(path, "/api/v4/projects/")
	_, route, _ = strings.Cut(route, "/")
	isFile := strings.HasPrefix(route, "uploads/") || strings.HasSuffix(route, "/raw")
	if isFile || code == http.StatusNoContent || code/100 == 3 || passes(code) {
		return response, nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	switch body = bytes.TrimSpace(body); {
	case bytes.HasPrefix(body, []byte("<")):
		return nil, fmt.Errorf("the reply, with status %d, is a web page: %w", code, errNotAPI)
	case code/100 == 2 && r.Method != http.MethodDelete && !holdsObjects(body, strings.HasPrefix(route, "issues")):
		return nil, fmt.Errorf("the reply is not the JSON that GitLab sends: %w", errNotAPI)
	}
	return response, nil
}

// holdsObjects takes an object, or a list of them. Issues, notes and discussions must have their id.
func holdsObjects(body []byte, withID bool) bool {
	if bytes.HasPrefix(body, []byte("{")) {
		body = slices.Concat([]byte("["), body, []byte("]"))
	}
	type object struct {
		ID *json.RawMessage `json:"id"`
	}
	var objects []*object
	return json.Unmarshal(body, &objects) == nil && objects != nil &&
		!slices.ContainsFunc(objects, func(o *object) bool { return o == nil || withID && o.ID == nil })
}

// passes says whether a status is worth another attempt.
func passes(code int) bool {
	return code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code == http.StatusConflict || code >= 500
}
