package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/policyfile"
)

func TestACheckoutSuggestsItsToolchain(t *testing.T) {
	for sign, want := range map[string]string{
		"go.mod": "go", "package.json": "npm", "requirements.txt": "pip", "pyproject.toml": "pip", "pom.xml": "maven", "Gemfile": "bundler", "Makefile": "",
	} {
		checkout, path := t.TempDir(), filepath.Join(t.TempDir(), "policy.toml")
		if err := os.WriteFile(filepath.Join(checkout, sign), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		t.Chdir(checkout)
		out, err := run(t, Answers{PolicyPath: path})
		if err != nil || strings.Contains(out, `toolchain = "`+want) != (want != "") {
			t.Errorf("%s: %v\n%s", sign, err, out)
		}
		if p, err := policyfile.Load(path); err != nil || p.Digest != policyfile.Default().Digest {
			t.Errorf("%s: the suggestion changed the policy: %v", sign, err)
		}
	}
}

func TestAChosenToolchain(t *testing.T) {
	p := load(t, Answers{Toolchain: "NPM", Image: "node:22", Registry: "mirror.example.com/npm/"})
	if r := p.Registries[0]; p.Sandbox.Test != "npm test" || p.Sandbox.Image != "node:22" || r.Kind != "npm" || r.URL != "https://mirror.example.com/npm" {
		t.Errorf("got %+v and %+v", p.Sandbox, r)
	}
	for want, a := range map[string]Answers{
		"bundler": {Toolchain: "cargo"}, "without --toolchain": {Registry: "https://mirror.example.com"}, "--source": {Checkout: "/no/such/place"},
	} {
		a.PolicyPath = filepath.Join(t.TempDir(), "policy.toml")
		if _, err := run(t, a); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", a, err)
		}
	}
}
