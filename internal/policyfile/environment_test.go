package policyfile_test

import (
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/policy"
	"triagebox/internal/policyfile"
)

func TestAnEnvironmentComesFromItsToolchainOrTheSandbox(t *testing.T) {
	const head = "version = 1\n[gitlab]\nurl = \"https://g.example\"\n[sandbox]\ntoolchain = \"npm\"\ntest = \"make check\"\n" +
		"[[targets]]\nname = \"a\"\nrepository = \"g/a\"\nref = \"main\"\n"
	npm := policy.FindToolchain("npm").Environment
	npm.Test = "make check"
	unbuilt := npm
	unbuilt.Build = ""
	for keys, want := range map[string]policy.Environment{
		``:                 npm,
		`build = ""`:       unbuilt,
		`toolchain = "go"`: policy.FindToolchain("go").Environment,
		"toolchain = \"\"\nlock_files = [\"./deps.txt\"]": {LockFiles: []string{"deps.txt"}},
	} {
		p := parse(t, head+keys)
		if got := p.Targets[0].Environment; !reflect.DeepEqual(got, want) || !reflect.DeepEqual(p.OwnProject().Environment, npm) {
			t.Errorf("with %q: got %+v, want %+v", keys, got, want)
		}
	}
}

func TestRegistries(t *testing.T) {
	const mirror = "[[registries]]\nname = \"my-mirror\"\nkind = \"npm\"\nurl = \"https://m.example/npm/\"\n"
	p := parse(t, "version = 1\n"+mirror+`token_file = "/etc/m.token"`)
	if r := p.Registries[0]; r.Variable() != "TRIAGE_REGISTRY_MY_MIRROR" || r.URL != "https://m.example/npm" || !slices.Contains(p.TokenFiles(), "/etc/m.token") {
		t.Errorf("got %+v", r)
	}
	for doc, want := range map[string]string{
		mirror + strings.Replace(mirror, "my-", "MY_", 1): "a second time",
		strings.Replace(mirror, `"npm"`, `"cargo"`, 1):    `"bundler", "http"`,
		mirror + `username = "ci"`:                        "token_file is missing",
		"[sandbox]\ntoolchain = \"node\"":                 `one of "go", "npm"`,
		"[sandbox]\nlock_files = [\"../go.mod\"]":         "from the repository's root",
	} {
		if _, err := policyfile.Parse([]byte("version = 1\n"+doc), "/p.toml"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", doc, err, want)
		}
	}
}

func TestEveryPresetIsWholeAndItsCommandsParse(t *testing.T) {
	var names []string
	for _, preset := range policy.Toolchains() {
		names = append(names, preset.Toolchain)
		if len(preset.Signs) == 0 || len(preset.LockFiles) == 0 || len(preset.Variables) == 0 || preset.Fetch == "" || preset.Test == "" || preset.Client == "" {
			t.Errorf("a column is empty: %+v", preset)
		}
		for _, script := range []string{preset.Fetch, preset.Build, preset.Test, preset.Client, preset.Warm} {
			if out, err := exec.Command("sh", "-nc", script).CombinedOutput(); err != nil {
				t.Errorf("%s: %s", script, out)
			}
		}
	}
	if got := strings.Join(names, " "); got != strings.Join(policy.ToolchainNames(), " ") {
		t.Errorf("the presets are %s", got)
	}
}
