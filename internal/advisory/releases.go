package advisory

// ReleaseStatus is what the runs showed of one release.
type ReleaseStatus string

// The statuses of a release.
const (
	Affected    ReleaseStatus = "affected"
	NotAffected ReleaseStatus = "not_affected"
	Unknown     ReleaseStatus = "unknown"
)

// Release is a tag or a branch on which the reproducer was replayed.
type Release struct {
	Ref    string        `json:"ref"`
	Commit string        `json:"commit"`
	Status ReleaseStatus `json:"status" enum:"affected not_affected unknown"`
}
