package advisory

// ReleaseStatus is what the runs showed of one release.
type ReleaseStatus string

// The statuses of a release.
const (
	Affected    ReleaseStatus = "affected"
	NotAffected ReleaseStatus = "not_affected"
	Unknown     ReleaseStatus = "unknown"
)

// FixStatus is what the suggested fix did for an affected release.
type FixStatus string

// The statuses of a fix. FixApplies says no more than that: the run with it showed nothing.
const (
	FixWorks        FixStatus = "works"
	FixFails        FixStatus = "fails"
	FixApplies      FixStatus = "applies"
	FixDoesNotApply FixStatus = "does_not_apply"
	FixUnknown      FixStatus = "unknown"
)

// Release is a tag or a branch on which the reproducer was replayed.
type Release struct {
	Ref         string        `json:"ref"`
	Commit      string        `json:"commit"`
	Status      ReleaseStatus `json:"status" enum:"affected not_affected unknown"`
	Reason      string        `json:"reason,omitzero" doc:"Why the status is unknown."`
	Fix         FixStatus     `json:"fix,omitzero" enum:"works fails applies does_not_apply unknown" doc:"What the suggested fix does there."`
	BranchedOff bool          `json:"branched_off,omitzero" doc:"It left the searched history after the flaw came in."`
}

// Bisection is what the runs showed of where a flaw came in.
type Bisection struct {
	Affected    string `json:"affected,omitzero" doc:"The oldest commit on which the search saw the flaw."`
	NotAffected string `json:"not_affected,omitzero" doc:"The newest commit before that one on which it saw none."`
	Reason      string `json:"reason,omitzero" doc:"Why the runs single out no commit."`

	UnbrokenFrom string `json:"unbroken_from,omitzero" doc:"If the flaw went and came back: the oldest commit from which no later run lacked it, up to its fix or the triaged commit."`
}
