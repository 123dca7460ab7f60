package advisory

import "time"

// Retest is retest.json.
type Retest struct {
	Version    int       `json:"version" doc:"The format of this file: 1."`
	ReportID   string    `json:"report_id"`
	Repository string    `json:"repository,omitzero"`
	JobURL     string    `json:"job_url,omitzero"`
	Time       time.Time `json:"time"`
	// Original must be affected, or no silent run counts.
	Original Retested   `json:"original" doc:"The commit on which the flaw was proved."`
	Releases []Retested `json:"releases" doc:"The refs that were asked for."`
	// FurtherOriginals is set where a note holds several proved advisories.
	FurtherOriginals []Retested `json:"further_originals,omitzero" doc:"The same as original, for each further advisory."`
}

// Retested is one ref. It is affected if any finding is, and not affected only if none is unknown.
type Retested struct {
	Release
	Findings []ReleaseStatus `json:"findings" doc:"The status for each proved finding, in the advisories' order."`
	Gone     []bool          `json:"gone,omitzero" doc:"For each advisory: the ref has none of its flaws, and its history holds its commit."`
	Tests    Status          `json:"tests" enum:"passed failed not_run" doc:"The policy's test command."`
	// TestsDetail is the line that matters of a failure, or why they were not run.
	TestsDetail string `json:"tests_detail,omitzero"`
}
