package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

func run(t *testing.T, a Answers) (string, error) {
	t.Helper()
	a.Binary = "/opt/triage box/triagebox"
	var out strings.Builder
	err := Run(t.Context(), a, nil, &out)
	return out.String(), err
}

func load(t *testing.T, a Answers) *policy.Policy {
	t.Helper()
	a.PolicyPath = filepath.Join(t.TempDir(), "new", "policy.toml")
	if _, err := run(t, a); err != nil {
		t.Fatal(err)
	}
	p, err := policyfile.Load(a.PolicyPath)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestPresets(t *testing.T) {
	for name, want := range map[string]struct {
		url, header string
		keyed       bool
	}{
		"anthropic":  {"https://api.anthropic.com", "x-api-key", true},
		"DeepSeek":   {"https://api.deepseek.com/anthropic", "x-api-key", true},
		"openai":     {"https://api.openai.com/v1", "Authorization", true},
		"openrouter": {"https://openrouter.ai/api/v1", "Authorization", true},
		"vLLM":       {"http://localhost:8000/v1", "Authorization", false},
		"ollama":     {"http://localhost:11434/v1", "Authorization", false},
	} {
		got := load(t, Answers{Provider: name, Model: "m"}).Inference
		if got.URL != want.url || got.AuthHeader != want.header || (got.KeyFile != "") != want.keyed || !slices.Equal(got.Models, []string{"m"}) {
			t.Errorf("%s gives %+v", name, got)
		}
	}
}

func TestNoAnswersGiveTheBuiltInPolicy(t *testing.T) {
	if got := load(t, Answers{}); got.Digest != policyfile.Default().Digest {
		t.Errorf("got %+v", got)
	}
}

func TestAnswersAsPeoplePasteThem(t *testing.T) {
	p := load(t, Answers{
		GitLabURL: " git.example.com/gitlab/api/v4/ ", Project: "https://git.example.com/gitlab/security/triage.git",
		Reports: "https://git.example.com/gitlab/security/reports/-/issues", Repository: `"/products/mobile/app/"`,
		Label: "a \"quoted\" \\ label\nruntime = 1 ü", Runtime: "gVisor", Proxy: "http://proxy.example.com:3128", CAFile: "ca.pem",
	})
	here, _ := filepath.Abs("ca.pem")
	target := p.Targets[0]
	got := []string{p.GitLab.URL, p.GitLab.Projects[0], p.Tracker.Project, target.Name, target.Repository, target.Ref,
		p.Tracker.RequireLabel, string(p.Sandbox.Runtime), p.GitLab.Proxy, p.GitLab.CAFile}
	want := []string{"https://git.example.com/gitlab", "security/triage", "security/reports", "app", "products/mobile/app", "main",
		"a \"quoted\" \\ label\nruntime = 1 ü", "gvisor", "http://proxy.example.com:3128", here}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTheNextStepsAvoidGitLabsTraps(t *testing.T) {
	out, err := run(t, Answers{
		PolicyPath: filepath.Join(t.TempDir(), "policy.toml"), CAFile: "/etc/our ca.pem",
		GitLabURL: "https://git.example.com", Project: "security/triage", Reports: "security/reports",
	})
	for _, want := range []string{
		"--tls-ca-file '/etc/our ca.pem'", `{"iid": "{{object_attributes.iid}}"}`, `{"iid": "{{issue.iid}}"}`,
		"Minimum role to use pipeline variables", "a deploy included", "{local: jobs.gitlab-ci.yml, rules:",
	} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("%v: no %s in:\n%s", err, want, out)
		}
	}
}

