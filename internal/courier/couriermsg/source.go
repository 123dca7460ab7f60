package couriermsg

import (
	"time"

	"triagebox/internal/gitref"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

// Snapshot writes one tree of a repository to TreeDir. A local one gets root's opener as its first file.
const Snapshot Errand[SnapshotRequest, SnapshotInfo] = "source"

// Releases lists the tags and branches that the rules call releases, newest first.
const Releases Errand[Repository, []gitref.Named] = "releases"

// MaxReleases bounds that list.
const MaxReleases = 5000

// History writes to its output a line for each of some commits and their ancestors, with its parents.
const History Errand[HistoryRequest, struct{}] = "history"

// HistoryRequest names commits by their full ids.
type HistoryRequest struct {
	Repository
	gitref.Query
}

// TreeDir is the directory under Repository.Scratch in which a courier leaves a tree.
const TreeDir = "tree"

// Repository is where code comes from, and what may be taken of it.
type Repository struct {
	// Remote is nil for a local directory. Subdir is that directory's path in its git repository.
	Remote *Remote
	Subdir string
	Rules  policy.Source
	// Before, if it is set, hides all that came later: a ref stands for the commit that it had then.
	Before time.Time
	// Git is the program's path.
	Git string
	// Scratch is the courier's own directory. What an errand keeps there, the job's next one can use.
	Scratch string
}

// Remote is a project on the GitLab at BaseURL.
type Remote struct {
	BaseURL, Project string
	// Username is empty for a job token.
	Username, Token string
	Settings        upstream.Settings
}

// SnapshotRequest picks a tree.
type SnapshotRequest struct {
	Repository
	// Ref is a branch, a tag or a commit id. Without it, a remote's default branch is taken, or a local
	// directory as it is.
	Ref string
	// Other marks a tree beside the source under triage. It gets no .git, and Before does not move its Ref.
	Other bool
}

// SnapshotInfo describes a snapshot.
type SnapshotInfo struct {
	// Commit is a commit id, or "sha256:" and a digest for a directory outside any repository.
	Commit string
	// TreeDigest is equal for two snapshots only if their paths, modes and contents are.
	TreeDigest string
	// Ref is the one that was asked for, or else the branch that HEAD names, if any.
	Ref string
	// WebURL is the project's page. It is empty for a local directory.
	WebURL  string
	Files   int
	Notices []string
}
