package mcp

import (
	"context"
	"io"
	"slices"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
)

// Relay makes the worker's reads with the token, which the worker never holds. It applies the allowlist and
// the pins once more, so a worker that was taken over can neither write nor name another report.
func (t *Tracker) Relay(ctx context.Context, worker io.ReadWriteCloser, reportID string) error {
	return t.peer.Serve(ctx, worker, func(name string, raw []byte, catalogue []mcpclient.Tool) ([]byte, error) {
		i := slices.IndexFunc(t.config.Tools, func(tool policy.MCPTool) bool { return tool.Name == name && tool.Access == policy.Read })
		if i < 0 {
			return nil, &mcpclient.Error{Message: "the policy lists no such read"}
		}
		arguments, err := mcpclient.Decode(raw)
		if err == nil {
			err = mcpclient.Pin(arguments, &t.config.Tools[i], mcpclient.SchemaOf(catalogue, name), reportID)
		}
		if err != nil {
			return nil, err
		}
		return mcpclient.Encode(arguments)
	})
}
