package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

func TestTheBillListsWhatIsLinkedAndNothingElse(t *testing.T) {
	b, err := describe(testenv.Binary(t), "v1.2.3+4")
	sums, _ := os.ReadFile(filepath.Join(testenv.Dir(), "go.sum"))
	if err != nil || b.Metadata.Component.URL != "pkg:golang/triagebox@v1.2.3%2B4" || b.Components[0].Name != "stdlib" {
		t.Fatalf("%v: %+v", err, b)
	}
	for _, c := range b.Components[1:] {
		if line := c.Name + " " + c.Version + " " + c.Properties[0].Value + "\n"; !strings.Contains(string(sums), line) {
			t.Errorf("go.sum lacks %s", line)
		}
	}
	for name, linked := range map[string]bool{"github.com/spf13/cobra": true, "pgregory.net/rapid": false} {
		if slices.ContainsFunc(b.Components, func(c component) bool { return c.Name == name }) != linked {
			t.Errorf("%s is linked: %t", name, linked)
		}
	}
}
