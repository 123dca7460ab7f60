package gitlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
)

// Trigger starts pipelines with the policy's trigger token. It serves any kind of tracker.
type Trigger struct {
	// Project and Ref say where the pipelines run.
	Project, Ref string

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
				return "", fmt.Errorf("%w; check gitlab.trigger_ref, and that the project lets the token's owner set pipeline variables", explain(doing, err))
			}
		}
		return "", explain(doing, err)
	})
}
