package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/similar"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

// result is one job's item, and the name under which it was stored.
type result struct {
	Item
	name  string
	flaws Flaws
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
		item, flaws := withReruns(s)
		if !forComparison {
			item.Profile = similar.Profile{}
			for at := range flaws {
				flaws[at].candidate = similar.Candidate{}
			}
		}
		if item.ID != "" {
			results = append(results, &result{item, s.ID, flaws})
		}
	}
	renameNamesakes(results)
	byID := map[string][]*result{}
	for _, r := range results {
		byID[r.ID] = append(byID[r.ID], r)
	}
	items, candidates := make([]Item, 0, len(byID)), map[string][]similar.Candidate{}
	for _, r := range results {
		if jobs := byID[r.ID]; jobs[0] == r {
			item, flaws := merge(jobs)
			if items = append(items, item); forComparison {
				candidates[r.ID] = flaws.Candidates()
			}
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

// merge joins the jobs of one report, as a host's own results have them.
func merge(jobs []*result) (Item, Flaws) {
	stands := jobs[0]
	for _, r := range jobs {
		if r.outranks(&stands.Item) {
			stands = r
		}
	}
	item, flaws := stands.Item, stands.flaws
	for _, r := range jobs {
		if r == stands {
			continue
		}
		if r.Created.Before(item.Created) {
			item.Created = r.Created
		}
		item.Jobs, item.Cost, item.Currency = append(item.Jobs, r.Jobs...), item.Cost+r.Cost, cmp.Or(item.Currency, r.Currency)
		flaws = item.AddProofs(flaws, &r.Item, r.flaws)
	}
	return item, flaws
}

// withReruns adds what the file tracker keeps of a report's other jobs.
func withReruns(s couriermsg.Stored) (Item, Flaws) {
	var proofs [][]byte
	var charges []tracker.Delivery
	for _, extension := range slices.Sorted(maps.Keys(s.Reruns)) {
		var d tracker.Delivery
		if strings.HasPrefix(extension, ".json-") {
			proofs = append(proofs, s.Reruns[extension])
		} else if json.Unmarshal(s.Reruns[extension], &d) == nil && d.Cost != nil {
			charges = append(charges, d)
		}
	}
	if len(proofs) > 0 && s.Advisory == nil { // the first proof was dropped
		s.Advisory, proofs = proofs[0], proofs[1:]
	}
	item, a := stored(s)
	flaws := FlawsOf(a)
	for _, data := range proofs {
		var other Item
		theirs := FlawsOf(other.Answer(data))
		flaws = item.AddProofs(flaws, &other, theirs)
	}
	for _, d := range charges {
		if a == nil || d.JobURL != a.JobURL { // the advisory has its own job's cost
			item.addJob(d.Time, cmp.Or(text.Line(d.Verdict, 20), Failed), d.Cost)
		}
	}
	return item, flaws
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
			item.addJob(a.Time, item.Verdict, a.Cost)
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
		item.addJob(p.Ended, Failed, p.Cost)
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

func (i *Item) addJob(at time.Time, verdict string, cost *audit.Cost) {
	job := Job{Time: cmp.Or(at, i.Created), Verdict: verdict}
	if cost != nil {
		job.Cost, i.Cost, i.Currency = cost.Amount, i.Cost+cost.Amount, text.Line(cost.Currency, 10)
	}
	if job.Time.Before(i.Created) { // a copy gives files a new time
		i.Created = job.Time
	}
	i.Jobs = append(i.Jobs, job)
}
