package upstream

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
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

// Echoes returns the forms in which a server may quote a credential back, each once.
func Echoes(credential string) (forms []string) {
	quoted, _ := json.Marshal(credential) // a string always marshals
	for _, form := range []string{
		credential, url.QueryEscape(credential), url.PathEscape(credential),
		string(quoted[1 : len(quoted)-1]), strings.ReplaceAll(credential, "/", `\/`),
		base64.RawStdEncoding.EncodeToString([]byte(credential)), base64.RawURLEncoding.EncodeToString([]byte(credential)),
	} {
		if form != "" && !slices.Contains(forms, form) {
			forms = append(forms, form)
		}
	}
	return forms
}
