package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/toolset"
	"triagebox/internal/worker/workermsg"
)

const (
	maxReplySize = 16 << 20
	// A server that is down is asked for its tools a few times, briefly. After that the policy describes them.
	catalogueTimeout  = 10 * time.Second
	catalogueAttempts = 3
)

// remote is an upstream server as the gate offers it.
type remote struct {
	name, label, route string
	tools              map[string]*policy.MCPTool // by the name that the sandbox uses
	// Without a client, every read gets standIn.
	client  mcpclient.Reader
	standIn result

	mu        sync.Mutex
	attempts  int
	catalogue []mcpclient.Tool
}

// newRemote connects to a server itself, and reaches the tracker, which has no name, through the relay.
func newRemote(u workermsg.Server, relay mcpclient.Reader, probe bool) (*remote, error) {
	r := &remote{name: u.Name, label: "the MCP server " + u.Name, route: inside.MCPPath, tools: map[string]*policy.MCPTool{}}
	if u.Name == "" {
		r.label, r.route = "the tracker", inside.TrackerMCPPath
	}
	for _, tool := range u.Tools {
		if tool.Finalises && u.Name != "" {
			return nil, fmt.Errorf("%s: only the tracker can finalise a job", r.label)
		}
		r.tools[toolset.Expose(u.Name, &tool).Name] = &tool
	}
	var err error
	switch {
	case probe:
		r.standIn = *say("The call passed the gate's checks. This is a probe, so nothing was sent to " + r.label + ".")
	case u.Name == "" && relay != nil:
		r.client = relay
	case u.Name == "":
		r.standIn = *complain("A local triage has no access to " + r.label + ": read the report in " + inside.ReportFile + ".")
	default:
		r.client, err = mcpclient.New(mcpclient.Server{URL: u.URL, Token: u.Token, AuthHeader: u.AuthHeader, Settings: u.Settings}, maxReplySize)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.label, err)
	}
	return r, nil
}

// catalogue returns what the server says about its tools, or nil. It describes; it never widens the policy.
func (h *Handler) catalogue(ctx context.Context, r *remote) []mcpclient.Tool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client == nil || r.catalogue != nil || r.attempts == catalogueAttempts {
		return r.catalogue
	}
	r.attempts++
	if !h.records.allow(audit.Tools, "mcp tools/list", "the host asks "+r.label+" to describe its tools", nil) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, catalogueTimeout, errors.New("the server did not list its tools in time"))
	defer cancel()
	r.catalogue, _ = r.client.Tools(ctx) // a read of this server reports the failure
	return r.catalogue
}

func (r *remote) read(ctx context.Context, tool string, arguments []byte) *result {
	if r.client == nil {
		return new(r.standIn)
	}
	reply, err := r.client.Call(ctx, tool, arguments)
	if failure, ok := errors.AsType[*mcpclient.Error](err); ok && failure.SessionLost {
		reply, err = r.client.Call(ctx, tool, arguments) // servers end sessions that idle while a model thinks
	}
	if err != nil {
		return complain(r.explain(err))
	}
	res := &result{Content: []content{}, IsError: reply.IsError}
	for _, text := range reply.Text {
		res.Content = append(res.Content, content{Type: "text", Text: &text})
	}
	for _, file := range reply.Files {
		if strings.HasPrefix(file.MIMEType, "image/") {
			res.Content = append(res.Content, content{Type: "image", Data: file.Data, MIMEType: file.MIMEType})
		} else {
			res.Content = append(res.Content, say(fmt.Sprintf("The gate left out the binary file %q.", file.Name)).Content...)
		}
	}
	// Before the stateless revision, clients take only an object here.
	if bytes.HasPrefix(reply.Structured, []byte("{")) {
		res.Structured = []byte(reply.Structured)
	}
	if len(reply.Text) == 0 && reply.Structured != nil {
		res.Content = append(res.Content, say(string(reply.Structured)).Content...)
	}
	return res
}

// explain keeps the host's addresses and proxies, which network errors name, out of the sandbox.
func (r *remote) explain(err error) string {
	failure, ok := errors.AsType[*mcpclient.Error](err)
	switch {
	case !ok || failure.Kind == mcpclient.Unreachable:
		return "The host got no answer from " + r.label + ". Try again, or go on without it."
	case failure.Kind == mcpclient.Unauthorised && r.name == "":
		return "The tracker refused this job's token, which may have expired: trigger the report again."
	case failure.Kind == mcpclient.Unauthorised:
		return "The host's credential was refused by " + r.label + ": its token_file needs a new token."
	}
	return "The call to " + r.label + " failed: " + failure.Message
}
