package queue

import (
	_ "embed"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"triagebox/internal/courier/markup"
)

//go:embed page.css
var pageStyle string

// chart has a stack of bars for each week. Heights are percentages of the tallest.
type chart struct {
	Title  string
	Stacks []stack
}

type stack struct {
	Label, Total string
	Bars         []bar
}

type bar struct {
	Class, Tip string
	Height     float64
}

// shown lists the verdicts and states in the order of the legend.
func shown() []string {
	return []string{"confirmed", "likely", "needs_review", "not_applicable", Failed, InProgress, Untriaged}
}

func label(verdict string) string { return strings.ReplaceAll(verdict, "_", " ") }

func (b *Inbox) writePage(w io.Writer) error {
	style := pageStyle
	for height := range 101 { // the page allows no style attribute
		style += fmt.Sprintf(".h%d{height:%[1]d%%}", height)
	}
	heading := func(name string) g.Node {
		return h.Th(g.If(name == "Age" || name == "Cost", h.Class("number")), g.Text(name))
	}
	return markup.Page(fmt.Sprintf("Inbox: %d open reports", len(b.Reports)), style,
		h.H1(g.Text("Inbox")),
		h.P(g.Textf("%d open reports, most urgent first, with duplicates under the first. As of %s UTC.", len(b.Reports), b.Time.Format("2 January 2006, 15:04"))),
		h.Div(h.Class("row"), b.counts()),
		h.Div(h.Class("row"), g.Map(b.charts(), chart.draw)),
		h.Table(h.Class("card"),
			h.Tr(g.Map([]string{"Report", "Title", "Verdict", "Severity", "Affected", "Age", "Cost", "Next step"}, heading)),
			g.NodeFunc(func(w io.Writer) (err error) { // a row at a time, since there may be thousands
				for i := 0; i < len(b.Reports) && err == nil; i++ {
					err = b.row(b.Reports[i]).Render(w)
				}
				return err
			}),
		),
	).Render(w)
}

func (b *Inbox) counts() (cards g.Group) {
	open := map[string]int{}
	for _, r := range b.Reports {
		open[r.Verdict]++
	}
	for i, verdict := range shown() {
		if always := i < 5; always || open[verdict] > 0 {
			cards = append(cards, h.Div(h.Class("card count"), h.B(g.Text(strconv.Itoa(open[verdict]))), dot(verdict, label(verdict))))
		}
	}
	return cards
}

func dot(verdict, text string) g.Node { return h.Span(h.Class("dot "+verdict), g.Text(text)) }

func (b *Inbox) row(r Row) g.Node {
	short, number := h.Class("short"), h.Class("number")
	return h.Tr(g.If(r.Under, h.Class("under")),
		h.Td(short, markup.Link(r.URL, r.ReportID)),
		h.Td(h.Class("words"), markup.Foreign(r.Title), g.If(r.Remark() != "", h.Small(g.Text(r.Remark())))),
		h.Td(short, dot(r.Verdict, r.Answer())), h.Td(short, g.Text(r.Rating())), h.Td(g.Text(r.Releases())),
		h.Td(number, g.Textf("%d d", r.AgeDays)), h.Td(number, g.Text(b.Money(r.Cost))), h.Td(g.Text(r.NextStep)),
	)
}

func (b *Inbox) charts() []chart {
	if len(b.Weeks) == 0 {
		return nil
	}
	return []chart{
		b.chart("Verdicts by week", "%.0f", func(w Week) (bars []bar) {
			for _, verdict := range shown() {
				if n := w.Verdicts[verdict]; n > 0 {
					bars = append(bars, bar{verdict, fmt.Sprintf("%d %s", n, label(verdict)), float64(n)})
				}
			}
			return bars
		}),
		b.chart(strings.TrimSuffix("Spend by week, in "+b.Currency, ", in "), "%.2f", func(w Week) []bar {
			return []bar{{"spend", b.Money(w.Cost), w.Cost}}
		}),
	}
}

func (c chart) draw() g.Node {
	body := h.P(g.Text("Nothing is recorded. Spend is counted once the policy has prices."))
	if len(c.Stacks) > 0 {
		body = h.Div(h.Class("stacks"), g.Map(c.Stacks, func(s stack) g.Node {
			bars := g.Map(s.Bars, func(b bar) g.Node {
				return h.I(h.Class(fmt.Sprintf("%s h%.0f", b.Class, min(math.Ceil(b.Height), 100))), h.Title(b.Tip))
			})
			return h.Div(h.Class("week"), h.Div(h.Class("bars"), bars, h.Span(g.Text(s.Total))), h.Div(h.Class("label"), g.Text(s.Label)))
		}))
	}
	return h.Section(h.Class("card chart"), h.H2(g.Text(c.Title)), body)
}

// chartWeeks is as many as fit beside each other with their labels.
const chartWeeks = 12

// chart scales the bars that each week gives.
func (b *Inbox) chart(title, format string, bars func(Week) []bar) chart {
	c, tallest := chart{Title: title}, 0.0
	for _, w := range b.Weeks[max(len(b.Weeks)-chartWeeks, 0):] {
		s, total := stack{Label: w.Start.Format("2 Jan"), Bars: bars(w)}, 0.0
		for _, part := range s.Bars {
			total += part.Height
		}
		s.Total, tallest = fmt.Sprintf(format, total), max(tallest, total)
		c.Stacks = append(c.Stacks, s)
	}
	if tallest == 0 {
		return chart{Title: title}
	}
	for _, s := range c.Stacks {
		for i := range s.Bars {
			s.Bars[i].Height *= 100 / tallest
		}
	}
	return c
}
