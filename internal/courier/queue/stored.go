package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/similar"
	"triagebox/internal/text"
)

// result is one job's item, and the name under which it was stored.
type result struct {
	Item
	name       string
	candidates []similar.Candidate
}

// ReadStored reads a stream of couriermsg.Stored. For a comparison, it also returns their candidates.
func ReadStored(in io.Reader, forComparison bool) ([]Item, map[string][]similar.Candidate, error) {
	var results []*result
	for stream := json.NewDecoder(in); ; {
		var s couriermsg.Stored
		if err := stream.Decode(&s); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		item, a := stored(s)
		r := &result{Item: item, name: s.ID}
		if forComparison {
			r.candidates = CandidatesOf(a)
		} else {
			r.Profile = similar.Profile{}
		}
		if r.ID != "" {
			results = append(results, r)
		}
	}
	renameNamesakes(results)
	items, index, candidates := make([]Item, 0, len(results)), map[string]int{}, map[string][]similar.Candidate{}
	for _, r := range results {
		at, known := index[r.ID]
		if forComparison && (!known || r.outranks(&items[at])) {
			candidates[r.ID] = r.candidates
		}
		if known {
			items[at] = merge(items[at], r.Item)
		} else {
			index[r.ID], items = len(items), append(items, r.Item)
		}
	}
	return items, candidates, nil
}

// renameNamesakes keeps reports apart that have one id and different titles, as files named report.md do. The id
// stays with the result that is stored under it, or else with the first.
func renameNamesakes(results []*result) {
	titles := map[string]string{}
	for _, r := range results {
		if r.Title != "" && (titles[r.ID] == "" || r.name == r.ID) {
			titles[r.ID] = r.Title
		}
	}
	renamed := map[[2]string]string{}
	for _, r := range results {
		if key := [2]string{r.ID, r.Title}; r.Title != "" && r.Title != titles[r.ID] {
			renamed[key] = cmp.Or(renamed[key], text.Line(r.name+"/"+r.ID, maxID))
			r.ID = renamed[key]
		}
	}
}

// outranks says which of two jobs of one report stands: a proof, else an answer, else the latest.
func (i *Item) outranks(other *Item) bool {
	if proved := i.Verdict == string(advisory.Confirmed); proved != (other.Verdict == string(advisory.Confirmed)) {
		return proved
	} else if i.Answered != other.Answered {
		return i.Answered
	}
	return i.lastJob().After(other.lastJob())
}

// merge joins two jobs of one report, as a host's own results have them. The one that stands is last in Jobs.
func merge(a, b Item) Item {
	if b.outranks(&a) {
		a, b = b, a
	}
	if b.Created.Before(a.Created) {
		a.Created = b.Created
	}
	a.Jobs, a.Cost = slices.Concat(b.Jobs, a.Jobs), a.Cost+b.Cost
	return a
}

func (i *Item) lastJob() time.Time {
	if len(i.Jobs) == 0 {
		return time.Time{}
	}
	return i.Jobs[len(i.Jobs)-1].Time
}

// stored returns an item with no ID for what is no report's triage.
func stored(s couriermsg.Stored) (item Item, a *advisory.Advisory) {
	item = Item{ID: s.ID, Created: s.Time, Verdict: Untriaged}
	switch {
	case s.Advisory != nil:
		if a = item.Answer(s.Advisory); a != nil {
			item.ID = cmp.Or(a.ReportID, s.ID)
			item.addJob(a.Time, a.Cost)
		}
	case s.Dossier != nil:
		// The inbox takes the host's own files at their word. `triagebox verify` checks them.
		var envelope struct{ Payload []byte }
		var statement struct {
			Predicate struct {
				Ended                 time.Time
				Kind, Outcome, Reason string
				Report                struct{ ID, Title string }
				Cost                  *audit.Cost
			}
		}
		_ = json.Unmarshal(s.Dossier, &envelope)
		_ = json.Unmarshal(envelope.Payload, &statement)
		p := statement.Predicate
		if p.Kind != "" && p.Kind != "triage" || p.Outcome == "completed" && p.Reason != "" {
			return Item{}, nil
		}
		item.ID, item.Verdict, item.Title = cmp.Or(p.Report.ID, s.ID), Failed, text.Line(p.Report.Title, 200)
		item.Failure = text.Line(cmp.Or(p.Reason, "its results are incomplete or damaged"), 600)
		item.addJob(p.Ended, p.Cost)
	}
	if s.Failure != nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(string(s.Failure), "Not triaged: "), "\n")
		if item.Failure = text.Line(reason, 600); !item.Answered {
			item.Verdict = Failed
		}
	}
	item.ID = text.Line(item.ID, maxID)
	return item, a
}

func (i *Item) addJob(at time.Time, cost *audit.Cost) {
	job := Job{Time: cmp.Or(at, i.Created), Verdict: i.Verdict}
	if cost != nil {
		job.Cost, i.Cost, i.Currency = cost.Amount, cost.Amount, text.Line(cost.Currency, 10)
	}
	if job.Time.Before(i.Created) { // a copy gives files a new time
		i.Created = job.Time
	}
	i.Jobs = append(i.Jobs, job)
}
