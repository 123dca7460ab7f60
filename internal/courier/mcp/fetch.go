package mcp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"triagebox/internal/mcpclient"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// Fetch calls the tool that serves get_report. It never skips: the tracker itself asked for this run.
func (t *Tracker) Fetch(ctx context.Context, req tracker.Request) (fetched *tracker.Fetched, err error) {
	defer t.peer.Close()
	err = retry.Plan{For: t.retryFor, Log: req.Log}.Do(ctx, func() (err error) {
		fetched, err = t.fetch(ctx, req)
		return err
	})
	return fetched, err
}

func (t *Tracker) fetch(ctx context.Context, req tracker.Request) (*tracker.Fetched, error) {
	doing := "give report " + req.ID
	catalogue, err := t.peer.Tools(ctx)
	if err != nil {
		return nil, t.peer.explain(doing, err)
	}
	// A tool that is missing would otherwise come to light at delivery, after the job has been paid for.
	for _, tool := range t.config.Tools {
		if (tool.Serves != "" || tool.Finalises) && mcpclient.Find(catalogue, tool.Name) == nil {
			return nil, fmt.Errorf("the tracker has no tool %s: correct tracker.tools; it offers %s", tool.Name, offered(catalogue))
		}
	}
	tool, arguments := t.config.Serving(policy.GetReport), mcpclient.Object{}
	if err := mcpclient.Pin(arguments, tool, mcpclient.SchemaOf(catalogue, tool.Name), req.ID); err != nil {
		return nil, err
	}
	result, err := t.peer.call(ctx, tool.Name, arguments)
	if err != nil {
		return nil, t.peer.explain(doing, err)
	}
	raw := report.Raw{ID: req.ID, Data: result.Structured}
	if len(raw.Data) == 0 {
		raw.Data = []byte(strings.Join(result.Text, "\n\n"))
	}
	if len(tool.Map) > 0 {
		if raw.Data, err = mapReport(tool, raw.Data, req.ID); err != nil {
			return nil, err
		}
	}
	sum := sha256.New()
	sum.Write(raw.Data)
	for _, file := range result.Files {
		raw.Files = append(raw.Files, report.File{Name: file.Name, Data: file.Data})
		sum.Write(file.Data)
	}
	return &tracker.Fetched{Raw: raw, Fingerprint: fmt.Sprintf("sha256:%x", sum.Sum(nil))}, nil
}

// mapReport keeps only the parts of the tracker's result that the policy names, as our own format.
func mapReport(tool *policy.MCPTool, data []byte, id string) ([]byte, error) {
	result, err := mcpclient.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("the result of %s is not a JSON object: remove the tool's map to take it whole", tool.Name)
	}
	parts := map[string][]string{}
	for _, m := range tool.Map {
		value, _ := mcpclient.Get(result, m.From)
		part := render(value)
		if m.To == "id" && part != id {
			return nil, fmt.Errorf("the tracker returned report %.40q, not %s: the job's variables don't belong together, "+
				"so trigger the report again", part, id)
		}
		if part != "" {
			parts[m.To] = append(parts[m.To], part)
		}
	}
	if len(parts["body"]) == 0 {
		return nil, fmt.Errorf(`the result of %s has nothing where its map looks for the body: correct the entry with to = "body"`, tool.Name)
	}
	mapped := mcpclient.Object{"version": report.Version}
	for name, values := range parts {
		mapped[name] = strings.Join(values, "\n\n")
	}
	return mcpclient.Encode(mapped)
}
