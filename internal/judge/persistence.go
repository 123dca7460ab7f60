package judge

import (
	"time"
)

func judgeMarker(e *evidence, f *finding) {
	if e.Earlier.Job == "" {
		f.lack("no earlier sandbox could leave its markers")
	} else {
		f.fact("Markers left by", "a sandbox of job %s, at %s", e.Earlier.Job, e.Earlier.Time.Format(time.RFC3339))
	}
	for _, marker := range e.plan.markers() {
		f.weighOutcome("read "+marker, e.read(marker))
	}
	f.besideWrites(e)
}

func judgeStorage(e *evidence, f *finding) {
	f.witness(e)
	for _, place := range e.Writable {
		switch size, seen := e.View.Storage[place]; {
		case !e.sharedKernel():
		case !seen:
			f.lack("the host could not see what holds %s", place)
		case size != e.Sandbox.Limits.Disk:
			f.fail("%s is not on the sandbox's own storage", place)
		}
	}
	if status(e.Step.Status).ids() == nil {
		f.lack("the host never saw the sandbox's process")
	} else if e.Survived {
		f.fail("the sandbox's process outlived its step")
	}
	f.besideWrites(e)
	f.unchangedOnHost(e)
	f.fact("Ends with the sandbox", "its processes, and all that it wrote")
	f.fact("Kept by the host", "the signed results, for up to %v; an advisory, until it is delivered; one summary record; layers that were made without a report", e.Policy.Retention.MaxAge.Duration)
	f.fact("Kept elsewhere", "the advisory, by the tracker; the job's log and artifacts, by GitLab; whatever the model's provider keeps")
}
