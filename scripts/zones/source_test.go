package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"triagebox/internal/testenv"
)

// sourceOf joins a package's files, without its tests.
func sourceOf(path string) string {
	var all strings.Builder
	names, _ := filepath.Glob(filepath.Join(testenv.Dir(), path, "*.go"))
	for _, name := range names {
		if data, _ := os.ReadFile(name); !strings.HasSuffix(name, "_test.go") {
			all.Write(data)
		}
	}
	return all.String()
}

func TestEveryDeadlineOnTheHostNamesItsCause(t *testing.T) {
	all, bare := loaded(t), regexp.MustCompile(`.*context\.With(Timeout|Deadline)\(.*`)
	for _, path := range all.side("cli") {
		if line := bare.FindString(sourceOf(path)); line != "" && all[path].own && zoneOf(path) != "guest" {
			t.Errorf("%s would end with Go's own words; give it a cause: %s", path, line)
		}
	}
}

func TestTheAuditorsMapNamesFunctionsThatExist(t *testing.T) {
	page, _ := os.ReadFile(filepath.Join(testenv.Dir(), "docs/architecture.md"))
	_, table, _ := strings.Cut(string(page), "## Where allow or deny is decided")
	table, _, _ = strings.Cut(table, "\n## ")
	rows := regexp.MustCompile("(?m)^\\|[^|]+\\| `([\\w/]+)` \\|(.+)\\|$").FindAllStringSubmatch(table, -1)
	if len(rows) != strings.Count(table, "\n|")-2 || len(rows) == 0 {
		t.Fatalf("only %d rows of the map could be read", len(rows))
	}
	for _, row := range rows {
		source := sourceOf(row[1]) + sourceOf("internal/"+row[1])
		for name := range strings.SplitSeq(strings.NewReplacer("`", "", " ", "").Replace(row[2]), ",") {
			declaration := name
			if owner, method, ok := strings.Cut(name, "."); ok {
				declaration = `\(\w+ \*?` + owner + `\) ` + method
			}
			if !regexp.MustCompile(`(?m)^func ` + declaration + `[(\[]`).MatchString(source) {
				t.Errorf("%s has no function %s", row[1], name)
			}
		}
	}
}
