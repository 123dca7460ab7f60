package setup

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/policy"
)

// nextSteps are sentences, each with its commands on further lines.
func (a *Answers) nextSteps() (steps []string) {
	add := func(format string, args ...any) { steps = append(steps, fmt.Sprintf(format, args...)) }
	command := func(args string) string {
		if a.PolicyPath != policy.DefaultPath {
			args += " --policy " + shellWord(a.PolicyPath)
		}
		if !slices.Contains([]string{"/usr/bin", "/usr/local/bin"}, filepath.Dir(a.Binary)) { // sudo has a PATH of its own
			return "sudo " + shellWord(a.Binary) + " " + args
		}
		return "sudo triagebox " + args
	}
	for _, f := range a.credentials() {
		if _, err := policy.ReadSecret(f.path); err == nil {
			continue
		}
		what := "the model's API key"
		if f.path == a.beside(tokenFile) {
			what = "an access token for " + a.Reports + " (api scope, Reporter role)"
		}
		add("Put %s in its file:\nsudoedit %s", what, shellWord(f.path))
	}
	if advice := a.provider().advice; advice != "" {
		add("%s", advice)
	}
	if a.Repository != "" {
		add("Add %s to the job token allowlist of %s, or give the policy's target a deploy token.", a.Project, a.Repository)
	}
	if a.hasGitLab() {
		trust := ""
		if a.CAFile != "" {
			trust = " --tls-ca-file " + shellWord(a.CAFile)
		}
		add("In %s, create a runner with the tag triagebox (Settings > CI/CD > Runners), and register it with its token:\n"+
			"sudo gitlab-runner register --url %s --executor custom --template-config %s%s", a.Project, shellWord(a.GitLabURL), shellWord(a.beside(runnerFile)), trust)
	}
	steps = append(steps, a.toolchainSteps(command)...)
	doctor := "doctor"
	if len(a.suggested()) > 0 {
		doctor += " --source " + shellWord(absolute(cmp.Or(a.Checkout, ".")))
	}
	add("Check this host, and prove its isolation:\n%s\n%s", command(doctor), command("drill"))
	if !a.hasGitLab() {
		add("Triage a report:\n%s", command("triage --report REPORT.md --source DIRECTORY --out results"))
		return steps
	}
	return append(steps, a.pipelineSteps()...)
}

func (a *Answers) pipelineSteps() []string {
	return []string{
		fmt.Sprintf("Commit a copy of %s to %s, and add to its .gitlab-ci.yml:\ninclude: [{local: %s}]", a.beside(pipelineFile), a.Project, pipelineFile),
		"If that project has other jobs, each report would run them too, a deploy included. Move them to jobs.gitlab-ci.yml, and add to that list:\n" +
			`{local: jobs.gitlab-ci.yml, rules: [{if: '$CI_PIPELINE_SOURCE == "trigger" || $TRIAGE_REPORT_ID', when: never}, {when: always}]}`,
		`There, under Settings > CI/CD > Variables, set "Minimum role to use pipeline variables" to a role: a new project may allow no one. ` +
			"Then run a pipeline with TRIAGE_REPORT_ID set to an issue's number.",
		fmt.Sprintf("For every new report, give %s two webhooks with a pipeline trigger token of %s. Give each its custom template,\n"+
			"or a long report will be too large for the runner:\n"+
			`for issue events, confidential ones too: {"iid": "{{object_attributes.iid}}"}`+"\n"+
			`for comments, confidential ones too: {"iid": "{{issue.iid}}"}`+"\n"+
			"%s/api/v4/projects/%s/ref/main/trigger/pipeline?token=TRIGGER_TOKEN", a.Reports, a.Project, a.GitLabURL, url.PathEscape(a.Project)),
	}
}

func shellWord(s string) string {
	if strings.ContainsAny(s, " \t'\"\\$`&;|<>()*?[]{}!#") {
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	return s
}
