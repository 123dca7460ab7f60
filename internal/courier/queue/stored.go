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

// ReadStored reads a stream of couriermsg.Stored. For a comparison, it also returns each as a candidate.
func ReadStored(in io.Reader, forComparison bool) ([]Item, map[string]similar.Candidate, error) {
	var items []Item
	index, candidates := map[string]int{}, map[string]similar.Candidate{}
	for stream := json.NewDecoder(in); ; {
		var s couriermsg.Stored
		if err := stream.Decode(&s); errors.Is(err, io.EOF) {
			return items, candidates, nil
		} else if err != nil {
			return nil, nil, err
		}
		item, a := stored(s)
		at, known := index[item.ID]
		if !forComparison {
			item.Profile = similar.Profile{}
		} else if !known || item.outranks(&items[at]) {
			candidates[item.ID] = similar.CandidateOf(a)
		}
		if known {
			items[at] = merge(items[at], item)
		} else if item.ID != "" {
			index[item.ID], items = len(items), append(items, item)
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
