package setup

import (
	"cmp"
	"strings"
	"testing"

	"triagebox/internal/inside"
	"triagebox/internal/policyfile"
)

func TestEachPresetGivesAPolicy(t *testing.T) {
	for _, preset := range providers() {
		if preset.name == noProvider {
			continue
		}
		a := &Answers{PolicyPath: "/etc/triagebox/policy.toml", Provider: preset.name, Model: "m"}
		if preset.example != "" {
			if err := new(*a).settle(nil); err == nil || !strings.Contains(err.Error(), preset.example) {
				t.Errorf("%s without an address: %v", preset.name, err)
			}
			a.ModelURL = preset.example
		}
		if err := a.settle(nil); err != nil {
			t.Fatalf("%s: %v", preset.name, err)
		}
		p, err := policyfile.Parse([]byte(a.policyText()), a.PolicyPath)
		if err != nil {
			t.Fatalf("%s: %v", preset.name, err)
		}
		if p.Inference.URL != cmp.Or(preset.url, preset.example) || (p.Agent.OpenAIAPI == inside.Responses) != preset.responses ||
			preset.header != "" && p.Inference.AuthHeader != preset.header {
			t.Errorf("%s: %+v, %+v", preset.name, p.Inference, p.Agent)
		}
	}
}
