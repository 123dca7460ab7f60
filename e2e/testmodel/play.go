package testmodel

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"
)

// reply is a turn in one API's words: whole, and as a stream.
type reply struct {
	whole object
	// A stream that is cut or fails has its content but not its ending.
	content, ending []event
}

type event struct {
	name string
	data []byte
}

// typed is an event whose name is repeated as its type.
func typed(name string, data object) event {
	data["type"] = name
	return event{name, marshal(data)}
}

func play(w http.ResponseWriter, r *http.Request, request Request, turn Turn) {
	maps.Copy(w.Header(), turn.Header)
	if turn.Handler != nil {
		turn.Handler(w, r)
		return
	}
	turn = turn.withDefaults(request)
	if request.Stream && turn.Status == 0 {
		stream(w, r, request, turn)
		return
	}
	turn.Pause(r.Context(), 0)
	status, body := http.StatusOK, marshal(render(request, turn).whole)
	if turn.Status != 0 || turn.Error != "" {
		status = cmp.Or(turn.Status, http.StatusInternalServerError)
		body = marshal(failure(request.API, status, cmp.Or(turn.Error, "scripted failure")))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	if turn.Cut {
		send(w, body[:len(body)/2])
		panic(http.ErrAbortHandler)
	}
	_, _ = w.Write(body) // a client may leave
}

func stream(w http.ResponseWriter, r *http.Request, request Request, turn Turn) {
	reply := render(request, turn)
	switch {
	case turn.Cut:
		reply.ending = nil
	case turn.Error != "" && request.API == Chat:
		reply.ending = []event{{data: marshal(failure(Chat, http.StatusInternalServerError, turn.Error))}}
	case turn.Error != "":
		reply.ending = []event{typed("error", failure(request.API, statusOverloaded, turn.Error))}
	}
	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	for i, e := range slices.Concat(reply.content, reply.ending) {
		turn.Pause(r.Context(), i)
		var text []byte
		if e.name != "" {
			text = fmt.Appendf(text, "event: %s\n", e.name)
		}
		send(w, fmt.Appendf(text, "data: %s\n\n", e.data))
	}
	if turn.Cut {
		panic(http.ErrAbortHandler)
	}
}

// send ignores errors, since a client may leave.
func send(w http.ResponseWriter, data []byte) {
	_, _ = w.Write(data)
	_ = http.NewResponseController(w).Flush()
}

func render(r Request, t Turn) reply {
	switch r.API {
	case Messages:
		return messagesReply(r, t)
	case Chat:
		return chatReply(r, t)
	case Responses:
		return responsesReply(r, t)
	default:
		return reply{whole: object{"input_tokens": len(r.Body) / 4}}
	}
}

const statusOverloaded = 529

func failure(api API, status int, message string) object {
	kind := cmp.Or(map[int]string{
		http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error",
		http.StatusForbidden: "permission_error", http.StatusNotFound: "not_found_error",
		http.StatusTooManyRequests: "rate_limit_error", statusOverloaded: "overloaded_error",
	}[status], "api_error")
	if api == Messages {
		return object{"type": "error", "error": object{"type": kind, "message": message}}
	}
	return object{"error": object{"type": kind, "message": message, "param": nil, "code": nil}}
}

// halves splits text between two deltas, so that clients must join them.
func halves(s string) []string {
	middle := len(s) / 2
	for middle > 0 && !utf8.RuneStart(s[middle]) {
		middle--
	}
	if middle == 0 {
		return []string{s}
	}
	return []string{s[:middle], s[middle:]}
}

// id names a reply in the usual format, or in Ollama's.
func (r Request) id(usual, ollama string) string {
	if r.ollama {
		return fmt.Sprintf(ollama, r.Index)
	}
	return fmt.Sprintf(usual, r.Index)
}
