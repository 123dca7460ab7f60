package couriermsg

import (
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

// Upload makes a job's archive in its first file, and sends it. The other files are the results, and its
// input is the sandbox's tar stream.
const Upload Errand[UploadRequest, Transfer] = "upload"

// Download writes a job's archive to its first file.
const Download Errand[JobArtifacts, Transfer] = "download"

// JobArtifacts says how to reach one job's artifacts on GitLab.
type JobArtifacts struct {
	BaseURL  string
	ID       int64
	Token    string
	Settings upstream.Settings
	Limits   policy.Artifacts
}

// UploadRequest describes an archive.
type UploadRequest struct {
	JobArtifacts
	Filename, ExpireIn string
	// Results names each file after the first.
	Results []string
}

// Transfer says how far an upload or a download got.
type Transfer struct {
	// Packed says that the archive was made, with this many Files of the workspace, and Sent that GitLab has it.
	Packed, Sent bool
	Files        int
	// Refused says that the job's author can mend the failure.
	Refused bool
}
