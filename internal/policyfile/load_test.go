package policyfile_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

const usual = `version = 1
state_dir = "/var/lib/triagebox"

[network]
proxy = "http://proxy.example.com:3128"
ca_file = "company.pem"

[gitlab]
url = "https://gitlab.example.com/"
projects = ["security/triage"]   # whose jobs
proxy = ""

[sandbox]
variables = ["APP_*"]
memory = "4GiB"
cpus = 2
setup = """
make café
"""

[source]
exclude = ["*.pem"]

[[targets]]
name = "api"
repository = "https://gitlab.example.com/product/api.git"
ref = "main"
memory = "1 GB"
exclude = ["deploy/**"]

[inference]
api = "anthropic"
url = "https://api.deepseek.com/anthropic"
key_file = "/etc/triagebox/model.key"
models = ["deepseek-v4-pro"]
token_budget = 2_000_000

[tracker]
kind = "gitlab"
project = "security/reports"
token_file = "/etc/triagebox/gitlab.token"
`

func parse(t *testing.T, doc string) *policy.Policy {
	t.Helper()
	p, err := policyfile.Parse([]byte(doc), "/etc/triagebox/policy.toml")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestDefaultsAreFilledInAndInherited(t *testing.T) {
	p := parse(t, usual)
	target := p.Targets[0]
	for name, ok := range map[string]bool{
		"the URL has no trailing slash":         p.GitLab.URL == "https://gitlab.example.com",
		"a path counts from the policy":         p.Inference.CAFile == "/etc/triagebox/company.pem",
		"an upstream takes the network's proxy": p.Inference.Proxy == "http://proxy.example.com:3128",
		"an empty proxy opts out":               p.GitLab.Proxy == "",
		"a repository may be its address":       target.Repository == "product/api",
		"a target adds to the exclusions":       slices.Equal(target.Exclude, []string{"*.pem", "deploy/**"}),
		"a target inherits":                     target.Setup == "make café\n" && target.Timeout.Duration == time.Hour && target.Image == "builtin",
		"the disk shrinks to fit the memory":    target.Memory == 1e9 && target.Disk == 5e8 && p.Sandbox.Disk == 2*policy.GiB,
		"the credentials are listed":            slices.Equal(p.CredentialFiles(), []string{"/etc/triagebox/gitlab.token", "/etc/triagebox/model.key"}),
	} {
		if !ok {
			t.Errorf("not so: %s, in %+v", name, p)
		}
	}
	if d := policyfile.Default(); d.Inference != nil || len(d.GitLab.Projects) > 0 || d.Sandbox.Runtime != policy.Runc || d.Digest != parse(t, "version = 1").Digest {
		t.Errorf("the default policy is %+v", d)
	}
}

func TestTheDigestFollowsSettingsAndNotTheEditor(t *testing.T) {
	want := parse(t, usual).Digest
	windows := strings.ReplaceAll(usual, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for name, doc := range map[string]string{
		"Notepad": "\uFEFF" + windows, "PowerShell": utf16, "ANSI": strings.ReplaceAll(windows, "é", "\xe9"),
		"a comment": "# reviewed\n" + usual, "another unit": strings.Replace(usual, `"4GiB"`, `"4096 MiB"`, 1),
	} {
		if got := parse(t, doc).Digest; got != want {
			t.Errorf("%s changes the digest", name)
		}
	}
	if parse(t, strings.Replace(usual, "APP_*", "*", 1)).Digest == want {
		t.Error("a wider policy has the same digest")
	}
}

func TestEachMistakeNamesItsLineAndFix(t *testing.T) {
	for doc, want := range map[string]string{
		"[sandbox]\nmemroy = '1GiB'":                   `:3: unknown key "sandbox.memroy": did you mean "sandbox.memory"?`,
		"[sandbox]\nMemory = '1GiB'":                   `:3: unknown key "sandbox.Memory": did you mean "sandbox.memory"?`,
		"[sandbx]\nmemory = '1GiB'":                    `:2: unknown key "sandbx": did you mean "sandbox"?`,
		"[sandbox]\nstate_dir = '/x'":                  `:3: unknown key "sandbox.state_dir": did you mean "state_dir"?`,
		"[inference]\nkey = 'sk-secret'":               `:3: unknown key "inference.key": did you mean "inference.key_file"?`,
		"sandbox.mounts = [{sorce = '/x'}]":            `:2: unknown key "sandbox.mounts.sorce": did you mean "sandbox.mounts.source"?`,
		"[sandbox]\nmemory = 4096":                     `:3: `,
		"[sandbox]\nmemory = 4_294_967_296":            `:3: `,
		"[sandbox]\nmemory = '4096'":                   `:3: "4096" is not a size`,
		"[sandbox]\nmemory = '1,5GiB'":                 `:3: "1,5GiB" is not a size`,
		"[sandbox]\ntimeout = 30":                      `:3: `,
		"[sandbox]\ntimeout = '0s'":                    `:3: sandbox.timeout must be more than zero`,
		"[sandbox]\npids = '512'":                      `:3: sandbox.pids must be a whole number`,
		"[sandbox]\npids = 0":                          `:3: sandbox.pids must be more than zero`,
		"[sandbox]\ncpus = nan":                        `:3: sandbox.cpus must be more than zero`,
		"[sandbox]\ncpus = inf":                        `:3: sandbox.cpus is +Inf`,
		"[sandbox]\ndisk = '4GiB'":                     `:3: sandbox.disk is 4GiB, but the disk is held in memory`,
		"[sandbox]\nruntime = 'docker'":                `:3: sandbox.runtime is "docker": set it to one of "runc", "gvisor", "microvm"`,
		"[sandbox]\nvariables = 'APP_*'":               `:3: sandbox.variables must be a list`,
		"[sandbox]\nimage = “go”":                      `curly quotes`,
		"[[sandbox.mounts]]\nsource = '/opt'":          `:2: sandbox.mounts[0].target is "/opt", which overlaps`,
		"[gitlab]\nurl = 'gitlab.example.com'":         `:3: gitlab.url is "gitlab.example.com": write it with its scheme`,
		"[gitlab]\nurl = 'https://u:sk-secret@g'":      `:3: gitlab.url holds a user name or password`,
		"[gitlab]\nprojects = ['a/b']":                 `:2: gitlab.url is missing`,
		"[inference]":                                  `:2: inference.api is missing`,
		"[inference]\nmodels = []":                     `:3: inference.models is empty, which allows no model`,
		"[tracker]\nproject = 'a/b'":                   `:2: tracker.kind is missing`,
		"[source]\nhistory = true\nexclude = ['x']":    `:3: source.history can't be combined with exclude`,
		"[source]\nexclude = ['deploy\\keys']":         `:3: source.exclude holds`,
		"[[targets]]\nname='a'\n[[targets]]\nname='a'": `:5: targets[1].name repeats "a"`,
		"[[inference]]\napi = 'a'":                     `:2: `,
		"state_dir = '~/state'":                        `:2: state_dir starts with ~`,
	} {
		_, err := policyfile.Parse([]byte("version = 1\n"+doc), "policy.toml")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-secret") || strings.Contains(err.Error(), "policy.Size") {
			t.Errorf("%q: got %v, want %s", doc, err, want)
		}
	}
	for doc, want := range map[string]string{"": "put version = 1", "version = 2\nnew_key = 1": "upgrade triagebox"} {
		if _, err := policyfile.Parse([]byte(doc), "policy.toml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", doc, err, want)
		}
	}
}

