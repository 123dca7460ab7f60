package httpclient

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Authorise puts a credential in the header that the policy names. Authorization gets "Bearer " in front.
// An empty credential sets nothing.
func Authorise(h http.Header, name, credential string) {
	switch {
	case credential == "":
	case strings.EqualFold(name, "Authorization"):
		h.Set(name, "Bearer "+credential)
	default:
		h.Set(name, credential)
	}
}

// RetryAfter reads the pause that a reply asks for: Retry-After as seconds or a date, or the Retry-After-Ms
// of model APIs. It is zero if there is none.
func RetryAfter(h http.Header) time.Duration {
	const longest = 365 * 24 * time.Hour // keeps a huge figure from overflowing
	if ms, err := strconv.ParseFloat(h.Get("Retry-After-Ms"), 64); err == nil && ms >= 0 {
		return time.Duration(min(ms*float64(time.Millisecond), float64(longest)))
	}
	value := h.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds >= 0 {
		return time.Duration(min(seconds*float64(time.Second), float64(longest)))
	}
	if when, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(when), 0), longest)
	}
	return 0
}
