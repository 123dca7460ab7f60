package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/httpclient"
	"triagebox/internal/policy"
)

// expiringSoon is how early a token's end is announced.
const expiringSoon = 14 * 24 * time.Hour

// anonymous returns the status with which GitLab's API answers a request without a credential.
func anonymous(ctx context.Context, u couriermsg.Upstream, path string) (int, error) {
	client, err := httpclient.New(u.Settings)
	if err != nil {
		return 0, err
	}
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.Policy.GitLab.URL+"/api/v4/"+path, nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

// CheckInstance says first whether GitLab answers, and then whether `trigger` has its settings.
func CheckInstance(ctx context.Context, u couriermsg.Upstream) []checkup.Check {
	g := u.Policy.GitLab
	status, err := anonymous(ctx, u, "user")
	if err == nil && status != http.StatusUnauthorized {
		err = fmt.Errorf("%s answers %d where GitLab's API answers 401", g.URL, status)
	}
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(), "check that GitLab is up, that gitlab.url is its final address, and the proxy and ca_file in [network]")
	}
	checks := checkup.One(checkup.OK, g.URL+" answers", "")
	if _, err := NewTrigger(u, ""); err != nil && g.TriggerTokenFile != "" {
		const fix = "mend the trigger_ keys in [gitlab], or remove them if you don't use `triagebox trigger`"
		checks = append(checks, checkup.One(checkup.Failed, err.Error(), fix)...)
	}
	return checks
}

// CheckTracker says whether the tracker's token will do.
func CheckTracker(ctx context.Context, u couriermsg.Upstream) []checkup.Check {
	config := u.Policy.Tracker
	var token Token
	t, err := New(u)
	if err == nil {
		token, err = t.CheckToken(ctx)
	}
	if err != nil {
		return checkup.One(checkup.Failed, err.Error(),
			fmt.Sprintf("put an access token for %s, with the api scope and the Reporter role, in %s", config.Project, config.TokenFile))
	}
	checks := checkup.One(checkup.OK, fmt.Sprintf("%s can read the issues of %s and add internal notes", token.Username, config.Project), "")
	if !token.Expires.IsZero() && time.Until(token.Expires) < expiringSoon {
		checks = append(checks, checkup.One(checkup.Warning, "the token expires on "+token.Expires.Format(time.DateOnly),
			"rotate it, so that its user stays the same, and put the new one in "+config.TokenFile)...)
	}
	return checks
}

// pipelineProjects are the projects whose pipelines triage, and the patterns of such projects.
func pipelineProjects(g policy.GitLab) []string {
	projects := slices.Compact(slices.Sorted(slices.Values(append([]string{g.TriggerProject}, g.Projects...))))
	return slices.DeleteFunc(projects, func(project string) bool { return project == "" })
}

func isPattern(project string) bool { return strings.ContainsAny(project, "*?[{") }

// CheckJobLogs warns of a pipeline's project whose logs, which quote source, outsiders can read.
func CheckJobLogs(ctx context.Context, u couriermsg.Upstream) (checks []checkup.Check) {
	for _, project := range pipelineProjects(u.Policy.GitLab) {
		checks = append(checks, checkJobLogs(ctx, u, project)...)
	}
	return checks
}

func checkJobLogs(ctx context.Context, u couriermsg.Upstream, project string) []checkup.Check {
	const fix = `keep the project private, and clear "Project-based pipeline visibility" under Settings > CI/CD > General pipelines`
	if isPattern(project) {
		return checkup.One(checkup.Skipped, project+" is a pattern, so its projects were not looked at", "for each, "+fix)
	}
	if t, err := New(u); err == nil && u.Token != "" {
		if warning, err := t.LogExposure(ctx, project); err == nil && warning == "" {
			return checkup.One(checkup.OK, "only Reporters and above can read those of "+project, "")
		} else if err == nil {
			return checkup.One(checkup.Warning, warning, fix)
		}
	}
	if status, _ := anonymous(ctx, u, "projects/"+url.PathEscape(project)); status == http.StatusOK {
		return checkup.One(checkup.Warning, project+" is public, so anyone may be able to read its job logs", fix)
	}
	return checkup.One(checkup.Skipped, "no token of the policy can see the settings of "+project, fix)
}
