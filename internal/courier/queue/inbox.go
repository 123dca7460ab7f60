package queue

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"triagebox/internal/advisory"
)

// Inbox is `inbox --json`.
type Inbox struct {
	Version  int       `json:"version"`
	Time     time.Time `json:"time"`
	Currency string    `json:"currency,omitzero"`
	// Reports are the open ones, most urgent first, each followed by its duplicates.
	Reports []Row `json:"reports"`
	// Weeks count every job, those of closed reports too.
	Weeks []Week `json:"weeks"`
}

// Row is one open report.
type Row struct {
	ReportID string `json:"report_id"`
	Title    string `json:"title"`
	URL      string `json:"url,omitzero"`
	// DuplicateOf is the first report of its group, which may be closed.
	DuplicateOf string `json:"duplicate_of,omitzero"`
	// Related are the earlier reports that it is no proved duplicate of.
	Related     []advisory.Duplicate `json:"related,omitzero"`
	Verdict     string               `json:"verdict"`
	Disposition string               `json:"disposition,omitzero"`
	Severity    string               `json:"severity,omitzero"`
	Score       float64              `json:"score,omitzero"`
	Affected    []string             `json:"affected_releases,omitzero"`
	Findings    int                  `json:"findings,omitzero"`
	Created     time.Time            `json:"created"`
	AgeDays     int                  `json:"age_days"`
	Cost        float64              `json:"cost"`
	Failure     string               `json:"failure,omitzero"`
	NextStep    string               `json:"next_step"`
	// Under says that it is shown under an earlier row.
	Under bool `json:"-"`
}

// Week sums up the jobs of the seven days from a Monday, in UTC.
type Week struct {
	Start    time.Time      `json:"start"`
	Verdicts map[string]int `json:"verdicts"`
	Cost     float64        `json:"cost"`
}

// kind is a kind of answer. unreleased matches only a report with no affected release.
type kind struct {
	verdict, disposition string
	unreleased           bool
}

// kinds is most urgent first.
var kinds = []kind{
	{verdict: "confirmed"},
	{"confirmed", "already_fixed", false},
	{verdict: "likely"},
	{verdict: "needs_review"},
	{"needs_review", "needs_information", false},
	{verdict: Failed},
	{verdict: Untriaged},
	{verdict: InProgress},
	{"confirmed", "already_fixed", true},
	{"not_applicable", "dependency", false},
	{"not_applicable", "needs_information", false},
	{verdict: "not_applicable"},
}

// urgency is the index in kinds of the closest match. A verdict of a later release counts as needs_review.
func (i *Item) urgency() int {
	for _, want := range []kind{{i.Verdict, i.Disposition, len(i.Affected) == 0}, {i.Verdict, i.Disposition, false}, {verdict: i.Verdict}} {
		if at := slices.Index(kinds, want); at >= 0 {
			return at
		}
	}
	return slices.Index(kinds, kind{verdict: "needs_review"})
}

// nextStep is the note's, but for what only the queue knows. head is the first open report of its group: if
// that one is less urgent, its own step would leave the flaw open.
func (i *Item) nextStep(head *Item) string {
	switch k := kinds[i.urgency()]; {
	case i != head && i.Findings <= 1 && head.urgency() <= i.urgency():
		return "Answer it as a duplicate"
	case k.verdict == Failed:
		return "Mend the cause and triage it again"
	case k.verdict == Untriaged:
		return "Start its triage"
	case k.verdict == InProgress:
		return "Wait for its job"
	case k.disposition == string(advisory.AlreadyFixed) && !k.unreleased:
		return "Backport the fix to the affected releases"
	default:
		return advisory.StepFor(advisory.Verdict(k.verdict), advisory.Disposition(i.Disposition)).Brief
	}
}

// group is a flaw's open reports, in order of arrival, and how urgent the most urgent of them is.
type group struct {
	first   int
	members []int
	urgency int
	score   float64
}