func TestAMissingPolicyPointsAtInit(t *testing.T) {
	if _, err := policyfile.Load(filepath.Join(t.TempDir(), "none.toml")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "triagebox init") {
		t.Errorf("got %v", err)
	}
}

func TestReadSecret(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	for content, want := range map[string]string{
		"sk-123\n": "sk-123", "\uFEFF sk-123\r\n": "sk-123", "\xff\xfes\x00k\x00-\x001\x002\x003\x00": "sk-123",
		"": "", "Bearer sk-123": "", `"sk-123"`: "", "sk-123\nsk-456": "",
	} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := policy.ReadSecret(path); got != want || (err != nil) != (want == "") || err != nil && strings.Contains(err.Error(), "sk-123") {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

// The supervisor gets its policy as JSON, so that trip must lose nothing.
func FuzzAnAcceptedPolicySurvivesJSON(f *testing.F) {
	f.Add(usual)
	f.Fuzz(func(t *testing.T, doc string) {
		p, err := policyfile.Parse([]byte(doc), "/policy.toml")
		if err != nil {
			return
		}
		data, err := json.Marshal(p)
		var back policy.Policy
		if err := errors.Join(err, json.Unmarshal(data, &back)); err != nil {
			t.Fatal(err)
		}
		if again, _ := json.Marshal(back); !bytes.Equal(data, again) {
			t.Errorf("%s\nbecame\n%s", data, again)
		}
	})
}

func TestAMountCantCoverWhatASandboxHas(t *testing.T) {
	for target, want := range map[string]string{
		"/": "own /proc", "/opt": "own /opt/triagebox", "/src/vendor": "own /src", "/home": "own /home/triage", "/m/../proc": "own /proc",
		"/etc": "own /etc/passwd", "/first/below": "the mount at /first", "/firstly": "",
	} {
		_, err := policyfile.Parse([]byte("version = 1\nsandbox.mounts = [{source = '/first'}, {source = '/a', target = '"+target+"'}]"), "/p.toml")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", target, err, want)
		}
	}
}
