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
func (h *Handler) refuse(boundary audit.Boundary, req *request, why error) *result {
	h.records.deny(boundary, req.target(), why.Error())
	return complain(why.Error())
}

func (h *Handler) getReport(req *request) *result {
	tool := &policy.MCPTool{Name: inside.ToolGetReport, ReportArgument: "report_id"}
	_, err := newRules(tool, h.config.ReportID).admit(req.arguments)
	if err = cmp.Or(h.records.spend(false), err); err != nil {
		return h.refuse(audit.Tools, req, err)
	}
	h.records.allow(audit.Tools, req.target(), "read this job's report", nil)
	return say(string(h.config.Report))
}

func (h *Handler) receive(req *request, write func([]byte) error, done string) *result {
	if err := h.records.spend(req.tool == inside.ToolSubmitAdvisory); err != nil {
		return h.refuse(audit.Results, req, err)
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	if err := write(req.arguments); err != nil {
		return h.refuse(audit.Results, req, err)
	}
	err := h.keep()
	h.records.allow(audit.Results, req.target(), "accepted and held for the host's checks", req.arguments)
	if err != nil {
		return complain(err.Error())
	}
	return say(done)
}

// keep comes before the word that a job is finalised. The caller holds h.writing.
func (h *Handler) keep() error {
	if h.kept || h.config.Keep == nil || !h.config.Receiver.Final() {
		return nil
	}
	if err := h.config.Keep(h.held.calls); err != nil {
		return fmt.Errorf("the host could not store the advisory, so send the same call again: %w", err)
	}
	h.kept = true
	return nil
}

func (h *Handler) checkAdvisory(req *request) *result {
	err := h.records.spend(false)
	if h.config.Check == nil {
		err = errors.New("this job has nothing to check a draft against")
	}
	var feedback string
	if err == nil {
		feedback, err = h.config.Check(req.arguments)
	}
	if err != nil {
		return h.refuse(audit.Results, req, err)
	}
	h.records.allow(audit.Results, req.target(), "checked a draft, and finalised nothing", req.arguments)
	return say(feedback)
}

func (h *Handler) callRemote(ctx context.Context, req *request, r *remote, tool *policy.MCPTool) *result {
	boundary := audit.Tools
	if tool.Access != policy.Read {
		boundary = audit.Results
	}
	arguments, err := h.prepare(ctx, req, r, tool)
	if err != nil {
		return h.refuse(boundary, req, err)
	}
	if tool.Access == policy.Read {
		if !h.records.allow(boundary, req.target(), "read from "+r.label, arguments) {
			return complain("the call could not be recorded")
		}
		return r.read(ctx, tool.Name, arguments)
	}
	h.writing.Lock()
	defer h.writing.Unlock()
	outcome, err := h.hold(tracker.Call{Server: r.name, Tool: tool.Name, Arguments: arguments}, tool)
	if err != nil {
		return h.refuse(boundary, req, err)
	}
	err = h.keep()
	h.records.allow(boundary, req.target(), outcome+" for "+r.label, arguments)
	if err != nil {
		return complain(err.Error())
	}
	if tool.Finalises {
		return say("Accepted, and the job is finalised. The host delivers this after its checks.")
	}
	return say("Accepted. The host delivers this after the job is finalised and its checks pass.")
}

// prepare returns the arguments as the upstream will get them.
func (h *Handler) prepare(ctx context.Context, req *request, r *remote, tool *policy.MCPTool) ([]byte, error) {
	if err := h.records.spend(tool.Finalises || tool.Serves == policy.SubmitAdvisory); err != nil {
		return nil, err
	}
	arguments, err := newRules(tool, h.config.ReportID).admit(req.arguments)
	if err != nil {
		return nil, err
	}
	schema := mcpclient.SchemaOf(h.catalogue(ctx, r), tool.Name)
	if err := mcpclient.Pin(arguments, tool, schema, h.config.ReportID); err != nil {
		return nil, err
	}
	// The server sees a write only after the agent has gone, so this is its one chance to mend it.
	if tool.Access != policy.Read {
		if err := mcpclient.Validate(schema, schema, mcpclient.Keyed(arguments, tool, h.config.ReportID)); err != nil {
			return nil, fmt.Errorf("%s would refuse these arguments: %.1000s", r.label, err.Error())
		}
	}
	return mcpclient.Encode(arguments)
}

// hold decides on one write. The caller holds h.writing.
func (h *Handler) hold(call tracker.Call, tool *policy.MCPTool) (outcome string, err error) {
	repeated, final := h.held.has(call), h.config.Receiver.Final()
	switch {
	case repeated && (!final || tool.Finalises || tool.Serves == policy.SubmitAdvisory):
		return "already held", nil
	case final:
		return "", advisory.ErrFinal
	case tool.Finalises:
		if err := h.config.Receiver.SubmitExternal(h.summary(call, tool)); err != nil {
			return "", err
		}
	case len(h.held.calls) >= maxHeldCalls || h.held.size+len(call.Arguments) > maxHeldSize:
		return "", errHeldFull
	}
	h.held.calls, h.held.size = append(h.held.calls, call), h.held.size+len(call.Arguments)
	return "held", nil
}

var errHeldFull = errors.New("the job holds as many writes as it may: finalise it now")

// summary reads the policy's map backwards, to find what the agent wrote where our summary would go.
func (h *Handler) summary(last tracker.Call, final *policy.MCPTool) string {
	submit := (&policy.MCPTracker{Tools: h.config.Tracker.Tools}).Serving(policy.SubmitAdvisory)
	for _, call := range slices.Backward(append(slices.Clip(h.held.calls), last)) {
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
