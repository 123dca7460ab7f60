package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"triagebox/internal/advisory"
	"triagebox/internal/inside"
	"triagebox/internal/report"
)

// gateClient is the agent's session with the gate's MCP server.
type gateClient struct {
	session *mcp.ClientSession
	// transport ignores proxy variables, which a job or an image may set: only the gate is reachable.
	transport *http.Transport
}

type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.next.RoundTrip(r)
}

func openGate(ctx context.Context, c config) (*gateClient, error) {
	g := &gateClient{transport: &http.Transport{}}
	client := mcp.NewClient(&mcp.Implementation{Name: "triagebox-agent", Version: "1"}, nil)
	var err error
	g.session, err = client.Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: c.mcpURL, HTTPClient: &http.Client{Transport: bearer{c.token, g.transport}}, DisableStandaloneSSE: true,
	}, nil)
	if err != nil {
		return nil, fmt.Errorf("connecting to the gate at %s: %w", c.mcpURL, err)
	}
	return g, nil
}

func (g *gateClient) close() {
	_ = g.session.Close() // the gate keeps no state for a session
	g.transport.CloseIdleConnections()
}

// call returns a tool's text. A tool's own complaint is an error that holds that text.
func (g *gateClient) call(ctx context.Context, name string, arguments json.RawMessage) (string, error) {
	reply, err := g.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: arguments})
	if err != nil {
		return "", err
	}
	var parts []string
	for _, content := range reply.Content {
		if t, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, t.Text)
		} else {
			parts = append(parts, "[content that is not text]")
		}
	}
	if len(parts) == 0 && reply.StructuredContent != nil {
		structured, err := json.Marshal(reply.StructuredContent)
		if err != nil {
			return "", err
		}
		parts = append(parts, string(structured))
	}
	if reply.IsError {
		return "", errors.New(strings.Join(parts, "\n"))
	}
	return strings.Join(parts, "\n"), nil
}

// isFinal recognises the Receiver's error, of which only the text crosses the gate.
func isFinal(err error) bool {
	return err != nil && strings.Contains(err.Error(), advisory.ErrFinal.Error())
}

func (g *gateClient) report(ctx context.Context) (*report.Report, error) {
	var r report.Report
	reply, err := g.call(ctx, inside.ToolGetReport, json.RawMessage("{}"))
	if err == nil {
		err = json.Unmarshal([]byte(reply), &r)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the report from the gate: %w", err)
	}
	return &r, nil
}

func (g *gateClient) tools(ctx context.Context) ([]tool, error) {
	var tools []tool
	for listed, err := range g.session.Tools(ctx, nil) {
		var schema []byte
		if err == nil {
			schema, err = json.Marshal(listed.InputSchema)
		}
		if err != nil {
			return nil, fmt.Errorf("listing the gate's tools: %w", err)
		}
		tools = append(tools, tool{toolName(listed.Name), listed.Description, schema, func(ctx context.Context, arguments json.RawMessage) (result, error) {
			out, err := g.call(ctx, listed.Name, arguments)
			return result{text: out}, err
		}})
	}
	return tools, nil
}
