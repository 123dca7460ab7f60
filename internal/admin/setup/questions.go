package setup

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/gitref"
	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
	"triagebox/internal/text"
)

// Question is one setting, which a flag or a prompt gives.
type Question struct {
	Flag, Usage string
	Value       *string

	// prompt is empty for a setting that is never asked for.
	prompt string
	// key is where the policy judges the answer.
	key      string
	fallback string
	required bool
	// needs names what must be given for the question to apply. It is empty if the question applies.
	needs string
	// tidy mends the forms in which people paste an answer.
	tidy func(string) string
}

// Questions lists the settings in the order that they are asked. A later one depends on earlier answers.
func (a *Answers) Questions() []Question {
	unless := func(met bool, needs string) string {
		if met {
			return ""
		}
		return needs
	}
	gitlab, model := unless(a.hasGitLab(), "--gitlab-url"), unless(a.hasModel(), "--provider")
	return []Question{
		{Flag: "gitlab-url", Usage: "the GitLab instance's `address`", Value: &a.GitLabURL, key: "gitlab.url", tidy: address,
			prompt: "GitLab's address (empty to triage only local files)"},
		{Flag: "project", Usage: "the `project` whose pipeline runs the triage", Value: &a.Project, needs: gitlab, required: true, tidy: a.projectPath,
			prompt: "Project whose pipeline runs the triage, such as security/triage"},
		{Flag: "reports", Usage: "the `project` whose issues are the reports (default: --project)", Value: &a.Reports, key: "tracker.project",
			needs: gitlab, fallback: a.Project, tidy: a.projectPath, prompt: "Project whose issues are the reports"},
		{Flag: "label", Usage: "read only the issues with this `label`", Value: &a.Label, needs: gitlab, tidy: label,
			prompt: "Label that an issue must have (empty for any issue)"},
		{Flag: "repository", Usage: "the `project` with the code under triage (default: --project)", Value: &a.Repository, key: "targets[0].repository",
			needs: gitlab, tidy: a.projectPath, prompt: "Project with the code under triage (empty for the pipeline's own)"},
		{Flag: "ref", Usage: "that repository's `branch` or tag (default main)", Value: &a.Ref, needs: unless(a.Repository != "", "--repository"),
			fallback: "main", prompt: "Its branch or tag"},
		{Flag: "provider", Usage: "the model's `provider`: " + strings.Join(Providers(), ", ") + " (default none)", Value: &a.Provider,
			fallback: noProvider, tidy: providerName, prompt: "Model provider (" + strings.Join(Providers(), ", ") + ")"},
		{Flag: "model-url", Usage: "the model's `address`, if not the provider's usual one", Value: &a.ModelURL, key: "inference.url",
			needs: model, fallback: a.provider().url, required: true, tidy: a.modelAddress, prompt: "The model's address" + a.provider().hint()},
		{Flag: "model", Usage: "the model's `name`", Value: &a.Model, key: "inference.models", needs: model,
			fallback: a.provider().model, required: true, prompt: "The model's name"},
		{Flag: "runtime", Usage: "the sandbox's `runtime`: runc, gvisor or microvm (default runc)", Value: &a.Runtime, key: "sandbox.runtime", tidy: strings.ToLower},
		{Flag: "source", Usage: "suggest a toolchain for the checkout in this `directory` (default: the working one)", Value: &a.Checkout, tidy: absolute},
		{Flag: "toolchain", Usage: "the `preset` that fetches, builds and tests the code: " + strings.Join(policy.ToolchainNames(), ", "),
			Value: &a.Toolchain, key: "sandbox.toolchain", tidy: strings.ToLower},
		{Flag: "image", Usage: "the `image` that has the toolchain", Value: &a.Image},
		{Flag: "registry-url", Usage: "the `address` of the toolchain's registry, or of your mirror of it", Value: &a.Registry, key: "registries[0].url",
			needs: unless(a.Toolchain != "", "--toolchain"), tidy: address},
		{Flag: "state-dir", Usage: "the `directory` for jobs and results (default /var/lib/triagebox)", Value: &a.StateDir, key: "state_dir", tidy: absolute},
		{Flag: "ca-file", Usage: "a `file` with your private CA's certificate", Value: &a.CAFile, key: "network.ca_file", tidy: absolute},
		{Flag: "proxy", Usage: "the outbound HTTP proxy's `address`", Value: &a.Proxy, key: "network.proxy"},
	}
}

