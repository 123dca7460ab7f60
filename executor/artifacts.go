package executor

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// artifact is one entry of a job's `artifacts`.
type artifact struct {
	Name      string   `json:"name"`
	Paths     []string `json:"paths"`
	Exclude   []string `json:"exclude"`
	Untracked bool     `json:"untracked"`
	When      string   `json:"when"`
	Type      string   `json:"artifact_type"`
	ExpireIn  string   `json:"expire_in"`
}

func (a artifact) isArchive() bool { return a.Type == "" || a.Type == "archive" }

// due repeats the runner's own test of whether an entry has anything to upload.
func (a artifact) due(success bool) bool {
	when := cmp.Or(a.When, "on_success")
	matches := when == "always" || (when == "on_success") == success
	return matches && (len(a.Paths) > 0 || len(a.Exclude) > 0 || a.Untracked)
}

// UploadsLater reports whether the runner will call an upload sub-stage for a job with this outcome.
func (j *Job) UploadsLater(success bool) bool {
	return slices.ContainsFunc(j.r.Artifacts, func(a artifact) bool { return a.due(success) })
}

// archivePlan says what the job's one archive holds beside our results.
type archivePlan struct {
	filename, expireIn string
	selection          guestmsg.Selection
}

func (j *Job) archive() artifact {
	if i := slices.IndexFunc(j.r.Artifacts, artifact.isArchive); i >= 0 {
		return j.r.Artifacts[i]
	}
	return artifact{}
}

func (j *Job) plan(p *policy.Policy, success bool) archivePlan {
	declared := j.archive()
	expand := func(s string) string {
		s, _ = j.expand(p, s) // admit has refused a path that needs a secret
		return s
	}
	name := path.Base(cmp.Or(text.Line(expand(declared.Name), 200), "artifacts"))
	plan := archivePlan{filename: name + ".zip", expireIn: cmp.Or(expand(declared.ExpireIn), p.Artifacts.ExpireIn)}
	if !declared.due(success) {
		return plan
	}
	for _, pattern := range declared.Paths {
		// Our results always go, and a job that lists only them needs no step in its sandbox.
		if pattern = expand(pattern); !inside.IsResult(strings.TrimPrefix(pattern, "./")) {
			plan.selection.Paths = append(plan.selection.Paths, pattern)
		}
	}
	for _, pattern := range declared.Exclude {
		plan.selection.Exclude = append(plan.selection.Exclude, expand(pattern))
	}
	return plan
}
