package tools

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/inside"
	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/tracker"
)

// Limits on what the host holds for delivery. The write that finalises is let in beyond them.
const (
	maxHeldCalls = 100
	maxHeldSize  = 4 << 20
)

// held is the writes that wait for the host's checks.
type held struct {
	calls []tracker.Call
	size  int
}

func (h *held) has(call tracker.Call) bool {
	return slices.ContainsFunc(h.calls, func(c tracker.Call) bool {
		return c.Server == call.Server && c.Tool == call.Tool && bytes.Equal(c.Arguments, call.Arguments)
	})
}

// refuse records the refusal of a listed tool and tells the agent why.
func (g *Gate) refuse(boundary audit.Boundary, req *request, why error) *result {
	g.ledger.deny(boundary, req.target(), why.Error())
	return complain(why.Error())
}

func (g *Gate) getReport(req *request) *result {
	tool := &policy.MCPTool{Name: inside.ToolGetReport, ReportArgument: "report_id"}
	_, err := newRules(tool, g.config.ReportID).admit(req.arguments)
	if err = cmp.Or(g.ledger.spend(false), err); err != nil {
		return g.refuse(audit.Tools, req, err)
	}
	g.ledger.allow(audit.Tools, req.target(), "read this job's report", nil)
	return say(string(g.config.Report))
}

func (g *Gate) toDesk(req *request, write func([]byte) error, done string) *result {
	if err := g.ledger.spend(req.tool == inside.ToolSubmitAdvisory); err != nil {
		return g.refuse(audit.Results, req, err)
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	if err := write(req.arguments); err != nil {
		return g.refuse(audit.Results, req, err)
	}
	g.ledger.allow(audit.Results, req.target(), "accepted and held for the host's checks", req.arguments)
	return say(done)
}

func (g *Gate) callRemote(ctx context.Context, req *request, r *remote, tool *policy.MCPTool) *result {
	boundary := audit.Tools
	if tool.Access != policy.Read {
		boundary = audit.Results
	}
	arguments, err := g.prepare(ctx, req, r, tool)
	if err != nil {
		return g.refuse(boundary, req, err)
	}
	if tool.Access == policy.Read {
		if !g.ledger.allow(boundary, req.target(), "read from "+r.label, arguments) {
			return complain("the call could not be recorded")
		}
		return r.read(ctx, tool.Name, arguments)
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	outcome, err := g.hold(tracker.Call{Server: r.name, Tool: tool.Name, Arguments: arguments}, tool)
	if err != nil {
		return g.refuse(boundary, req, err)
	}
	g.ledger.allow(boundary, req.target(), outcome+" for "+r.label, arguments)
	if tool.Finalises {
		return say("Accepted, and the job is finalised. The host delivers this after its checks.")
	}
	return say("Accepted. The host delivers this after the job is finalised and its checks pass.")
}

// prepare returns the arguments as the upstream will get them.
func (g *Gate) prepare(ctx context.Context, req *request, r *remote, tool *policy.MCPTool) ([]byte, error) {
	if err := g.ledger.spend(tool.Finalises || tool.Serves == policy.SubmitAdvisory); err != nil {
		return nil, err
	}
	arguments, err := newRules(tool, g.config.ReportID).admit(req.arguments)
	if err != nil {
		return nil, err
	}
	schema := mcpclient.SchemaOf(g.catalogue(ctx, r), tool.Name)
	if err := mcpclient.Pin(arguments, tool, schema, g.config.ReportID); err != nil {
		return nil, err
	}
	// The server sees a write only after the agent has gone, so this is its one chance to mend it.
	if tool.Access != policy.Read {
		if err := mcpclient.Validate(schema, schema, mcpclient.Keyed(arguments, tool, g.config.ReportID)); err != nil {
			return nil, fmt.Errorf("%s would refuse these arguments: %.1000s", r.label, err.Error())
		}
	}
	return mcpclient.Encode(arguments)
}

// hold decides on one write. The caller holds g.writing.
func (g *Gate) hold(call tracker.Call, tool *policy.MCPTool) (outcome string, err error) {
	repeated, final := g.held.has(call), g.config.Desk.Intake() != nil
	switch {
	case repeated && (!final || tool.Finalises || tool.Serves == policy.SubmitAdvisory):
		return "already held", nil
	case final:
		return "", advisory.ErrFinal
	case tool.Finalises:
		if err := g.config.Desk.SubmitExternal(g.summary(call, tool)); err != nil {
			return "", err
		}
	case len(g.held.calls) >= maxHeldCalls || g.held.size+len(call.Arguments) > maxHeldSize:
		return "", errHeldFull
	}
	g.held.calls, g.held.size = append(g.held.calls, call), g.held.size+len(call.Arguments)
	return "held", nil
}

var errHeldFull = errors.New("the job holds as many writes as it may: finalise it now")

// summary reads the policy's map backwards, to find what the agent wrote where our summary would go.
func (g *Gate) summary(last tracker.Call, final *policy.MCPTool) string {
	submit := (&policy.MCPTracker{Tools: g.config.Tracker.Tools}).Serving(policy.SubmitAdvisory)
	for _, call := range slices.Backward(append(slices.Clip(g.held.calls), last)) {
		if submit == nil || call.Server != "" || call.Tool != submit.Name {
			continue
		}
		arguments, _ := mcpclient.Decode(call.Arguments) // we encoded them
		for _, m := range submit.Map {
			value, _ := mcpclient.Get(arguments, m.To)
			if summary, _ := value.(string); m.From == "summary" && strings.TrimSpace(summary) != "" {
				return fmt.Sprintf("%.2000s", summary)
			}
		}
	}
	return "The agent submitted its result with the tracker's tool " + final.Name + "."
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }
