package advisory

// Duplicate is an earlier report that is, or may be, about the same flaw.
type Duplicate struct {
	ReportID string `json:"report_id"`
	Proved   bool   `json:"proved" doc:"Each report's fix stops the other's reproducer."`
}
