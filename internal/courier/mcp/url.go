package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"triagebox/internal/policy"
)

// admitURL holds a job's URL to the policy's origin and path prefix. It returns a URL built from the
// policy's own origin, so that the dialler can't read the host differently. Errors continue a sentence
// about the URL, and quote none of it, since it may hold a secret.
func admitURL(config *policy.MCPTracker, raw string) (string, error) {
	base, err := url.Parse(config.URL)
	if err != nil {
		return "", err
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Opaque != "" || u.Host == "" || strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("is not a plain HTTP address")
	case u.User != nil || strings.Contains(raw, "#"):
		return "", errors.New("has a user name or a fragment, which are refused")
	case origin(u) != origin(base):
		return "", fmt.Errorf("is not on %s://%s: if the tracker has moved, change tracker.url", base.Scheme, base.Host)
	case !plainPath(u):
		return "", errors.New("has dot segments, doubled or encoded slashes, or other characters that servers read in different ways")
	case !strings.HasPrefix(u.Path+"/", base.Path+"/"):
		return "", fmt.Errorf("is not under %s: if that prefix is wrong, change tracker.url", config.URL)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return "", errors.New("has a malformed query")
	}
	for name, values := range query {
		if !slices.Contains(config.QueryParameters, name) || len(values) > 1 {
			return "", fmt.Errorf("has the query parameter %.12q: list it in tracker.query_parameters to allow it, once", name)
		}
	}
	checked := url.URL{Scheme: base.Scheme, Host: base.Host, Path: u.Path, RawQuery: query.Encode()}
	return checked.String(), nil
}

func origin(u *url.URL) [3]string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return [3]string{u.Scheme, strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port)}
}

// plainPath reports whether every server would split the path into the same segments.
func plainPath(u *url.URL) bool {
	odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`\%;?#`, r) }
	if strings.ContainsFunc(u.Path, odd) || strings.Contains(u.Path, "//") || strings.Contains(strings.ToLower(u.RawPath), "%2f") {
		return false
	}
	return !slices.ContainsFunc(strings.Split(u.Path, "/"), func(s string) bool { return s != "" && strings.Trim(s, ".") == "" })
}
