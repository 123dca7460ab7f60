package executor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"triagebox/internal/dossier"
	"triagebox/internal/host/job"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/host/trackers"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/report"
	"triagebox/internal/secret"
)

// The job variables that the host reads.
const (
	reportVariable  = inside.EnvReportID
	targetVariable  = inside.AskTarget
	refVariable     = inside.AskRef
	retestVariable  = inside.AskRetest
	forceVariable   = inside.AskForce
	payloadVariable = "TRIGGER_PAYLOAD"
)

// Describe judges the job against the policy, and returns what its supervisor needs with the notices for
// its log. A webhook event that needs no triage gives a *tracker.Skip.
func (j *Job) Describe(p *policy.Policy) (job.Description, []string, error) {
	if err := j.admit(p); err != nil {
		return job.Description{}, nil, err
	}
	id, err := j.reportID(p)
	if err != nil {
		return job.Description{}, nil, err
	}
	force, err := j.force()
	if err != nil {
		return job.Description{}, nil, err
	}
	vars, sifted, project := j.r.Variables, j.sift(p), j.project(p.GitLab.URL)
	image, _ := j.expand(p, j.r.Image.Name) // the policy's list decides on the result
	desc := job.Description{
		Policy: p, Began: j.began, Timeout: time.Duration(j.r.Runner.Timeout) * time.Second,
		ReportID: id, Force: force, Webhook: vars.value(idVariable(p)) == "",
		Project: snapshot.Origin{
			BaseURL: p.GitLab.URL, Project: project, Commit: j.r.Git.SHA,
			Username: "gitlab-ci-token", Token: j.r.Token, Connection: p.GitLab.Connection,
		},
		ProjectDir: projectDir(project), SourceAttempts: j.attempts("GET_SOURCES_ATTEMPTS"),
		Target: vars.value(targetVariable), Ref: vars.value(refVariable), Image: image,
		Pipeline: &dossier.Pipeline{
			Project: project, Ref: j.r.Git.Ref, Commit: j.r.Git.SHA, URL: j.predefined(p)["CI_JOB_URL"],
			PipelineID: j.r.Info.PipelineID, JobID: j.r.ID,
		},
		Secrets: j.secrets(p),
	}
	if ref := strings.TrimSpace(vars.value(retestVariable)); ref != "" {
		desc.Ref, desc.Retest = ref, &job.Retest{}
	}
	for _, name := range slices.Sorted(maps.Keys(sifted.admitted)) {
		desc.Variables = append(desc.Variables, sifted.admitted[name])
	}
	if t := p.Tracker; t.Kind == policy.TrackerMCP {
		desc.Access = trackers.AccessFrom(p, vars.value)
		if desc.Access.URL == "" || desc.Access.Token == "" {
			return job.Description{}, nil, job.Refuse("the job lacks %s or %s, which the tracker sets: start the pipeline from the tracker", t.URLVariable, t.TokenVariable)
		}
	}
	// The host uses these itself, or sets them anew, so calling them withheld would mislead.
	used := []string{targetVariable, refVariable, retestVariable, forceVariable, p.Tracker.IDVariable}
	sifted.unlisted = slices.DeleteFunc(sifted.unlisted, func(name string) bool { return slices.Contains(used, name) })
	return desc, append(j.notices(p), sifted.notices()...), nil
}

// attempts reads one of the runner's retry variables. Its own retry would come after the job has ended.
func (j *Job) attempts(name string) int {
	n, _ := strconv.Atoi(j.setting(name))
	return min(max(n, 1), 10)
}

// Repeats reports whether the runner would call a sub-stage again if it failed, and the script's if it didn't.
func (j *Job) Repeats(subStage string) bool {
	name := map[string]string{"get_sources": "GET_SOURCES_ATTEMPTS", "download_artifacts": "ARTIFACT_DOWNLOAD_ATTEMPTS"}[subStage]
	return name != "" && j.attempts(name) > 1 && j.shell(stepScript) != ""
}

func idVariable(p *policy.Policy) string { return cmp.Or(p.Tracker.IDVariable, reportVariable) }

func (j *Job) reportID(p *policy.Policy) (id string, err error) {
	name := idVariable(p)
	if id = j.r.Variables.value(name); secret.In(id, secret.Short, j.secrets(p)) {
		return "", job.Refuse("%s holds a secret: set it to the report's id, and don't mask it", name)
	}
	typed := id != ""
	payload, _ := j.r.Variables.find(payloadVariable)
	ctx, cancel := trackers.Briefly(context.Background())
	defer cancel()
	if id, err = trackers.Open(p, trackers.Job{}).ReportID(ctx, id, []byte(payload.Value)); err != nil && !typed {
		return "", err
	}
	if id == "" && err == nil {
		return "", job.Refuse("the job names no report: set the variable %s to the report's id when you start the pipeline", name)
	}
	if err := cmp.Or(err, report.CheckID(id)); err != nil {
		return "", job.Refuse("%s: %v", name, err)
	}
	return id, nil
}

// force is true when a person asked for the triage: by the variable, or by starting the pipeline by hand.
// A trigger may come from a webhook that our own note fired, so it must ask.
func (j *Job) force() (bool, error) {
	switch value := j.r.Variables.value(forceVariable); strings.ToLower(value) {
	case "":
		_, triggered := j.r.Variables.find(payloadVariable)
		return !triggered, nil
	case "true", "yes", "1":
		return true, nil
	case "false", "no", "0":
		return false, nil
	}
	return false, job.Refuse("%s must be true or false", forceVariable)
}
