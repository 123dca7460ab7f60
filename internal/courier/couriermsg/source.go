package couriermsg

import (
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

// Snapshot writes one tree of a repository to TreeDir. A local one gets root's opener as its first file.
const Snapshot Errand[SnapshotRequest, SnapshotInfo] = "source"

// TreeDir is the directory under Repository.Scratch in which a courier leaves a tree.
const TreeDir = "tree"

// Repository is where code comes from, and what may be taken of it.
type Repository struct {
	// Remote is nil for a local directory. Subdir is that directory's path in its git repository.
	Remote *Remote
	Subdir string
	Rules  policy.Source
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
	// FromHistory takes the commit Ref from what the History errand kept, and fetches only submodules.
	FromHistory bool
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
