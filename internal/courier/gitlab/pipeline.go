package gitlab

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v2"
	"go.yaml.in/yaml/v4"

	"triagebox/internal/checkup"
	"triagebox/internal/courier/couriermsg"
)

const variablesSetting = `"Minimum role to use pipeline variables", under Settings > CI/CD > Variables`

// CheckPipelines warns of a project in which a report's pipeline can't start, or runs more than the triage.
func CheckPipelines(ctx context.Context, u couriermsg.Upstream) (checks []checkup.Check) {
	for _, project := range pipelineProjects(u.Policy.GitLab) {
		checks = append(checks, checkPipeline(ctx, u, project)...)
	}
	return checks
}

func checkPipeline(ctx context.Context, u couriermsg.Upstream, project string) (checks []checkup.Check) {
	const fix = `give the triage a project of its own, or keep the other jobs out as docs/gitlab-issues.md shows under "Other jobs"`
	unknown := func(why string) []checkup.Check {
		return append(checks, checkup.One(checkup.Skipped, why+", so make sure that a trigger runs no other job there", fix)...)
	}
	if isPattern(project) {
		return unknown(project + " is a pattern, whose projects are not read")
	}
	t, err := New(u)
	if err != nil || u.Token == "" {
		return unknown("no token of the policy can read " + project)
	}
	p, _, err := t.client.Projects.GetProject(project, nil, api.WithContext(ctx))
	if err != nil {
		return unknown("no token of the policy can read " + project)
	}
	if p.CIPipelineVariablesMinimumOverrideRole == api.CIPipelineVariablesNoOneAllowedRole {
		checks = checkup.One(checkup.Warning, project+" lets nobody set pipeline variables",
			"set "+variablesSetting+", to the role of the trigger token's owner; or use `triagebox trigger --inputs`")
	}
	path, ref := cmp.Or(p.CIConfigPath, ".gitlab-ci.yml"), cmp.Or(u.Policy.GitLab.TriggerRef, p.DefaultBranch)
	var others []string
	config, _, err := t.client.RepositoryFiles.GetRawFile(project, path, &api.GetRawFileOptions{Ref: &ref}, api.WithContext(ctx))
	if err == nil {
		others, err = otherJobs(config)
	}
	switch {
	case err != nil:
		return unknown(fmt.Sprintf("%s of %s can't be read", path, project))
	case len(others) == 0:
		return append(checks, checkup.One(checkup.OK, "a trigger runs only the triage in "+project, "")...)
	}
	detail := fmt.Sprintf("each report's pipeline in %s may also run these, a deploy included:", project)
	return append(checks, checkup.Check{Status: checkup.Warning, Detail: detail, Items: others[:min(len(others), 20)], Fix: fix})
}

// A ciJob is what decides whether a job, or an included file, is part of a pipeline.
type ciJob struct {
	Extends, Tags, Only, Except list[string]
	When                        string
	Rules                       list[struct{ If, When string }]
}

// A list may be written as its one member. What can't be read is left out, which errs towards a warning.
type list[T any] []T

func (l *list[T]) UnmarshalYAML(n *yaml.Node) error {
	var one T
	if n.Kind == yaml.SequenceNode && n.Decode((*[]T)(l)) == nil {
		return nil
	}
	if *l = nil; n.Decode(&one) == nil {
		*l = list[T]{one}
	}
	return nil
}

// otherJobs names the jobs and included files of a .gitlab-ci.yml that nothing keeps out of a trigger's pipeline.
func otherJobs(config []byte) (others []string, err error) {
	top := map[string]yaml.Node{}
	for documents := yaml.NewDecoder(bytes.NewReader(config)); err == nil; { // the first may hold only `spec`
		err = documents.Decode(&top)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(top)) {
		const keywords = " spec include default variables stages workflow image services cache before_script after_script triage "
		if !strings.HasPrefix(name, ".") && !strings.Contains(keywords, " "+name+" ") && extended(top, name, 0).runs() {
			others = append(others, "the job "+name)
		}
	}
	var includes list[yaml.Node]
	if include, ok := top["include"]; ok {
		_ = includes.UnmarshalYAML(&include) // it never fails
	}
	for _, include := range includes {
		var job ciJob
		var from struct{ Local, Remote, Template, Component, File, Project string }
		_, _ = include.Decode(&job), include.Decode(&from) // a plain name has neither
		name := cmp.Or(include.Value, from.Local, from.Remote, from.Template, from.Component, from.File, from.Project)
		if !isOurTemplate(name) && job.runs() {
			others = append(others, "the jobs of "+name)
		}
	}
	return others, nil
}

// isOurTemplate goes by the whole name of the file: "triage" may also be in that of a project, or of its deploy.
func isOurTemplate(include string) bool {
	name, _, _ := strings.Cut(include[strings.LastIndex(include, "/")+1:], ".")
	return slices.Contains([]string{"triage", "kit", "codex", "claude-code"}, name)
}

// extended returns a job with the keys that it inherits.
func extended(top map[string]yaml.Node, name string, depth int) (job ciJob) {
	var own ciJob
	node := top[name]
	if node.Decode(&own) == nil && depth < 3 {
		for _, base := range own.Extends[:min(len(own.Extends), 8)] {
			if inherited := extended(top, base, depth+1); inherited.Rules != nil || !inherited.runs() {
				job = inherited
			}
		}
	}
	_ = node.Decode(&job) // what can't be read keeps no job out
	return job
}

// runs knows the usual ways to keep a job out of a trigger's pipeline. Any other counts as none.
func (j ciJob) runs() bool {
	if slices.Contains(j.Tags, "triagebox") || slices.Contains(j.Except, "triggers") || j.When == "manual" && j.Rules == nil {
		return false
	}
	if j.Only != nil {
		elsewhere := []string{"pushes", "tags", "merge_requests", "schedules"}
		return slices.ContainsFunc(j.Only, func(when string) bool { return !slices.Contains(elsewhere, when) })
	}
	for _, rule := range j.Rules {
		condition := strings.NewReplacer(" ", "", "'", `"`, "(", "", ")", "").Replace(rule.If)
		alternatives := strings.Split(condition, "||")
		switch stops := rule.When == "never" || cmp.Or(rule.When, j.When) == "manual"; {
		case stops && (slices.Contains(alternatives, `$CI_PIPELINE_SOURCE=="trigger"`) || condition == "$CI_PIPELINE_TRIGGERED"):
			return false
		case !stops && slices.ContainsFunc(alternatives, mayHoldOnTrigger):
			return true
		}
	}
	return j.Rules == nil
}

func mayHoldOnTrigger(condition string) bool {
	return !slices.ContainsFunc(strings.Split(condition, "&&"), func(term string) bool {
		source, compared := strings.CutPrefix(term, "$CI_PIPELINE_SOURCE==")
		return compared && source != `"trigger"` ||
			slices.Contains([]string{`$CI_PIPELINE_SOURCE!="trigger"`, "$CI_COMMIT_TAG", "$CI_MERGE_REQUEST_IID", "$CI_MERGE_REQUEST_ID"}, term)
	})
}
