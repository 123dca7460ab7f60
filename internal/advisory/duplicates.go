package advisory

// Relation is what the host found between a report and another one.
type Relation string

// The relations. Only SameFlaw is a proved duplicate.
const (
	SameFlaw    Relation = "same_flaw"
	Possible    Relation = "possible"
	SurvivesFix Relation = "survives_fix"
	Returned    Relation = "returned"
)

// Duplicate is another report that is, or may be, about the same flaw. It holds none of that report's text.
type Duplicate struct {
	ReportID string   `json:"report_id"`
	Proved   bool     `json:"proved" doc:"Each report's fix stops the other's reproducer."`
	Relation Relation `json:"relation,omitzero" enum:"same_flaw possible survives_fix returned"`
	Reason   string   `json:"reason,omitzero" doc:"The host's words."`
}

// Comparison says how a report was compared with others.
type Comparison struct {
	Status string      `json:"status" enum:"done not_run"`
	Reason string      `json:"reason,omitzero" doc:"Why it was not run, or not to its end."`
	Later  []Duplicate `json:"later,omitzero" doc:"Proved duplicates that came after this report, but were triaged before it."`
	Words  string      `json:"words,omitzero" doc:"Hashes of the report's words, by which later reports find this one."`
}
