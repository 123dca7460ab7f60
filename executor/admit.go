package executor

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/host/job"
	"triagebox/internal/policy"
)

// admit refuses a job that the policy doesn't accept, or that asks for what we don't do.
func (j *Job) admit(p *policy.Policy) error {
	project := j.project(p.GitLab.URL)
	switch {
	case p.GitLab.URL == "":
		return job.Refuse("the policy %s has no [gitlab] table, so this runner accepts no job: add its url and projects", p.Path)
	case project == "" || !listed(p.GitLab.Projects, project):
		return job.Refuse("this runner doesn't accept jobs of the project %q: its admin can add it to gitlab.projects in the policy", project)
	case p.GitLab.RequireProtectedRef && !j.r.Git.Protected:
		return job.Refuse("the ref %q is not protected, and the policy sets gitlab.require_protected_ref: run the pipeline on a protected branch or tag", j.r.Git.Ref)
	case p.Tracker.Kind == "":
		return job.Refuse("the policy %s has no [tracker] table, so there is nowhere to read the report from: add one", p.Path)
	}
	if reasons := j.unsupported(); len(reasons) > 0 {
		return job.Refuse("the job uses what triagebox does not run:\n%s", strings.Join(reasons, "\n"))
	}
	for _, pattern := range slices.Concat(j.archive().Paths, j.archive().Exclude) {
		if _, ok := j.expand(p, pattern); !ok {
			return job.Refuse("an artifact's path or exclusion holds a masked or file variable, which can't enter the sandbox: write the path out")
		}
	}
	return nil
}

// listed ignores case, as GitLab does in a project's path. An empty list allows nothing.
func listed(patterns []string, project string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		return doublestar.MatchUnvalidated(strings.ToLower(strings.Trim(pattern, "/")), strings.ToLower(project))
	})
}

func (j *Job) unsupported() (reasons []string) {
	refuse := func(used bool, reason string) {
		if used {
			reasons = append(reasons, reason)
		}
	}
	refuse(bool(j.r.Services), "services: the sandbox can reach no other container. Remove it, and start the server with `setup` in the policy.")
	refuse(bool(j.r.Run), "run: steps would run outside the sandbox. Write them as `script`.")
	refuse(bool(j.r.Secrets), "secrets: no real credential may enter the sandbox. Remove it; the policy holds the credentials.")
	hooked := false
	for _, hook := range j.r.Hooks {
		hooked = hooked || len(hook.Script) > 0
	}
	refuse(hooked, "hooks: they would run beside the job's token. Move the commands to `before_script`.")
	for _, step := range j.r.Steps {
		refuse(step.Name != stepScript && step.Name != stepAfter, step.Name+": this step needs the job's token. Move it to a job on another runner.")
	}
	return reasons
}

// notices announces what the job declares and won't get.
func (j *Job) notices(p *policy.Policy) (notices []string) {
	if j.r.Cache {
		notices = append(notices, "cache is skipped: nothing carries over between reports")
	}
	if len(j.r.Image.Entrypoint) > 0 {
		notices = append(notices, "the image's entrypoint is not run: only the job's script is")
	}
	for _, a := range j.r.Artifacts {
		if !a.isArchive() {
			notices = append(notices, "artifacts:reports:"+a.Type+" is skipped: list its files under artifacts:paths to keep them")
		} else if a.Untracked {
			notices = append(notices, "artifacts:untracked is skipped: list the files under artifacts:paths")
		}
	}
	if strategy := j.r.Variables.value("GIT_SUBMODULE_STRATEGY"); strategy != "" && strategy != "none" && !p.Source.Submodules {
		notices = append(notices, "GIT_SUBMODULE_STRATEGY is skipped: source.submodules in the policy decides")
	}
	if strategy := j.r.Variables.value("GIT_STRATEGY"); strategy == "none" || strategy == "empty" {
		notices = append(notices, "GIT_STRATEGY is skipped: a triage always gets a fresh copy of the source")
	}
	return notices
}

// cloneToken is the password in the clone URL, which is the job's token under another name.
func (j *Job) cloneToken() string {
	repo, err := url.Parse(j.r.Git.RepoURL)
	if err != nil {
		return ""
	}
	password, _ := repo.User.Password()
	return password
}
