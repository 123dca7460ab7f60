package advisory

import "slices"

// Finding is the host's answer about one flaw. An advisory's own fields hold the most severe one.
type Finding struct {
	Verdict          Verdict       `json:"verdict" enum:"confirmed likely not_applicable needs_review"`
	Reason           string        `json:"verdict_reason"`
	SubmittedVerdict Verdict       `json:"submitted_verdict,omitzero" enum:"confirmed likely not_applicable needs_review"`
	Disposition      Disposition   `json:"disposition,omitzero" enum:"already_fixed invented intended unreachable out_of_scope dependency needs_information"`
	Summary          string        `json:"summary"`
	Locations        []Location    `json:"locations"`
	Absences         []Absence     `json:"absences,omitzero"`
	DataFlow         []Location    `json:"data_flow,omitzero"`
	Preconditions    []string      `json:"preconditions,omitzero"`
	CWE              []string      `json:"cwe,omitzero"`
	CVSS             *CVSS         `json:"cvss,omitzero"`
	Fix              string        `json:"fix,omitzero"`
	RejectedDiff     string        `json:"rejected_diff,omitzero"`
	Reproduction     *Reproduction `json:"reproduction,omitzero"`
	Proof            []ProofCheck  `json:"proof,omitzero"`
}

// CVSS is the agent's vector and the score that the host computed from it.
type CVSS struct {
	Version  string  `json:"version" enum:"3.1 4.0"`
	Vector   string  `json:"vector" doc:"Chosen by the agent."`
	Score    float64 `json:"score" doc:"Computed by the host. For 3.1 it is the base score."`
	Severity string  `json:"severity" enum:"none low medium high critical"`
}

// Findings returns every finding, the advisory's own first.
func (a *Advisory) Findings() []Finding {
	return append([]Finding{{
		a.Verdict, a.Reason, a.SubmittedVerdict, a.Disposition, a.Summary, a.Locations, a.Absences, a.DataFlow, a.Preconditions,
		a.CWE, a.CVSS, a.Fix, a.RejectedDiff, a.Reproduction, a.Proof,
	}}, a.FurtherFindings...)
}

// SetFindings makes the first finding the advisory's own.
func (a *Advisory) SetFindings(all []Finding) {
	f := all[0]
	a.Verdict, a.Reason, a.SubmittedVerdict, a.Disposition, a.Summary = f.Verdict, f.Reason, f.SubmittedVerdict, f.Disposition, f.Summary
	a.Locations, a.Absences, a.DataFlow, a.Preconditions, a.CWE, a.CVSS = f.Locations, f.Absences, f.DataFlow, f.Preconditions, f.CWE, f.CVSS
	a.Fix, a.RejectedDiff, a.Reproduction, a.Proof, a.FurtherFindings = f.Fix, f.RejectedDiff, f.Reproduction, f.Proof, nil
	a.FurtherFindings = append(a.FurtherFindings, all[1:]...)
}

// Proved returns the findings that the host confirmed.
func (a *Advisory) Proved() []Finding {
	return slices.DeleteFunc(a.Findings(), func(f Finding) bool { return f.Verdict != Confirmed })
}

// Apart returns an advisory for the top finding alone, and one for each further finding that is proved.
func (a *Advisory) Apart() (each []*Advisory) {
	for i, f := range a.Findings() {
		if one := *a; i == 0 || f.Verdict == Confirmed {
			one.SetFindings([]Finding{f})
			each = append(each, &one)
		}
	}
	return each
}

// Covers says whether each of others has a finding of its own, among these, about the same flaw. It errs towards
// "no", which only keeps one more advisory.
func Covers(these, others []Finding) bool {
	unused := slices.Clone(these)
	for _, f := range others {
		at := slices.IndexFunc(unused, f.sameFlaw)
		if at < 0 {
			return false
		}
		unused = slices.Delete(unused, at, at+1)
	}
	return true
}

func (f Finding) sameFlaw(other Finding) bool {
	if f.Reproduction == nil { // nothing is saved to compare
		return true
	}
	const near = 10 // lines
	inSamePlace := slices.ContainsFunc(f.Locations, func(a Location) bool {
		return slices.ContainsFunc(other.Locations, func(b Location) bool {
			return a.Path == b.Path && max(a.Line-b.Line, b.Line-a.Line) <= near
		})
	})
	return f.Fix != "" && f.Fix == other.Fix || inSamePlace && slices.Equal(f.CWE, other.CWE)
}
