package policyfile_test

import (
	"strings"
	"testing"

	"triagebox/internal/policyfile"
)

func TestInferenceAllowlistsAreChecked(t *testing.T) {
	const base = "version = 1\n[inference]\napi = \"openai\"\nurl = \"https://model.test/v1\"\nauth_header = \"api-key\"\n"
	const model = "models = [\"m\"]\n"
	for settings, words := range map[string]string{
		`models = []`:           "allows no model",
		`models = [""]`:         "by itself",
		`models = ["gpt-*"]`:    "patterns",
		`models = ["m:online"]`: "searches the web",
		"models = [\"m:online\"]\nallow_fields = [\"plugins\"]": "",
		model + `allow_fields = ["messages[0].name"]`:           "leave out the positions",
		model + `allow_betas = ["a,b"]`:                         "by itself",
		model + `allow_headers = ["Authorization"]`:             "only the gate",
		model + `allow_headers = ["API-Key"]`:                   "only the gate",
		model + `allow_headers = ["anthropic-beta"]`:            "allow_betas",
		model + `output_limit_field = "limit"`:                  "max_completion_tokens",
		model + `max_request_size = "2GiB"`:                     "held in memory",
		model + `token_budget = 0`:                              "more than zero",
	} {
		_, err := policyfile.Parse([]byte(base+settings), "/etc/triagebox/policy.toml")
		if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%s: want %q, got %v", settings, words, err)
		}
	}
}
