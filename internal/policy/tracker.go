package policy

// TrackerKind names where reports come from and advisories go.
type TrackerKind string

// The kinds. A policy without [tracker] has none, and serves only `triage` and `drill`.
const (
	TrackerFile   TrackerKind = "file"
	TrackerGitLab TrackerKind = "gitlab"
	TrackerMCP    TrackerKind = "mcp"
)

// Tracker is the [tracker] table.
type Tracker struct {
	Kind TrackerKind `toml:"kind"`

	// Dir holds one file per report, for kind = "file".
	Dir string `toml:"dir"`

	// These serve kind = "gitlab", on the instance that [gitlab] names.
	Project      string `toml:"project"`
	TokenFile    string `toml:"token_file"`
	RequireLabel string `toml:"require_label"`
	DailyCap     int    `toml:"daily_cap"`
	// InboxIssue is the number of the confidential issue on which `inbox --post` keeps the queue.
	InboxIssue int64 `toml:"inbox_issue" json:",omitzero"`
	// UploadOrigins are the object stores, as in "https://files.example.com", to which GitLab may
	// redirect the download of an upload. They never get the token.
	UploadOrigins []string `toml:"upload_origins"`

	// RetryFor is how long a job keeps trying to deliver before it leaves that to `triagebox deliver`.
	RetryFor Duration `toml:"retry_for"`

	MCPTracker
}
