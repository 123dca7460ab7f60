package queue

import (
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"strings"
)

//go:embed page.html
var pageSource string

// page is the inbox as its template needs it.
type page struct {
	*Inbox
	Counts []count
	Charts []chart
}

type count struct {
	Class, Label string
	N            int
}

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
	t, err := template.New("inbox").Parse(pageSource)
	if err != nil {
		return err
	}
	p := page{Inbox: b}
	open := map[string]int{}
	for _, r := range b.Reports {
		open[r.Verdict]++
	}
	for i, verdict := range shown() {
		if always := i < 5; always || open[verdict] > 0 {
			p.Counts = append(p.Counts, count{verdict, label(verdict), open[verdict]})
		}
	}
	if len(b.Weeks) > 0 {
		p.Charts = []chart{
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
	return t.Execute(w, p)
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
