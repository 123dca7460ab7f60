package stages_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/stages"
)

func TestAnotherProgramCanCallConfig(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policy.toml")
	for policy, want := range map[string]string{"version = 1\nstate_dir = '/state'": `"/state/jobs/`, "version = 1\nstate_dri = 1": "did you mean"} {
		var out strings.Builder
		if err := os.WriteFile(path, []byte(policy), 0o600); err != nil {
			t.Fatal(err)
		}
		if code := stages.Config(t.Context(), path, &out, &out); (code == 0) == strings.Contains(policy, "dri") || !strings.Contains(out.String(), want) {
			t.Errorf("exit code %d: %s", code, &out)
		}
	}
}