// NewInbox takes the items in order of arrival.
func NewInbox(items []Item, currency string, now time.Time) *Inbox {
	box := &Inbox{Version: 1, Time: now.UTC().Truncate(time.Second), Currency: currency, Reports: []Row{}, Weeks: weeks(items)}
	for _, item := range items {
		box.Currency = cmp.Or(box.Currency, item.Currency)
	}
	groups := groupsOf(items)
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), cmp.Compare(b.score, a.score), cmp.Compare(a.first, b.first))
	})
	for _, g := range groups {
		for n, at := range g.members {
			i := &items[at]
			row := Row{
				ReportID: i.ID, Title: i.Title, URL: i.URL, Verdict: i.Verdict, Disposition: i.Disposition,
				Severity: i.Severity, Score: i.Score, Affected: i.Affected, Findings: i.Findings, Created: i.Created.UTC(),
				AgeDays: max(int(now.Sub(i.Created)/day), 0), Cost: i.Cost, Failure: i.Failure, NextStep: i.nextStep(&items[g.members[0]]), Under: n > 0,
			}
			row.Related = slices.DeleteFunc(slices.Clone(i.Duplicates), func(d advisory.Duplicate) bool { return d.Proved })
			if at != g.first {
				row.DuplicateOf = items[g.first].ID
			}
			box.Reports = append(box.Reports, row)
		}
	}
	return box
}

// groupsOf joins proved duplicates, through closed reports too.
func groupsOf(items []Item) []*group {
	index, parent := map[string]int{}, make([]int, len(items))
	for at, item := range items {
		index[item.ID], parent[at] = at, at
	}
	root := func(at int) int {
		for ; parent[at] != at; at = parent[at] {
			parent[at] = parent[parent[at]]
		}
		return at
	}
	join := func(earlier, later int) {
		a, b := root(earlier), root(later)
		if b != later { // both have a first report already
			a, b = min(a, b), max(a, b)
		}
		parent[b] = a
	}
	for at, item := range items {
		for _, d := range item.Duplicates {
			if earlier, known := index[d.ReportID]; known && d.Proved {
				join(earlier, at)
			}
		}
		for _, id := range item.Later {
			if later, known := index[id]; known {
				join(at, later)
			}
		}
	}
	groups := map[int]*group{}
	for at, item := range items {
		if item.Closed {
			continue
		}
		first, urgency := root(at), item.urgency()
		g := groups[first]
		if g == nil {
			g = &group{first: first, urgency: urgency}
			groups[first] = g
		}
		if urgency < g.urgency || urgency == g.urgency && item.Score > g.score {
			g.urgency, g.score = urgency, item.Score
		}
		if at == first {
			g.members = slices.Insert(g.members, 0, at)
		} else {
			g.members = append(g.members, at)
		}
	}
	return slices.Collect(maps.Values(groups))
}

const (
	day  = 24 * time.Hour
	week = 7 * day
	// maxWeeks is how far back the charts go from the latest job.
	maxWeeks = 26
)

// weeks leaves no gap, so that a quiet week shows in a chart.
func weeks(items []Item) []Week {
	var first, last time.Time
	sums := map[time.Time]Week{}
	for _, item := range items {
		for _, job := range item.Jobs {
			start := job.Time.UTC().Truncate(week) // Go's zero time is a Monday
			if first.IsZero() || start.Before(first) {
				first = start
			}
			if start.After(last) {
				last = start
			}
			w := sums[start]
			if w.Verdicts == nil {
				w.Verdicts = map[string]int{}
			}
			w.Verdicts[job.Verdict]++
			w.Cost += job.Cost
			sums[start] = w
		}
	}
	all := []Week{}
	for start := last; !start.IsZero() && !start.Before(first) && len(all) < maxWeeks; start = start.Add(-week) {
		w := sums[start]
		if w.Start = start; w.Verdicts == nil {
			w.Verdicts = map[string]int{}
		}
		all = append(all, w)
	}
	slices.Reverse(all)
	return all
}
