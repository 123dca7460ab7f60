package templates_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"triagebox/internal/policyfile"
	"triagebox/templates"
)

type table = map[string]any

// examples maps the place of each fenced block in the language to its text.
func examples(t *testing.T, language string) map[string]string {
	t.Helper()
	found := map[string]string{}
	fence := regexp.MustCompile("(?ms)^ *```" + language + "\n(.*?)^ *```")
	for _, pattern := range []string{"../*.md", "../docs/*.md", "../examples/*.md"} {
		pages, _ := filepath.Glob(pattern)
		for _, page := range pages {
			text := read(t, page)
			for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
				found[fmt.Sprintf("%s:%d", page, strings.Count(text[:at[0]], "\n")+1)] = text[at[2]:at[3]]
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the docs have no %s example", language)
	}
	return found
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// load takes a whole policy as it is. A fragment gets the keys that its tables can't do without.
func load(doc string) error {
	var settings table
	if err := toml.Unmarshal([]byte(doc), &settings); err != nil {
		return err
	}
	if settings["version"] == nil {
		settings["version"] = 1
		complete(settings, "gitlab", table{"url": "https://gitlab.example.com"})
		complete(settings, "inference", table{"api": "anthropic", "url": "https://model.example.com", "models": []string{"NAME"}})
		complete(settings, "tracker", table{"kind": "gitlab", "project": "a/b", "token_file": "token"})
		data, err := toml.Marshal(settings)
		if err != nil {
			return err
		}
		doc = string(data)
	}
	_, err := policyfile.Parse([]byte(doc), "/etc/triagebox/policy.toml")
	return err
}

func complete(settings table, name string, base table) {
	written, _ := settings[name].(table)
	maps.Copy(base, written)
	settings[name] = base
}

func TestEveryPolicyExampleLoads(t *testing.T) {
	if load("[sandbox]\nmemroy = '1GiB'") == nil {
		t.Fatal("a misspelt key loads")
	}
	for place, doc := range examples(t, "toml") {
		if err := load(doc); err != nil {
			t.Errorf("%s: %v", place, err)
		}
	}
}

func TestEveryYAMLExampleParses(t *testing.T) {
	for place, doc := range examples(t, "ya?ml") {
		if err := yaml.Unmarshal([]byte(doc), new(table)); err != nil {
			t.Errorf("%s: %v", place, err)
		}
	}
}

func TestEveryTemplateLoads(t *testing.T) {
	names, _ := filepath.Glob("*")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) == ".go" }) {
		doc := string(templates.Must(name))
		var err error
		switch {
		case strings.HasSuffix(name, "policy.toml"):
			if strings.Contains(doc, "FILL_IN") && load(doc) == nil {
				t.Errorf("%s loads with its placeholders", name)
			}
			doc = strings.ReplaceAll(doc, "FILL_IN_", "kit_")
			withOptions := regexp.MustCompile(`(?m)^# (\w+ = )`).ReplaceAllString(doc, "$1")
			err = errors.Join(load(doc), load(withOptions))
		case strings.HasSuffix(name, ".toml"):
			err = checkRunner(doc)
		case strings.HasSuffix(name, ".yml"):
			err = checkPipeline(doc)
		case strings.HasSuffix(name, ".json"):
			err = json.Unmarshal([]byte(doc), new(table))
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// checkRunner holds a template to what `gitlab-runner register` accepts.
func checkRunner(doc string) error {
	var config map[string][]table
	if err := toml.Unmarshal([]byte(doc), &config); err != nil {
		return err
	}
	if len(config) != 1 || len(config["runners"]) != 1 {
		return errors.New("it must have one [[runners]] and no global setting")
	}
	return nil
}

func checkPipeline(doc string) error {
	var pipeline struct {
		Triage struct {
			Tags, Script []string
			Rules        []struct{ If string }
			Artifacts    map[string]any
		}
	}
	if err := yaml.Unmarshal([]byte(doc), &pipeline); err != nil {
		return err
	}
	job := pipeline.Triage
	if !slices.Contains(job.Tags, "triagebox") || len(job.Script) == 0 || len(job.Rules) == 0 {
		return errors.New("the job triage needs the tag, a script and rules")
	}
	if a := job.Artifacts; a["when"] != "always" || a["access"] != "developer" || a["expire_in"] == nil {
		return errors.New("artifacts must always be kept, expire, and be limited to developers")
	}
	return nil
}

// TestPolicyReference reads docs/policy.md as sections, each with its tables' names in the heading, and
// a key in the first cell of each row.
func TestPolicyReference(t *testing.T) {
	code := regexp.MustCompile("`\\[*([a-z_.]+)\\]*`")
	names := func(s string) (all []string) {
		for _, m := range code.FindAllStringSubmatch(s, -1) {
			all = append(all, m[1])
		}
		return all
	}
	var documented, tables []string
	for line := range strings.Lines(read(t, "../docs/policy.md")) {
		switch {
		case strings.HasPrefix(line, "## "):
			tables = names(line)
			documented = append(documented, tables...)
		case strings.HasPrefix(line, "| `"):
			for _, key := range names(strings.Split(line, "|")[1]) {
				if len(tables) == 0 {
					documented = append(documented, key)
				}
				for _, table := range tables {
					documented = append(documented, table+"."+key)
				}
			}
		}
	}
	for _, key := range policyfile.Keys() {
		// A server's tools share their type with the tracker's, and loading refuses a map on them.
		if !slices.Contains(documented, key) && !strings.HasPrefix(key, "mcp.tools.map") {
			t.Errorf("docs/policy.md lacks %s", key)
		}
	}
	for _, key := range documented {
		if !slices.Contains(policyfile.Keys(), key) {
			t.Errorf("docs/policy.md has %s, which is no key", key)
		}
	}
}
