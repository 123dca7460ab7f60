package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
)

// Trigger starts pipelines with the policy's trigger token. It serves any kind of tracker.
type Trigger struct {
	// Project and Ref say where the pipelines run.
	Project, Ref string
	// Inputs sends TRIAGE_REPORT_ID as the input report_id, and each other variable likewise.
	Inputs bool

	policy *policy.Policy
	client *api.Client
	token  string
}

// NewTrigger makes no request.
func NewTrigger(u couriermsg.Upstream, token string) (*Trigger, error) {
	p := u.Policy
	t := &Trigger{Project: p.GitLab.TriggerProject, Ref: cmp.Or(p.GitLab.TriggerRef, "main"), policy: p, token: token}
	if listed := p.GitLab.Projects; t.Project == "" && len(listed) == 1 && !isPattern(listed[0]) {
		t.Project = listed[0]
	}
	switch {
	case p.GitLab.URL == "":
		return nil, errors.New("gitlab.url is missing: set it to the instance that runs the pipelines")
	case t.Project == "":
		return nil, errors.New("gitlab.trigger_project is missing: set it to the project whose pipeline triages reports")
	case p.GitLab.TriggerTokenFile == "":
		return nil, fmt.Errorf("gitlab.trigger_token_file is missing: set it to a file with a pipeline trigger token of %s", t.Project)
	}
	var err error
	t.client, _, err = connect(u, api.Unauthenticated{})
	return t, err
}

// Start returns the new pipeline's address. After a lost reply there may be two pipelines, of which
// the later finds the report claimed.
func (t *Trigger) Start(ctx context.Context, variables map[string]string, log func(string)) (string, error) {
	doing := "start a pipeline in " + t.Project
	options := &api.RunPipelineTriggerOptions{Ref: &t.Ref, Token: &t.token, Variables: variables}
	if t.Inputs {
		options.Variables, options.Inputs = nil, api.PipelineInputsOption{}
		for name, value := range variables {
			options.Inputs[strings.ToLower(strings.TrimPrefix(name, "TRIAGE_"))] = api.NewPipelineInputValue(value)
		}
	}
	return retrying(ctx, t.policy, log, func() (string, error) {
		pipeline, response, err := t.client.PipelineTriggers.RunPipelineTrigger(t.Project, options, api.WithContext(ctx))
		if err == nil {
			return pipeline.WebURL, nil
		}
		if response != nil {
			switch response.StatusCode {
			case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound:
				return "", fmt.Errorf("%s: GitLab refused the trigger token: check gitlab.trigger_token_file and gitlab.trigger_project", doing)
			case http.StatusBadRequest:
				return "", t.explainRefusal(explain(doing, err))
			}
		}
		return "", explain(doing, err)
	})
}

// explainRefusal tells apart the causes for which GitLab answers 400.
func (t *Trigger) explainRefusal(err error) error {
	switch message := strings.ToLower(err.Error()); {
	case errors.Is(err, errNotAPI):
		return err
	case strings.Contains(message, "too many pipelines"):
		return &retry.Transient{Err: err}
	case strings.Contains(message, "pipeline variables") && t.Inputs:
		return fmt.Errorf("%w; this GitLab refuses a trigger even without variables: set %s, to the role of the token's owner", err, variablesSetting)
	case strings.Contains(message, "pipeline variables"):
		return fmt.Errorf("%w; set %s, to the role of the token's owner, or declare inputs as docs/gitlab-issues.md shows and use --inputs", err, variablesSetting)
	case t.Inputs:
		return fmt.Errorf("%w; check gitlab.trigger_ref, and that .gitlab-ci.yml declares the inputs report_id, target, ref and force", err)
	}
	return fmt.Errorf("%w; check gitlab.trigger_ref, and that the pipeline has a job for triggers", err)
}
