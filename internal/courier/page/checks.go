package page

import (
	"fmt"
	"slices"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
)

var questions = map[audit.Boundary]string{
	audit.Execution:   "What ran the job, as whom, and within which limits?",
	audit.Files:       "What could it read and write?",
	audit.Network:     "What could it reach?",
	audit.Credentials: "Which secrets did it hold?",
	audit.Tools:       "Which tools could it call?",
	audit.Persistence: "What outlives it?",
	audit.Results:     "What could it hand back, and to whom?",
}

// boundaries draws all seven, so that one without checks shows as not proved.
func (p page) boundaries() g.Node {
	var links, panels g.Group
	for _, boundary := range audit.Boundaries() {
		checks := slices.DeleteFunc(slices.Clone(p.Checks), func(c audit.Check) bool { return c.Boundary != boundary })
		name, status := string(boundary), Worst(checks)
		result := words(status)
		if status == audit.Passed {
			result = fmt.Sprintf("%d passed", len(checks))
		}
		links = append(links, h.A(h.Href("#"+name), h.Class(string(status)), h.B(g.Text(name)), h.Span(h.Class("status"), g.Text(result))))
		panels = append(panels, h.Details(h.Class("panel boundary"), h.ID(name), openUnlessPassed(status),
			h.Summary(h.H3(g.Text(name)), h.Span(h.Class("muted"), g.Text(questions[boundary])), badge(status, result)),
			g.Map(checks, check),
			g.If(len(checks) == 0, h.Article(h.Class("muted"), g.Text("No check of this boundary ran."))),
		))
	}
	return g.Group{
		h.Nav(h.Aria("label", "Boundaries"), links), heading("The seven boundaries"),
		muted(g.Text("Before it loaded any source or report, the host tried forbidden actions in this sandbox, logged each block, " +
			"and checked that a permitted action worked. Open a boundary to see them.")),
		panels,
	}
}

func openUnlessPassed(s audit.Status) g.Node { return g.If(s != audit.Passed, g.Attr("open")) }

func badge(s audit.Status, text string) g.Node {
	return h.Span(h.Class("status "+string(s)), g.Text(text))
}

func check(c audit.Check) g.Node {
	evidence := func(label, text string) g.Node {
		return g.If(text != "", h.P(h.Span(h.Class("label"), g.Text(label)), clip(1000, text)))
	}
	return h.Article(
		h.H4(badge(c.Status, words(c.Status)), g.Text(c.Title), h.Code(h.Class("muted"), g.Text(c.ID))),
		g.If(c.Attempt+c.Refusal+c.Allowed != "",
			h.Div(h.Class("evidence"), evidence("Attempt", c.Attempt), evidence("Refusal", c.Refusal), evidence("Allowed", c.Allowed))),
		g.If(c.Fix != "" && c.Status != audit.Passed, h.P(h.Class("alert"), spaced(h.B(g.Text("To mend:")), g.Text(c.Fix)))),
		g.If(len(c.Facts) > 0, h.Details(openUnlessPassed(c.Status), h.Summary(g.Text("What was observed")),
			h.Dl(g.Map(c.Facts, func(f audit.Fact) g.Node { return term(f.Name, code(f.Value)) })))),
	)
}

func (p page) limits() g.Node {
	escape := "A flaw in the runtime or the host's kernel is outside them."
	if p.Runtime == "runc" {
		escape = "runc shares the host's kernel, so a flaw in that kernel is outside them."
	}
	limit := func(claim, why string, more ...g.Node) g.Node {
		return h.Li(spaced(h.B(g.Text(claim)), g.Text(why)), g.Group(more))
	}
	return g.Group{heading("What the checks do not prove"), h.Ul(
		limit("That the verdict is right.", "A report can mislead an agent without leaving the sandbox."),
		limit("That no escape exists.", "The checks show that these attempts failed. "+escape),
		limit("That no source left the host.", "A model endpoint receives source code, and a tracker receives quotations. "+
			"The job log, transcript and artifacts can quote source to whoever may read them."),
		limit("That the host is honest.", "Root on the host holds the signing key."),
		limit("That this page is unchanged.", "Check it, with a key that you got from the host's admin: ", code("triagebox verify DIR --key dossier.pub")),
	)}
}

// Worst sums up checks: Failed if any failed, Passed if there are some and all passed, else NotProved.
func Worst(checks []audit.Check) audit.Status {
	if len(checks) == 0 {
		return audit.NotProved
	}
	worst := audit.Passed
	for _, c := range checks {
		if c.Status == audit.Failed {
			return audit.Failed
		}
		if c.Status != audit.Passed {
			worst = audit.NotProved
		}
	}
	return worst
}

// Isolation sums up the checks as Worst does. But it is not proved if a boundary has none, or if the job
// was quarantined because the last check could not be made.
func Isolation(p *dossier.Predicate) audit.Status {
	unchecked := func(name audit.Boundary) bool {
		return !slices.ContainsFunc(p.Checks, func(c audit.Check) bool { return c.Boundary == name })
	}
	status := Worst(p.Checks)
	if status == audit.Passed && (p.Outcome == dossier.OutcomeQuarantined || slices.ContainsFunc(audit.Boundaries(), unchecked)) {
		return audit.NotProved
	}
	return status
}
