// Package queue sees a team's reports together: it finds the earlier reports that are closest to a new one,
// and writes the inbox. No agent ever sees any of it.
package queue

import (
	"cmp"
	"encoding/json"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/similar"
	"triagebox/internal/text"
)

// The states of a report without a verdict.
const (
	Failed     = "failed"
	InProgress = "in_progress"
	Untriaged  = "untriaged"
)

const maxID = 128

// Item is the little that the queue keeps of one report.
type Item struct {
	ID      string    `json:"id"`
	Title   string    `json:"title,omitzero"`
	URL     string    `json:"url,omitzero"`
	Created time.Time `json:"created"`
	Closed  bool      `json:"closed,omitzero"`
	// Verdict is the one that stands, or a state. Failure says why the latest job gave none.
	Verdict string `json:"verdict"`
	Failure string `json:"failure,omitzero"`
	Jobs    []Job  `json:"jobs,omitzero"`
	// Cost also counts jobs that are no longer listed. Currency is set where they name one.
	Cost     float64 `json:"cost,omitzero"`
	Currency string  `json:"currency,omitzero"`

	// The rest comes from advisory.json, which the notes of early releases lack.
	Answered    bool     `json:"answered,omitzero"`
	Repository  string   `json:"repository,omitzero"`
	Disposition string   `json:"disposition,omitzero"`
	Severity    string   `json:"severity,omitzero"`
	Score       float64  `json:"score,omitzero"`
	Affected    []string `json:"affected,omitzero"`
	Findings    int      `json:"findings,omitzero"`
	// Duplicates are earlier reports, and Later lists the later ones that are proved. Neither keeps its reasons.
	Duplicates []advisory.Duplicate `json:"duplicates,omitzero"`
	Later      []string             `json:"later,omitzero"`
	Profile    similar.Profile      `json:"profile"`
}

// Job is one triage of a report.
type Job struct {
	Time    time.Time `json:"time"`
	Verdict string    `json:"verdict"`
	Cost    float64   `json:"cost,omitzero"`
}

// Answer fills in what an advisory.json says, and returns that advisory. One that can't be read spoils only
// its own item, and returns nil.
func (i *Item) Answer(data []byte) *advisory.Advisory {
	var a advisory.Advisory
	if err := json.Unmarshal(data, &a); err != nil || a.Verdict == "" {
		i.Verdict, i.Failure = Failed, "its advisory.json can't be read"
		return nil
	}
	if a.Cost != nil {
		i.Currency = text.Line(a.Cost.Currency, 10)
	}
	i.Answered, i.Repository, i.Verdict, i.Disposition = true, a.Repository, text.Line(string(a.Verdict), 20), text.Line(string(a.Disposition), 20)
	i.Title, i.Findings = cmp.Or(i.Title, text.Line(a.ReportTitle, 200)), 1+len(a.FurtherFindings)
	if a.CVSS != nil && a.Verdict != advisory.NotApplicable {
		i.Severity, i.Score = text.Line(a.CVSS.Severity, 20), a.CVSS.Score
	}
	for _, r := range a.Releases {
		if r.Status == advisory.Affected {
			i.Affected = append(i.Affected, text.Line(r.Ref, 100))
		}
	}
	for _, d := range a.Duplicates {
		i.Duplicates = append(i.Duplicates, advisory.Duplicate{ReportID: text.Line(d.ReportID, maxID), Proved: d.Proved, Relation: d.Relation})
	}
	words := i.Profile.Words
	if i.Profile = similar.ProfileOf(&a); a.Comparison == nil {
		i.Profile.Words = cmp.Or(words, i.Profile.Words)
		return &a
	}
	for _, d := range a.Comparison.Later {
		i.Later = append(i.Later, text.Line(d.ReportID, maxID))
	}
	return &a
}
