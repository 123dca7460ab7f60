package advisory

// Mention is something that the report names, and whether the host found it in the source.
type Mention struct {
	Kind   string `json:"kind" doc:"path, symbol, frame, route or code."`
	Text   string `json:"text" doc:"Written by the reporter."`
	Status string `json:"status" enum:"found missing unclear"`
	Where  string `json:"where,omitzero" doc:"A path, perhaps with a line. Unless the status is found, it is the nearest match."`
	Note   string `json:"note,omitzero"`
	// RemovedSince comes with the status unclear, since the report may be about that release.
	RemovedSince string `json:"removed_since,omitzero" doc:"The newest listed release that has it, if the source under triage doesn't."`
}
