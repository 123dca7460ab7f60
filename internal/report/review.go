package report

// Review is what the team said of an earlier advisory on this report. The host adds it, never the reporter.
type Review struct {
	// Remarks are the reviewers', oldest first.
	Remarks []Comment `json:"remarks,omitempty"`
	// EarlierAdvisory is the agent's own, and quotes the report. It holds nothing about other reports.
	EarlierAdvisory string `json:"earlier_advisory,omitempty"`
}
