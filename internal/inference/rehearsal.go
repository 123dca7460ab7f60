package inference

// FindingMark starts each line of a rehearsal's output that holds a Finding, as JSON.
const FindingMark = "rehearsal finding: "

// Finding is what one step of a rehearsal showed. Without a Fix it passed.
type Finding struct {
	Detail, Fix string
	// Warning says that jobs can work all the same.
	Warning bool
	// Unreached says that the gate could not reach the model, and that the audit log has the cause.
	Unreached bool
}
