package backtest

import (
	"math"
	"slices"

	"triagebox/internal/advisory"
)

// Score is backtest.json.
type Score struct {
	Version int    `json:"version"`
	Model   string `json:"model,omitzero"`
	// WrongDismissals is out of the valid reports with a verdict, and WrongAcceptances out of the invalid ones.
	WrongDismissals  Share `json:"wrong_dismissals"`
	WrongAcceptances Share `json:"wrong_acceptances"`
	LeftForReview    Share `json:"left_for_review"`
	// Failed is out of all cases. A case that failed is in no other share.
	Failed Share `json:"failed"`
	// Cost is nil if the policy has no prices.
	Cost     *Amount `json:"cost,omitzero"`
	Currency string  `json:"currency,omitzero"`
	Tokens   Amount  `json:"tokens"`
	Seconds  Amount  `json:"seconds"`
	// LeftOut counts the cases without a known outcome, and Undated those that ran on the source as it is now.
	LeftOut int `json:"left_out"`
	Undated int `json:"undated"`
	// UndatedRefs counts those that ran on a branch or a tag as it is now.
	UndatedRefs int   `json:"undated_refs,omitzero"`
	Cases       []Ran `json:"cases"`
}

// Ran is a case with what its job gave.
type Ran struct {
	Case
	// Results is its directory's name.
	Results string           `json:"results"`
	Commit  string           `json:"commit,omitzero"`
	Verdict advisory.Verdict `json:"verdict,omitzero"`
	Failure string           `json:"failure,omitzero"`
	Miss    bool             `json:"miss"`
	Cost    float64          `json:"cost,omitzero"`
	Tokens  int64            `json:"tokens"`
	Seconds float64          `json:"seconds"`
}

// Share is a count, with Wilson's 95% interval for its rate.
type Share struct {
	Count int     `json:"count"`
	Of    int     `json:"of"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// z leaves 2.5% of a normal distribution on each side.
const z = 1.959964

// shareOf counts the cases for which f holds.
func shareOf(cases []Ran, f func(Ran) bool) Share {
	s := Share{Count: len(those(cases, f)), Of: len(cases), High: 1}
	if k, n := float64(s.Count), float64(s.Of); n > 0 {
		middle, margin := (k+z*z/2)/(n+z*z), z*math.Sqrt(k*(n-k)/n+z*z/4)/(n+z*z)
		s.Low, s.High = max(middle-margin, 0), min(middle+margin, 1)
	}
	return s
}

func those(cases []Ran, f func(Ran) bool) []Ran {
	return slices.DeleteFunc(slices.Clone(cases), func(r Ran) bool { return !f(r) })
}

// Amount is a sum over the jobs, with Student's 95% interval for its mean. One job has no interval.
type Amount struct {
	Total float64 `json:"total"`
	Mean  float64 `json:"mean"`
	Low   float64 `json:"low,omitzero"`
	High  float64 `json:"high,omitzero"`
}

func amountOf(cases []Ran, f func(Ran) float64) (a Amount) {
	for _, r := range cases {
		a.Total += f(r)
	}
	n := float64(len(cases))
	if a.Mean = a.Total / max(n, 1); n < 2 {
		return a
	}
	var squares float64
	for _, r := range cases {
		squares += (f(r) - a.Mean) * (f(r) - a.Mean)
	}
	margin := student(len(cases)-1) * math.Sqrt(squares/(n-1)/n)
	a.Low, a.High = max(a.Mean-margin, 0), a.Mean+margin
	return a
}

// student is what z is for the t distribution. Past the table, the start of its series is within 0.5%.
func student(freedom int) float64 {
	if table := []float64{12.706, 4.303, 3.182, 2.776, 2.571}; freedom <= len(table) {
		return table[freedom-1]
	}
	v := float64(freedom)
	return z + 2.3723/v + 2.8225/(v*v)
}

func (r Ran) isMiss() bool {
	if r.Truth == Valid {
		return r.Verdict == advisory.NotApplicable
	}
	return r.Verdict == advisory.Confirmed || r.Verdict == advisory.Likely
}

// sum fills in all that follows from the cases.
func (s *Score) sum() {
	for i, r := range s.Cases {
		s.Cases[i].Miss = r.isMiss()
	}
	judged := those(s.Cases, func(r Ran) bool { return r.Verdict != "" })
	s.WrongDismissals = shareOf(those(judged, func(r Ran) bool { return r.Truth == Valid }), Ran.isMiss)
	s.WrongAcceptances = shareOf(those(judged, func(r Ran) bool { return r.Truth == Invalid }), Ran.isMiss)
	s.LeftForReview = shareOf(judged, func(r Ran) bool { return r.Verdict == advisory.NeedsReview })
	s.Failed = shareOf(s.Cases, func(r Ran) bool { return r.Verdict == "" })
	// A job that failed was paid for too.
	started := those(s.Cases, func(r Ran) bool { return r.Seconds > 0 })
	s.Tokens = amountOf(started, func(r Ran) float64 { return float64(r.Tokens) })
	s.Seconds = amountOf(started, func(r Ran) float64 { return r.Seconds })
	if s.Currency != "" {
		s.Cost = new(amountOf(started, func(r Ran) float64 { return r.Cost }))
	}
}
