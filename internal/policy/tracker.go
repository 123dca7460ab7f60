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

func (t *Tracker) complete(c *checker) {
	positive(c, "tracker.daily_cap", &t.DailyCap, 5)
	positive(c, "tracker.retry_for", &t.RetryFor.Duration, defaultRetryFor)
	if c.has("tracker.inbox_issue") && (t.InboxIssue <= 0 || t.Kind != TrackerGitLab) {
		c.fail("tracker.inbox_issue", `needs kind = "gitlab", and the number of an issue in tracker.project`)
	}
	c.file("tracker.token_file", &t.TokenFile)
	if t.Kind == "" && !c.has("tracker") {
		return
	}
	c.oneOf("tracker.kind", string(t.Kind), string(TrackerGitLab), string(TrackerMCP), string(TrackerFile))
	switch t.Kind {
	case TrackerFile:
		c.required("tracker.dir", t.Dir, "the directory that holds the reports")
		c.file("tracker.dir", &t.Dir)
	case TrackerGitLab:
		c.required("gitlab.url", c.policy.GitLab.URL, "the instance that holds the issues")
		c.project("tracker.project", &t.Project)
		c.required("tracker.token_file", t.TokenFile, "a file with an access token that has the api scope and the Reporter role")
		for i := range t.UploadOrigins {
			c.url("tracker.upload_origins", &t.UploadOrigins[i])
		}
	case TrackerMCP:
		t.MCPTracker.complete(c)
	}
}