// settle gives every question its answer. With a terminal it asks for what no flag gave, until that is valid.
func (a *Answers) settle(t *terminal) error {
	for i := range a.Questions() {
		q := a.Questions()[i]
		if q.needs != "" {
			if *q.Value != "" {
				return fmt.Errorf("--%s has no effect without %s: give both", q.Flag, q.needs)
			}
			continue
		}
		if t == nil || q.prompt == "" || *q.Value != "" {
			if err := a.accept(q, *q.Value); err != nil {
				return fmt.Errorf("--%s: %w", q.Flag, err)
			}
		} else if err := t.ask(q.prompt, q.fallback, false, func(answer string) error { return a.accept(q, answer) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *Answers) accept(q Question, answer string) error {
	answer = cmp.Or(strings.Trim(strings.TrimSpace(answer), `"'“”`), q.fallback)
	if answer != "" && q.tidy != nil {
		answer = q.tidy(answer)
	}
	*q.Value = answer
	switch {
	case answer == "" && q.Value == &a.ModelURL:
		return errors.New("this provider has an address for each customer: give yours" + a.provider().hint())
	case answer == "" && q.required:
		return errors.New("this is needed: " + strings.ReplaceAll(q.Usage, "`", ""))
	case q.Value == &a.Provider && !slices.Contains(Providers(), answer):
		return fmt.Errorf("%q is no preset: choose one of %s. For another server, choose one that speaks its API and give its address",
			text.Line(answer, 40), strings.Join(Providers(), ", "))
	case q.Value == &a.Project && (!strings.Contains(answer, "/") || strings.ContainsAny(answer, ": ")):
		return errors.New("give the project's full path on that GitLab, such as security/triage")
	case q.Value == &a.Proxy && strings.Contains(answer, "@"):
		return errors.New("other users can read a command line: leave out the login, and add it to network.proxy in the policy")
	case q.Value == &a.Project:
		a.GitLabURL = strings.TrimSuffix(a.GitLabURL, "/"+answer) // the project's page was pasted as GitLab's address
		return nil
	case q.Value == &a.Ref:
		return gitref.Check(answer)
	case q.Value == &a.Checkout && answer != "" && !exists(answer+"/."):
		return errors.New("name the directory that holds a checkout of the code")
	case q.key == "":
		return nil
	}
	// The rest of the policy may still be incomplete, so only this key's problem counts.
	if _, err := policyfile.Parse([]byte(a.policyText()), a.PolicyPath); err != nil {
		if _, problem, found := strings.Cut(err.Error(), ": "+q.key+" "); found {
			problem, _, _ = strings.Cut(problem, "\n")
			return errors.New("the answer " + problem)
		}
	}
	return nil
}

func address(s string) string {
	if !strings.Contains(s, "://") {
		s = "https://" + s
	}
	return strings.TrimSuffix(strings.TrimRight(s, "/"), "/api/v4")
}

// label also takes a label as GitLab's Markdown refers to it: ~name or ~"two words".
func label(s string) string { return strings.Trim(strings.TrimPrefix(s, "~"), `"`) }

// modelAddress also takes the endpoint, as providers' examples give it.
func (a *Answers) modelAddress(s string) string {
	s, query, _ := strings.Cut(s, "?")
	s = strings.TrimRight(s, "/")
	if a.provider().api == policy.Anthropic {
		s = strings.TrimSuffix(strings.TrimSuffix(s, "/v1/messages"), "/v1")
	}
	s = strings.TrimSuffix(strings.TrimSuffix(s, "/chat/completions"), "/responses")
	return strings.TrimSuffix(s+"?"+query, "?")
}

// providerName takes each way in which people write llama.cpp.
func providerName(s string) string {
	return strings.NewReplacer("llama-cpp", "llama.cpp", "llamacpp", "llama.cpp", "llama_cpp", "llama.cpp").Replace(strings.ToLower(s))
}

// projectPath also takes the address of a project, of its repository or of one of its pages.
func (a *Answers) projectPath(s string) string {
	s, _, _ = strings.Cut(strings.TrimPrefix(s, a.GitLabURL+"/"), "/-/")
	return strings.TrimSuffix(strings.Trim(s, "/"), ".git")
}

// absolute counts a path from the working directory. In the policy it would count from the policy's.
func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !strings.HasPrefix(path, "~") {
		return full
	}
	return path
}
