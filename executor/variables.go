package executor

import (
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/host/job"
	"triagebox/internal/inside"
	"triagebox/internal/policy"
	"triagebox/internal/secret"
)

type variable struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	File   bool   `json:"file"`
	Masked bool   `json:"masked"`
	Raw    bool   `json:"raw"`
}

// variables may repeat a name, and the last one wins.
type variables []variable

func (vs variables) find(name string) (variable, bool) {
	for _, v := range slices.Backward(vs) {
		if v.Key == name {
			return v, true
		}
	}
	return variable{}, false
}

// value expands a variable as the runner does, secrets included. It is for the host's own use.
func (vs variables) value(name string) string {
	v, _ := vs.find(name)
	return strings.TrimSpace(v.expand(func(other string) string { o, _ := vs.find(other); return o.Value }))
}

func (v variable) expand(lookup func(string) string) string {
	if v.Raw {
		return v.Value
	}
	return os.Expand(v.Value, func(name string) string {
		if name == "$" {
			return name
		}
		return lookup(name)
	})
}

// secretNames are the predefined variables that hold a credential, whether GitLab masks them or not.
func secretNames(p *policy.Policy) []string {
	return []string{
		"CI_JOB_TOKEN", "CI_BUILD_TOKEN", "CI_REPOSITORY_URL", "CI_REGISTRY_PASSWORD", "CI_DEPLOY_PASSWORD",
		"CI_DEPENDENCY_PROXY_PASSWORD", "CI_JOB_JWT", "CI_JOB_JWT_V1", "CI_JOB_JWT_V2", "DOCKER_AUTH_CONFIG",
		"KUBECONFIG", payloadVariable, p.Tracker.TokenVariable, p.Tracker.URLVariable,
	}
}

// secrets lists every credential of the job, the shadowed ones too.
func (j *Job) secrets(p *policy.Policy) []string {
	secrets := []string{j.r.Token, j.cloneToken(), j.r.Variables.value(p.Tracker.TokenVariable)}
	for _, d := range j.r.Dependencies {
		secrets = append(secrets, d.Token)
	}
	for _, c := range j.r.Credentials {
		secrets = append(secrets, c.Password)
	}
	names := secretNames(p)
	for _, v := range j.r.Variables {
		// A webhook's payload quotes the report, so it is withheld by name and not searched for.
		if v.Masked || v.Key != payloadVariable && slices.Contains(names, v.Key) {
			secrets = append(secrets, v.Value)
		}
	}
	slices.Sort(secrets)
	return slices.DeleteFunc(slices.Compact(secrets), func(s string) bool { return s == "" })
}

// predefined rebuilds the harmless CI_ variables from the fields that no job variable can change.
func (j *Job) predefined(p *policy.Policy) map[string]string {
	project, git := j.project(p.GitLab.URL), j.r.Git
	projectURL := p.GitLab.URL + "/" + project
	env := map[string]string{
		"CI": "true", "GITLAB_CI": "true", "CI_SERVER_URL": p.GitLab.URL,
		// The runner adds these itself, so they are not among the job's variables.
		"CI_BUILDS_DIR": inside.Builds, "CI_SERVER": "yes", "CI_CONCURRENT_ID": "0", "CI_CONCURRENT_PROJECT_ID": "0",
		"CI_JOB_ID": strconv.FormatInt(j.r.ID, 10), "CI_JOB_NAME": j.r.Info.Name, "CI_JOB_STAGE": j.r.Info.Stage,
		"CI_JOB_URL":      fmt.Sprintf("%s/-/jobs/%d", projectURL, j.r.ID),
		"CI_JOB_TIMEOUT":  strconv.FormatInt(j.r.Runner.Timeout, 10),
		"CI_JOB_STATUS":   "running",
		"CI_PIPELINE_ID":  strconv.FormatInt(j.r.Info.PipelineID, 10),
		"CI_PIPELINE_URL": fmt.Sprintf("%s/-/pipelines/%d", projectURL, j.r.Info.PipelineID),
		"CI_PROJECT_ID":   strconv.FormatInt(j.r.Info.ProjectID, 10),
		"CI_PROJECT_PATH": project, "CI_PROJECT_NAME": path.Base(project), "CI_PROJECT_NAMESPACE": path.Dir(project),
		"CI_PROJECT_URL": projectURL, "CI_PROJECT_DIR": projectDir(project),
		"CI_COMMIT_SHA": git.SHA, "CI_COMMIT_SHORT_SHA": git.SHA[:min(8, len(git.SHA))],
		"CI_COMMIT_REF_NAME": git.Ref, "CI_COMMIT_REF_SLUG": slug(git.Ref),
		"CI_COMMIT_REF_PROTECTED": strconv.FormatBool(git.Protected),
	}
	if git.RefType == "tag" {
		env["CI_COMMIT_TAG"] = git.Ref
	} else {
		env["CI_COMMIT_BRANCH"] = git.Ref
	}
	return env
}

