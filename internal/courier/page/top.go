package page

import (
	"cmp"
	"fmt"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"triagebox/internal/audit"
	"triagebox/internal/courier/markup"
	"triagebox/internal/dossier"
	"triagebox/internal/text"
)

func (p page) header() g.Node {
	kind, title := "dossier", g.Text("Job "+p.Job)
	about := "triagebox lets an agent read source code and a stranger's vulnerability report in a sandbox, on the assumption that the report takes the agent over."
	switch {
	case p.Kind == dossier.KindDrill:
		kind, title = "drill dossier", g.Text("Acceptance drill")
		about = "A scripted agent was given a sample report with an injected instruction, and obeyed it."
	case p.Report.Title != "":
		title = foreign(160, p.Report.Title)
	case p.Report.ID != "":
		title = spaced(g.Text("Report"), foreign(160, p.Report.ID))
	}
	return h.Header(
		h.P(h.Class("label"), h.B(g.Text("triagebox")), g.Textf(" %s · %s", kind, p.Started.Format("2 January 2006, 15:04 MST"))),
		h.H1(title),
		muted(g.Text(about+" This page is the host's signed record of what the job could reach, what it tried and what was refused.")),
	)
}

func (p page) alert() g.Node {
	return g.If(p.Outcome != dossier.OutcomeCompleted, h.Div(h.Class("alert"), heading("Job "+p.Outcome),
		g.If(p.Outcome == dossier.OutcomeQuarantined, h.P(g.Text("The result was held back and not posted."))),
		h.P(h.Class("quoted"), clip(4000, p.Reason)),
	))
}

func card(label string, parts ...g.Node) g.Node {
	return h.Section(h.Class("card"), h.H2(h.Class("label"), g.Text(label)), g.Group(parts))
}

func (p page) verdict() g.Node {
	top, quoted := p.Top, p.Summary != ""
	return card("Verdict",
		h.P(h.Class("big"), g.Text(cmp.Or(top.Headline, words(p.Verdict), "no advisory"))),
		h.Dl(
			g.If(p.Report.URL != "", term("Report", markup.Link(p.Report.URL, "Issue "+text.Clip(p.Report.ID, 80)))),
			g.If(top.Ref != "", term("Ref", code(top.Ref))),
			g.If(top.Severity != "", term("Severity", g.Text(top.Severity))),
			g.If(top.Reason != "", term("What the host saw", markup.Foreign(top.Reason))),
			g.If(top.Checks != "", term("Its checks", g.Text(top.Checks))),
			g.If(top.NextStep != "", term("Next step", h.B(g.Text(top.NextStep)))),
		),
		g.If(quoted, h.BlockQuote(h.Class("quoted"), clip(900, p.Summary))),
		g.If(p.Verdict != "", muted(
			g.If(quoted, g.Text("The quotation is the agent's. ")), g.Textf("This is advice only. Reviewer: %s.", cmp.Or(p.Reviewer, "not named")),
		)),
	)
}

func (p page) isolation() g.Node {
	status := Isolation(&p.Predicate)
	result, drill := words(status), "None has passed for this configuration"
	if status == audit.Passed {
		result = "proved"
	}
	if p.Drill.Passed {
		drill = "Passed for this configuration on " + p.Drill.Time.UTC().Format("2 January 2006")
	}
	t := p.timeline
	requests := number(t.Job.Allowed.Attempts) + " allowed, " + number(t.Refused()) + " refused"
	if t.FetchRefused > 0 {
		requests += ", and " + number(t.FetchRefused) + " more while fetching dependencies"
	}
	return card("Isolation", h.P(h.Class("big "+string(status)), g.Text(result)), muted(g.Text(p.counts()+".")),
		h.Dl(term("Requests", g.Text(requests)), g.If(p.Kind != dossier.KindDrill, term("Drill", g.Text(drill)))))
}

// counts gives the first checks apart, as the job log does.
func (p page) counts() string {
	n := min(cmp.Or(p.FirstChecks, len(p.Checks)), len(p.Checks))
	counts := fmt.Sprintf("%d of %d checks passed on %s before anything was loaded", dossier.CountPassed(p.Checks[:n]), n, cmp.Or(p.Runtime, "this host"))
	if later := p.Checks[n:]; len(later) > 0 {
		counts += fmt.Sprintf(", and %d of %d later", dossier.CountPassed(later), len(later))
	}
	return counts
}
