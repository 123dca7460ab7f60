package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// Deliver sends the tracker's writes in order, with the finalising one last. The calls that the policy's maps
// make of the advisory join d.Calls once they are sent; until then, a corrected map still applies to them.
//
// A failed job writes nothing: the only way to tell such a tracker would be a result.
func (t *Tracker) Deliver(ctx context.Context, d *tracker.Delivery) error {
	final := t.config.Finalising().Name
	isFinal := func(c tracker.Call) bool { return c.Server == "" && c.Tool == final }
	if d.Failure != "" || slices.ContainsFunc(d.Calls, func(c tracker.Call) bool { return isFinal(c) && c.Sent }) {
		return nil
	}
	defer t.peer.Close()
	catalogue, err := t.peer.Tools(ctx)
	if err != nil {
		return t.peer.explain("take the advisory", err)
	}
	at := slices.IndexFunc(d.Calls, isFinal)
	mapped, err := mapAdvisory(t.config, catalogue, d, at >= 0)
	if err != nil {
		return err
	}
	if at < 0 {
		at = len(d.Calls)
	}
	mapped = slices.DeleteFunc(mapped, func(c tracker.Call) bool {
		return slices.ContainsFunc(d.Calls, func(other tracker.Call) bool { return sameCall(c, other) })
	})
	d.Calls = slices.Concat(d.Calls[:at], mapped, d.Calls[at:])
	err = t.peer.send(ctx, d, "")
	if unsent := slices.IndexFunc(d.Calls[at:at+len(mapped)], func(c tracker.Call) bool { return !c.Sent }); unsent >= 0 {
		d.Calls = slices.Delete(d.Calls, at+unsent, at+len(mapped))
	}
	return err
}

// SendCalls sends the writes that were held for the upstream's [[mcp]] server, and counts those that it took.
func SendCalls(ctx context.Context, u couriermsg.Upstream, d *tracker.Delivery) (sent int, err error) {
	server, err := serverPeer(u)
	if err != nil {
		return 0, err
	}
	defer server.Close()
	err = server.send(ctx, d, u.Policy.MCP[0].Name)
	for sent < len(d.Calls) && d.Calls[sent].Sent {
		sent++
	}
	return sent, err
}

// send stops at the first failure, so that no write overtakes another.
func (p peer) send(ctx context.Context, d *tracker.Delivery, server string) error {
	for i := range d.Calls {
		if call := &d.Calls[i]; call.Server == server && !call.Sent {
			if err := p.write(ctx, d, call); err != nil {
				return err
			}
			call.Sent = true
		}
	}
	return nil
}

// write applies the allowlist and the pins once more, as the call has been through the worker and the disk.
func (p peer) write(ctx context.Context, d *tracker.Delivery, call *tracker.Call) error {
	i := slices.IndexFunc(p.tools, func(t policy.MCPTool) bool { return t.Name == call.Tool && t.Access == policy.Write })
	if i < 0 {
		return fmt.Errorf("a call of %.64q is held for %s, but the policy lists no such write", call.Tool, p.label)
	}
	tool, doing := &p.tools[i], "take the call of "+call.Tool
	catalogue, err := p.Tools(ctx)
	if err != nil {
		return p.explain(doing, err)
	}
	arguments, err := mcpclient.Decode(call.Arguments)
	if err == nil {
		err = mcpclient.Pin(arguments, tool, mcpclient.SchemaOf(catalogue, tool.Name), d.ReportID)
	}
	if err != nil {
		return fmt.Errorf("the held call of %s is damaged: %w", tool.Name, err)
	}
	_, err = p.call(ctx, tool.Name, mcpclient.Keyed(arguments, tool, d.Job))
	if err == nil || isDuplicate(tool, err) {
		return nil
	}
	err = p.explain(doing, err)
	if _, transient := errors.AsType[*retry.Transient](err); !transient && tool.Finalises && tool.DuplicateError == "" {
		return fmt.Errorf("%w. If this says that the result is already there, set the tool's duplicate_error to those words", err)
	}
	return err
}

// isDuplicate recognises the answer to a write whose first reply was lost.
func isDuplicate(tool *policy.MCPTool, err error) bool {
	failure, ok := errors.AsType[*mcpclient.Error](err)
	return ok && failure.Kind != mcpclient.Unreachable && tool.DuplicateError != "" &&
		strings.Contains(strings.ToLower(failure.Message), strings.ToLower(tool.DuplicateError))
}

func sameCall(a, b tracker.Call) bool {
	if a.Server != b.Server || a.Tool != b.Tool {
		return false
	}
	left, errLeft := mcpclient.Decode(a.Arguments)
	right, errRight := mcpclient.Decode(b.Arguments)
	return errLeft == nil && errRight == nil && mcpclient.Equal(left, right)
}