// trusted is the variables that the host sets itself.
func (j *Job) trusted(p *policy.Policy) map[string]string {
	env := j.predefined(p)
	env[reportVariable], _ = j.reportID(p) // a job without one is refused
	return env
}

func slug(ref string) string {
	s := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, strings.ToLower(ref))
	return strings.Trim(s[:min(63, len(s))], "-")
}

// sifted is the job's variables, sorted into those that enter the sandbox and those that don't.
type sifted struct {
	admitted map[string]job.Variable
	// secret holds credentials, copies holds listed names whose value would carry in something withheld,
	// and unlisted holds the rest.
	secret, copies, unlisted []string
}

// sift lets a variable in only if the policy lists it, it holds no secret, and all that it refers to is
// let in too. Filtering by name alone would miss COPY=${SECRET}.
func (j *Job) sift(p *policy.Policy) sifted {
	s := sifted{admitted: map[string]job.Variable{}}
	trusted := j.trusted(p)
	secrets, names := j.secrets(p), secretNames(p)
	isSecret := func(v variable) bool {
		return v.Masked || slices.Contains(names, v.Key) || secret.In(v.Value, secret.Short, secrets)
	}
	isListed := func(v variable) bool {
		return !strings.ContainsAny(v.Key, "=/.") &&
			slices.ContainsFunc(p.Sandbox.Variables, func(glob string) bool { return doublestar.MatchUnvalidated(glob, v.Key) })
	}
	latest := map[string]variable{}
	for _, v := range j.r.Variables {
		if _, ok := trusted[v.Key]; !ok && v.Key != "" {
			latest[v.Key] = v
		}
	}
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		v, tainted := latest[name], false
		value := v.expand(func(name string) string {
			other, defined := latest[name]
			tainted = tainted || defined && (isSecret(other) || !isListed(other))
			if other.File {
				return job.VariableFile(name)
			}
			return other.Value + trusted[name]
		})
		switch {
		case isSecret(v):
			s.secret = append(s.secret, name)
		case !isListed(v):
			s.unlisted = append(s.unlisted, name)
		case tainted || secret.In(value, secret.Short, secrets):
			s.copies = append(s.copies, name)
		default:
			s.admitted[name] = job.Variable{Name: name, Value: value, File: v.File}
		}
	}
	for name, value := range trusted {
		if !secret.In(value, secret.Short, secrets) {
			s.admitted[name] = job.Variable{Name: name, Value: value}
		}
	}
	return s
}

// expand fills in a keyword that the host acts on, such as an artifact's path, from any variable that is
// no secret. If it would need one, the text stays as it is and ok is false.
func (j *Job) expand(p *policy.Policy, text string) (expanded string, ok bool) {
	trusted := j.trusted(p)
	ok = true
	expanded = variable{Value: text}.expand(func(name string) string {
		if value, found := trusted[name]; found {
			return value
		}
		v, _ := j.r.Variables.find(name)
		ok = ok && !v.Masked && !v.File
		return j.r.Variables.value(name)
	})
	if !ok || secret.In(expanded, secret.Short, j.secrets(p)) {
		return text, false
	}
	return expanded, true
}

// isGitLabs knows the families of variables that GitLab and the runner define or read.
func isGitLabs(name string) bool {
	families := []string{
		"CI_API", "CI_BUILD", "CI_COMMIT", "CI_CONFIG", "CI_DEBUG", "CI_DEFAULT_BRANCH", "CI_DEPENDENCY_PROXY", "CI_DEPLOY", "CI_DISPOSABLE",
		"CI_ENVIRONMENT", "CI_EXTERNAL", "CI_GITLAB", "CI_HAS", "CI_JOB", "CI_KUBERNETES", "CI_MERGE_REQUEST", "CI_NODE", "CI_OPEN", "CI_PAGES",
		"CI_PIPELINE", "CI_PROJECT", "CI_REGISTRY", "CI_RUNNER", "CI_SERVER", "CI_SHARED", "CI_TEMPLATE", "CI_TRIGGER", "CI_UPSTREAM",
		"GITLAB_FEATURES", "GITLAB_USER", "FF", "GET_SOURCES", "ARTIFACT_DOWNLOAD", "RUNNER_SCRIPT", "RUNNER_AFTER_SCRIPT",
	}
	return slices.ContainsFunc(families, func(family string) bool { return strings.HasPrefix(name+"_", family+"_") })
}

// notices only counts GitLab's own unlisted variables, which would bury the job's.
func (s sifted) notices() (notices []string) {
	unlisted := slices.DeleteFunc(slices.Clone(s.unlisted), isGitLabs)
	if n := len(s.unlisted) - len(unlisted); n > 0 {
		unlisted = append(unlisted, fmt.Sprintf("%d of GitLab's own", n))
	}
	for _, group := range []struct {
		why   string
		names []string
	}{
		{"as secrets", s.secret},
		{"since they refer to a withheld variable", s.copies},
		{"since sandbox.variables in the policy doesn't list them", unlisted},
	} {
		if len(group.names) > 0 {
			notices = append(notices, "variables withheld "+group.why+": "+strings.Join(group.names, ", "))
		}
	}
	return notices
}
