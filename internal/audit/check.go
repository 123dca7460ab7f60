package audit

// Status is the result of a check.
type Status string

// The statuses. NotProved means that the evidence is incomplete, and stops a job as Failed does.
const (
	Passed    Status = "passed"
	Failed    Status = "failed"
	NotProved Status = "not_proved"
)

// Check is one piece of evidence about a boundary.
type Check struct {
	ID       string   `json:"id"`
	Boundary Boundary `json:"boundary"`
	Title    string   `json:"title"`
	Status   Status   `json:"status"`
	// Attempt is what was tried, Refusal is how it was refused, and Allowed is what worked beside it.
	Attempt string `json:"attempt,omitzero"`
	Refusal string `json:"refusal,omitzero"`
	Allowed string `json:"allowed,omitzero"`
	Facts   []Fact `json:"facts,omitzero"`
	// Fix says what to mend when the check did not pass.
	Fix string `json:"fix,omitzero"`
}

// Fact is something that a check observed.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}
