package page

import (
	"cmp"
	"fmt"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/policy"
)

func (p page) tracks() g.Node {
	t := p.timeline
	return g.Group{
		heading("Timeline"),
		muted(g.Text("What the job asked for and what the host decided, from "), code(dossier.AuditFile), g.Text(". The job chose the text of each target. "),
			g.If(t.Unreadable > 0, h.B(g.Textf("Lines that could not be read: %d.", t.Unreadable)))),
		h.Section(h.Class("panel"), t.Job.draw()),
		g.If(len(t.Probes.Rows) > 0, h.Details(h.Class("panel"),
			h.Summary(g.Textf("The probes' own requests: %s allowed, %s refused", number(t.Probes.Allowed.Attempts), number(t.Probes.Refused.Attempts))),
			t.Probes.draw())),
	}
}

func (t track) draw() g.Node {
	note := h.Class("muted note")
	table := h.P(note, g.Text("Nothing was recorded."))
	if len(t.Rows) > 0 {
		names := []string{"Time (UTC)", "Decision", "By", "Boundary", "Target", "Reason"}
		table = h.Table(h.THead(h.Tr(g.Map(names, func(s string) g.Node { return h.Th(g.Text(s)) }))), h.TBody(g.Map(t.Rows, row.draw)))
	}
	return g.Group{table, g.If(t.Allowed.Omitted+t.Refused.Omitted+t.Events.Omitted > 0, h.P(note,
		g.Textf("Not shown: %s allowed and %s refused", number(t.Allowed.Omitted), number(t.Refused.Omitted)),
		g.If(t.Events.Omitted > 0, g.Textf(", and %s events", number(t.Events.Omitted))),
		g.Text(". "), code(dossier.AuditFile), g.Text(" has them."),
	))}
}

func (r row) draw() g.Node {
	decision := "refused"
	if r.Origin == audit.Host {
		decision = "event"
	} else if r.Decision == audit.Allow {
		decision = "allowed"
	}
	return h.Tr(g.If(r.Origin != audit.Host, h.Class(string(r.Decision))),
		h.Td(code(r.Time.UTC().Format("15:04:05.000"))),
		h.Td(h.Class("status"), g.Text(decision), g.If(r.Times > 1, g.Text(" ×"+number(r.Times)))),
		h.Td(g.Text(string(r.Origin))), h.Td(g.Text(string(r.Boundary))), h.Td(h.Code(clip(300, r.Target))),
		h.Td(foreign(300, r.Reason), g.If(r.Tokens != 0, g.Textf(" (%s tokens)", number(r.Tokens)))),
	)
}

func (p page) usage() g.Node {
	figure := func(name, value string) g.Node { return h.Div(term(name, g.Text(value))) }
	tokens := p.Usage.Tokens
	return g.Group{
		heading("Usage"),
		h.Dl(h.Class("panel figures"),
			figure("Model requests", number(p.Usage.Requests)), figure("Bytes sent", number(p.Usage.BytesSent)),
			figure("Input tokens", number(tokens.Input)), figure("Output tokens", number(tokens.Output)),
			figure("Cache read / written", number(tokens.CacheRead)+" / "+number(tokens.CacheWrite)),
			g.Iff(p.Cost != nil, func() g.Node { return figure("Cost", fmt.Sprintf("%.2f %s", p.Cost.Amount, p.Cost.Currency)) }),
			figure("Job time", p.Ended.Sub(p.Started).Round(time.Millisecond).String()),
		),
		g.If(tokens.Estimated, muted(g.Text("Token counts include estimates for calls whose usage the provider didn't report."))),
	}
}

func (p page) record() g.Node {
	return g.Group{heading("What the signature covers"), h.Dl(h.Class("panel record"),
		term("Job", code(p.Job), g.Textf(", %s, triagebox %s", p.Outcome, p.Triagebox)),
		g.If(p.Report.ID != "", term("Report", spaced(foreign(200, p.Report.ID), code(p.Report.Digest)))),
		g.If(p.Source != dossier.Source{}, term("Source", spaced(foreign(400, p.Source.Repository), code(p.Source.Commit)))),
		g.Iff(p.Pipeline != nil, func() g.Node {
			l := p.Pipeline
			return term("Pipeline", g.Textf("%s, pipeline %d, job %d, on ", l.Project, l.PipelineID, l.JobID),
				spaced(foreign(200, l.Ref), code(l.Commit)), h.Br(), code(l.URL))
		}),
		term("Model", g.Text(cmp.Or(p.Model, "None"))),
		term("Runtime", g.Text(p.Runtime+" "+p.RuntimeVersion)),
		term("Image", spaced(foreign(200, p.Image.Name), code(p.Image.Digest))),
		g.Map(p.Mounts, func(m policy.Mount) g.Node {
			return term("Read-only mount", code(m.Source), g.Text(" at "), code(m.Target))
		}),
		term("Policy", code(p.PolicyDigest)), term("Configuration", code(p.ConfigDigest)),
		g.Map(p.Files, func(f dossier.Subject) g.Node { return term(f.Name, code("sha256:"+f.Digest.SHA256)) }),
		term("Signing key", code(p.KeyID)),
	)}
}