func TestRefusalsWriteNothing(t *testing.T) {
	const gitlab = "https://gitlab.example.com"
	for want, a := range map[string]Answers{
		"--project: this is needed":               {GitLabURL: gitlab},
		"--model: this is needed":                 {Provider: "ollama"},
		"choose one of anthropic, deepseek":       {Provider: "other"},
		"--project has no effect without":         {Project: "a/b"},
		"--model has no effect without":           {Model: "m"},
		"--model-key-from has no effect":          {KeyFrom: "-"},
		"--project: give the project's full path": {GitLabURL: gitlab, Project: "triage"},
		`--reports: the answer is "reports"`:      {GitLabURL: gitlab, Project: "a/b", Reports: "reports"},
		"--runtime: the answer is \"docker\"":     {Runtime: "docker"},
		"holds a user name or password":           {GitLabURL: "https://me:hunter2@gitlab.example.com", Project: "a/b"},
		"--model-key-from names no file":          {Provider: "anthropic", KeyFrom: "hunter2"},
		"leave out the login":                     {Proxy: "http://me:hunter2@proxy.example.com"},
		"only one credential":                     {GitLabURL: gitlab, Project: "a/b", Provider: "anthropic", KeyFrom: "-", TokenFrom: "-"},
	} {
		dir := t.TempDir()
		a.PolicyPath = filepath.Join(dir, "policy.toml")
		_, err := run(t, a)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			t.Errorf("%s: wrote %v", want, left)
		}
	}
}

func TestFilesAreReplacedOnlyOnRequest(t *testing.T) {
	for _, name := range []string{"policy.toml", runnerFile, pipelineFile, keyFile} {
		dir := t.TempDir()
		path, key := filepath.Join(dir, name), filepath.Join(t.TempDir(), "key")
		if os.WriteFile(path, []byte("mine"), 0o644) != nil || os.WriteFile(key, []byte("\ufeffnew-key\r\n"), 0o600) != nil {
			t.Fatal("can't write the files")
		}
		a := Answers{PolicyPath: filepath.Join(dir, "policy.toml"), Provider: "anthropic", KeyFrom: key}
		_, err := run(t, a)
		kept, _ := os.ReadFile(path)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), "--force") || string(kept) != "mine" || len(left) != 1 {
			t.Errorf("%s: got %v, %q and %v", name, err, kept, left)
		}

		a.Force = true
		if _, err := run(t, a); err != nil {
			t.Fatal(err)
		}
		a.KeyFrom = "" // a further run keeps the credential, and doesn't ask for it
		out, err := run(t, a)
		secret, _ := os.ReadFile(filepath.Join(dir, keyFile))
		replaced, _ := os.ReadFile(path)
		info, _ := os.Stat(path)
		if err != nil || string(secret) != "new-key" || string(replaced) == "mine" || info.Mode() != 0o600 || strings.Contains(out, "sudoedit") {
			t.Errorf("%s: got %v, the key %q, mode %v and:\n%s", name, err, secret, info.Mode(), out)
		}
	}
}

func TestAnswersThatWouldFailEveryJob(t *testing.T) {
	a := Answers{
		GitLabURL: "https://gitlab.example.com/security/triage", Project: "security/triage", Label: `~"needs triage"`,
		Provider: "vllm", Model: "m", ModelURL: "http://localhost:8000/v1/chat/completions",
	}
	if p := load(t, a); p.GitLab.URL != "https://gitlab.example.com" || p.Tracker.RequireLabel != "needs triage" || p.Inference.URL != "http://localhost:8000/v1" {
		t.Errorf("got %q, %q and %q", p.GitLab.URL, p.Tracker.RequireLabel, p.Inference.URL)
	}
	a.Provider, a.ModelURL = "anthropic", "https://api.anthropic.com/v1/"
	if p := load(t, a); p.Inference.URL != "https://api.anthropic.com" {
		t.Errorf("got %q", p.Inference.URL)
	}
	a.PolicyPath, a.Repository, a.Ref = filepath.Join(t.TempDir(), "policy.toml"), "products/shop", "release 2"
	if _, err := run(t, a); err == nil || !strings.Contains(err.Error(), "--ref") {
		t.Errorf("got %v", err)
	}
}

func TestOllamaGetsTheLimitThatItObeys(t *testing.T) {
	for provider, want := range map[string]string{"ollama": "max_tokens", "openai": ""} {
		if got := load(t, Answers{Provider: provider, Model: "m"}).Inference.OutputLimitField; got != want {
			t.Errorf("%s: got %q, want %q", provider, got, want)
		}
	}
}
