package proxy

import (
	"encoding/json"
	"net/http"
	"strings"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/internal/worker/proxy/schema"
)

// denial is the gate's own refusal of a request.
type denial struct {
	status   int
	boundary audit.Boundary
	reason   string
	// hint is for the client alone.
	hint string
	// code and param are OpenAI's names for the kind of error and the field at fault.
	code, param string
	// retry says that the same request may pass later.
	retry bool
	// unread says that the body is still to come, and isn't worth waiting for.
	unread bool
}

func unauthorized(reason string) *denial {
	return &denial{
		status: http.StatusUnauthorized, boundary: audit.Credentials, reason: reason, code: "invalid_api_key", unread: true,
		hint: ". While the script runs, send $" + inside.EnvToken + " as Authorization: Bearer, or as x-api-key",
	}
}

func forbidden(reason string) *denial {
	return &denial{status: http.StatusForbidden, boundary: audit.Credentials, reason: reason, code: "forbidden_path", unread: true}
}

func invalid(r *schema.Refusal) *denial {
	return &denial{
		status: http.StatusBadRequest, boundary: audit.Network, reason: r.Error(),
		code: "not_allowed", param: text.Line(r.Where, maxTarget),
	}
}

func unreadable(status int, reason string) *denial {
	return &denial{status: status, boundary: audit.Network, reason: reason, code: "unreadable_request", unread: true}
}

func overBudget(reason string) *denial {
	return &denial{status: http.StatusTooManyRequests, boundary: audit.Network, reason: reason, code: "insufficient_quota"}
}

func busy(reason string) *denial {
	return &denial{status: http.StatusTooManyRequests, boundary: audit.Network, reason: reason, code: "rate_limit_exceeded", retry: true}
}

const maxTarget = 200

func (d *denial) record(r *http.Request) audit.Record {
	target, _, _ := strings.Cut(r.RequestURI, "?") // a query may hold the token
	return audit.Record{
		Boundary: d.boundary, Decision: audit.Deny, Status: d.status,
		Target: text.Line(r.Method+" "+target, maxTarget), Reason: d.reason,
	}
}

func (d *denial) answer(w http.ResponseWriter, api policy.API) {
	h := w.Header()
	if d.retry {
		h.Set("X-Should-Retry", "true")
		h.Set("Retry-After", "1")
	} else {
		h.Set("X-Should-Retry", "false")
	}
	if d.unread {
		h.Set("Connection", "close")
	}
	if d.status == http.StatusUnauthorized {
		h.Set("WWW-Authenticate", "Bearer")
	}
	writeError(w, api, d.status, providerError{Message: "triagebox refused this request: " + d.reason + d.hint, Code: d.code, Param: d.param})
}

// providerError is the object that both providers put under "error".
type providerError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	Code    string `json:"code,omitzero"`
	Param   string `json:"param,omitzero"`
}

func writeError(w http.ResponseWriter, api policy.API, status int, e providerError) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(errorBody(api, status, e)) // the client may have left
}

func errorBody(api policy.API, status int, e providerError) []byte {
	body := struct {
		Type  string        `json:"type,omitzero"`
		Error providerError `json:"error"`
	}{Error: e}
	body.Error.Type = errorType(status)
	if api == policy.Anthropic {
		body.Type, body.Error.Code, body.Error.Param = "error", "", ""
	}
	data, _ := json.Marshal(body) // strings always marshal
	return data
}

func errorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusBadGateway:
		return "api_error"
	}
	return "invalid_request_error"
}
