package httpclient

import (
	"net/http"
	"strings"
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
