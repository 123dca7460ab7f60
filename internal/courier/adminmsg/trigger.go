package adminmsg

import "triagebox/internal/courier/couriermsg"

// Pipelines says which pipelines to start: one for each of IDs, or for each open issue with Label.
type Pipelines struct {
	IDs   []string
	Label string

	Force             bool
	Target, SourceRef string
	// PerMinute spaces the pipelines out. With 0, only GitLab's own rate limit does.
	PerMinute int
	DryRun    bool
	// Inputs is for a project that allows no pipeline variables.
	Inputs bool
}

// Trigger is a request for pipelines. Its upstream has the tracker's token only if there is a Label.
type Trigger struct {
	Pipelines
	Token string
	// Targets are the names of the policy's targets.
	Targets []string
}

// StartPipelines is the errand of `trigger`. It logs a line for each report.
const StartPipelines couriermsg.Errand[couriermsg.To[Trigger], couriermsg.None] = "start-pipelines"
