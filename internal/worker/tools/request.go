package tools

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits of one request.
const (
	maxRequestSize = 2 << 20
	maxDepth       = 32
	maxValues      = 50_000 // each costs far more memory than the two bytes that it takes to write
	maxIDSize      = 256
)

// Revisions of the protocol. From the stateless one on, headers repeat parts of the body.
const (
	stateless   = "2026-07-28"
	lastSession = "2025-11-25"
)

func revisions() []string {
	return []string{stateless, lastSession, "2025-06-18", "2025-03-26", "2024-11-05"}
}

// JSON-RPC error codes.
const (
	codeParse          = -32700
	codeInvalidRequest = -32600
	codeNoMethod       = -32601
	codeInvalidParams  = -32602
	codeInternal       = -32603
	codeHeaderMismatch = -32020
	codeRevision       = -32022
)

const methodCall = "tools/call"

// parameters lists the methods that the gate serves, each with its parameters beside _meta.
var parameters = map[string][]string{
	"initialize":      {"protocolVersion", "capabilities", "clientInfo"},
	"server/discover": {},
	"ping":            {},
	"tools/list":      {"cursor"},
	methodCall:        {"name", "arguments"},

	"notifications/initialized":        {},
	"notifications/cancelled":          {"requestId", "reason"},
	"notifications/roots/list_changed": {},
}

// request is a message that passed. When parse refuses one, it holds what was read so far.
type request struct {
	id        jsontext.Value // nil for a notification
	method    string
	revision  string // what the client speaks, or asks for in initialize
	tool      string
	arguments jsontext.Value // an object
}

// refusal is a protocol error, and the status that carries it.
type refusal struct {
	status  int
	Code    int           `json:"code"`
	Message string        `json:"message"`
	Data    *revisionData `json:"data,omitzero"`
}

type revisionData struct {
	Supported []string `json:"supported"`
	Requested string   `json:"requested"`
}

func malformed(code int, format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

// parse reads exactly one JSON-RPC request. The body decides what it is; headers can only get it refused.
func parse(header http.Header, body []byte) (request, *refusal) {
	var req request
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		return req, malformed(codeInvalidRequest, "batches are refused: send one message a request")
	}
	if err := checkSyntax(body); err != nil {
		return req, malformed(codeParse, "the body is not strict JSON: %v", err)
	}
	var message struct {
		JSONRPC string                    `json:"jsonrpc"`
		ID      jsontext.Value            `json:"id"`
		Method  string                    `json:"method"`
		Params  map[string]jsontext.Value `json:"params"`
	}
	if err := json.Unmarshal(body, &message, json.RejectUnknownMembers(true)); err != nil {
		return req, malformed(codeInvalidRequest, "a request has only jsonrpc, id, method and params, in lower case: %s", fault(err))
	}
	if id := message.ID; id != nil && (len(id) > maxIDSize || id.Kind() != '"' && id.Kind() != '0') {
		return req, malformed(codeInvalidRequest, "id must be a short string or a number")
	}
	req.id, req.method = message.ID, message.Method
	if message.JSONRPC != "2.0" {
		return req, malformed(codeInvalidRequest, `jsonrpc must be "2.0"`)
	}
	if refused := req.readParams(message.Params); refused != nil {
		if refused.Code == codeNoMethod && cmp.Or(header.Get("Mcp-Protocol-Version"), revisionIn(message.Params["_meta"])) == stateless {
			refused.status = http.StatusNotFound // in the older revisions, that status ends the session
		}
		return req, refused
	}
	return req, req.checkHeaders(header)
}

// checkSyntax refuses duplicate keys, invalid UTF-8 and too much structure, anywhere in the body.
func checkSyntax(body []byte) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body))
	for range maxValues {
		_, err := decoder.ReadToken()
		switch depth := decoder.StackDepth(); {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return fmt.Errorf("duplicate key %s", fault(err))
		case err != nil:
			return fmt.Errorf("bad syntax after byte %d", decoder.InputOffset())
		case depth > maxDepth:
			return fmt.Errorf("nested deeper than %d levels", maxDepth)
		case depth == 0:
			return nil
		}
	}
	return fmt.Errorf("more than %d values", maxValues)
}

// fault says where the decoder stopped, without its talk of Go types.
func fault(err error) string {
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Sprintf("at %.80q", e.JSONPointer)
	}
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("at %.80q", e.JSONPointer)
	}
	return "at the start"
}

type requestMeta struct {
	Revision string `json:"io.modelcontextprotocol/protocolVersion"`
}

func revisionIn(raw jsontext.Value) string {
	var meta requestMeta
	_ = json.Unmarshal(raw, &meta) // what can't be read names none
	return meta.Revision
}

func (r *request) readParams(params map[string]jsontext.Value) *refusal {
	known, served := parameters[r.method]
	if !served {
		return &refusal{status: http.StatusOK, Code: codeNoMethod, Message: "this server offers tools and nothing else"}
	}
	if strings.HasPrefix(r.method, "notifications/") != (r.id == nil) {
		return malformed(codeInvalidRequest, "a call needs an id, and a notification has none")
	}
	var meta requestMeta
	for name, value := range params {
		var err error
		switch {
		case name == "_meta":
			err = json.Unmarshal(value, &meta) // the rest of it goes nowhere
		case !slices.Contains(known, name):
			return malformed(codeInvalidParams, "%s has no parameter %.80q", r.method, name)
		case name == "protocolVersion":
			err = json.Unmarshal(value, &r.revision)
		case name == "name":
			err = json.Unmarshal(value, &r.tool)
		}
		if err != nil {
			return malformed(codeInvalidParams, "the parameter %s has the wrong type", name)
		}
	}
	if r.revision == "" {
		r.revision = meta.Revision
	}
	if r.arguments = params["arguments"]; r.arguments == nil || r.arguments.Kind() == 'n' {
		r.arguments = jsontext.Value("{}")
	}
	if r.arguments.Kind() != '{' {
		return malformed(codeInvalidParams, "arguments must be an object")
	}
	return nil
}

func (r *request) checkHeaders(header http.Header) *refusal {
	if r.method == "initialize" {
		if r.revision >= stateless || !slices.Contains(revisions(), r.revision) {
			r.revision = lastSession
		}
		return agree(header, "Mcp-Method", r.method, false)
	}
	if r.revision == "" {
		r.revision = header.Get("Mcp-Protocol-Version")
	}
	if r.revision != "" && !slices.Contains(revisions(), r.revision) {
		refused := malformed(codeRevision, "unsupported protocol version")
		refused.Data = &revisionData{revisions(), fmt.Sprintf("%.32s", r.revision)}
		return refused
	}
	required := r.revision == stateless && r.id != nil
	return cmp.Or(
		agree(header, "Mcp-Protocol-Version", r.revision, required),
		agree(header, "Mcp-Method", r.method, required),
		agree(header, "Mcp-Name", r.tool, required && r.method == methodCall),
	)
}

// agree checks a header that repeats part of the body.
func agree(header http.Header, name, want string, required bool) *refusal {
	values := header.Values(name)
	if len(values) == 0 && !required || len(values) == 1 && values[0] == want {
		return nil
	}
	return malformed(codeHeaderMismatch, "the header %s must be sent once and match the body", name)
}

// target names the request in an audit record.
func (r *request) target() string {
	switch {
	case r.tool != "":
		return "tool " + r.tool
	case r.method != "":
		return "mcp " + r.method
	}
	return "mcp request"
}
