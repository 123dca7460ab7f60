// Package mcpclient is the host's side of a conversation with an upstream MCP server.
//
// It offers the server no sampling, roots or elicitation, bounds every reply, and removes the credential
// from everything that it returns, errors included.
package mcpclient

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"triagebox/internal/httpclient"
	"triagebox/internal/text"
	"triagebox/internal/upstream"
)

const (
	exchangeTimeout = 2 * time.Minute
	maxToolPages    = 20
)

// Server says where a server is and how to prove who we are. It can be handed to a process that may not
// read the policy's files.
type Server struct {
	URL, Token, AuthHeader string
	Settings               upstream.Settings
}

// endpoint is what all sessions with a server share.
type endpoint struct {
	server    Server
	transport http.RoundTripper
	maxReply  int64
}

// Tool is what a server says about one of its tools.
type Tool struct {
	Name, Description string
	// Schema is nil when the server's is not one that we can read.
	Schema *jsonschema.Schema
	// Writes is set when the tool is destructive. Unmarked says that this is only the protocol's default for
	// a tool with no annotations.
	Writes, Unmarked bool
}

// Client talks to one server, one exchange at a time. It connects on first use, and again after a fault.
type Client struct {
	endpoint
	scrub func(string) string
	turn  chan struct{} // holds a value during an exchange, and guards what follows

	link    *link
	session *mcp.ClientSession
	tools   []Tool
}

// New sends nothing. maxReply bounds one HTTP reply, in bytes.
func New(s Server, maxReply int64) (*Client, error) {
	transport, err := httpclient.Transport(s.Settings)
	if err != nil {
		return nil, err
	}
	return &Client{endpoint: endpoint{s, transport, maxReply}, scrub: scrubber(s), turn: make(chan struct{}, 1)}, nil
}

// Tools lists the server's tools. Errors are of type *Error.
func (c *Client) Tools(ctx context.Context) (tools []Tool, err error) {
	err = c.exchange(ctx, func(context.Context) error {
		tools = c.tools
		return nil
	})
	return tools, err
}

// Call runs a tool. Errors are of type *Error; a tool's own error is a Result.
func (c *Client) Call(ctx context.Context, tool string, arguments []byte) (result *Result, err error) {
	err = c.exchange(ctx, func(ctx context.Context) error {
		reply, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		if err != nil {
			return err
		}
		if reply.NeedsInput() {
			return &Error{Kind: Refused, Message: "the server asked for sampling, roots or elicitation, which triagebox never provides"}
		}
		result, err = newResult(reply, c.scrub)
		return err
	})
	return result, err
}

// Close ends the session. The client may be used again.
func (c *Client) Close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.hangUp()
}

func (c *Client) exchange(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, exchangeTimeout, fmt.Errorf("no answer came in %v", exchangeTimeout))
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return &Error{Kind: Unreachable, Message: text.PlainCause(context.Cause(ctx).Error())}
	}
	err := c.connect(ctx)
	if err == nil {
		err = do(ctx)
	}
	if err == nil {
		return nil
	}
	failure := c.explain(err)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && failure.Kind == Unreachable {
		failure.Message = text.PlainCause(context.Cause(ctx).Error())
	}
	if failure.Kind != Refused || c.tools == nil || c.link.fault.Load() != nil {
		c.hangUp()
	}
	return failure
}

// connect also lists the tools, because a tool's schema can ask for headers on its calls.
func (c *Client) connect(ctx context.Context) (err error) {
	if c.session != nil {
		return nil
	}
	c.link = &link{endpoint: &c.endpoint}
	client := mcp.NewClient(&mcp.Implementation{Name: "triagebox", Version: "1"}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	c.session, err = client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint:             c.server.URL,
		HTTPClient:           &http.Client{Transport: c.link},
		MaxRetries:           2, // resumes a stream; never repeats a call
		MaxEventSize:         int(c.maxReply),
		DisableStandaloneSSE: true,
	}, nil)
	if err != nil {
		return err
	}
	tools, cursor := []Tool{}, ""
	for range maxToolPages {
		page, err := c.session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return err
		}
		for _, tool := range page.Tools {
			if tool != nil {
				tools = append(tools, c.describe(tool))
			}
		}
		if cursor = page.NextCursor; cursor == "" {
			c.tools = tools
			return nil
		}
	}
	return &Error{Kind: Refused, Message: fmt.Sprintf("the server's list of tools has more than %d pages", maxToolPages)}
}

func (c *Client) describe(t *mcp.Tool) Tool {
	tool := Tool{Name: c.scrub(t.Name), Description: c.scrub(t.Description), Unmarked: t.Annotations == nil}
	if a := cmp.Or(t.Annotations, &mcp.ToolAnnotations{}); !a.ReadOnlyHint {
		tool.Writes = a.DestructiveHint == nil || *a.DestructiveHint // the protocol's default is true
	}
	var schema jsonschema.Schema
	if raw, err := json.Marshal(MapStrings(t.InputSchema, c.scrub)); err == nil && json.Unmarshal(raw, &schema) == nil {
		tool.Schema = &schema
	}
	return tool
}

func (c *Client) hangUp() {
	if c.session != nil {
		_ = c.session.Close() // a session that we can't end expires by itself
	}
	c.session, c.tools = nil, nil
}

// explain prefers what the link saw to the SDK's account, which keeps neither status nor headers.
func (c *Client) explain(err error) *Error {
	failure := Error{Kind: Unreachable, Message: err.Error()}
	if fault := c.link.fault.Load(); fault != nil {
		failure = *fault
	} else if own, ok := errors.AsType[*Error](err); ok {
		failure = *own
	} else if reply, ok := errors.AsType[*jsonrpc.Error](err); ok {
		failure = Error{Kind: Refused, Message: reply.Message}
		if reply.Code == jsonrpc.CodeInternalError {
			failure.Kind = Busy
		}
	}
	failure.Message = text.Line(c.scrub(failure.Message), 500)
	return &failure
}
