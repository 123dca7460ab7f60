package main

import (
	"context"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"triagebox/internal/text"
)

// The parts of the list. A repository is in only one, so that a change can be tuned on the first and
// scored on code that it has not met.
const (
	partTuning = "tuning"
	partUnseen = "unseen"
)

type testCase struct {
	id, repository, vulnerable, fix string
	language, part                  string
	// database and file say where the advisory's text is.
	database, file string
}

// extensions gives the source files of each language, which are all that the baseline ranks.
var extensions = map[string][]string{
	"C": {".c", ".h"}, "Go": {".go"}, "Java": {".java"}, "JavaScript": {".js", ".mjs", ".jsx", ".ts", ".tsx", ".vue"},
	"PHP": {".php", ".phtml"}, "Python": {".py"}, "Ruby": {".rb", ".erb"}, "Rust": {".rs"},
}

// readCases reads a list. A row of four columns is an unseen case from the Go database.
func readCases(name string) ([]testCase, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	content, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	row := regexp.MustCompile(`^(\w[\w.-]*)\s+(\w[\w.-]*/\w[\w.-]*)\s+([0-9a-f]{40})\s+([0-9a-f]{40})` +
		`(?:\s+(\w+)\s+(tuning|unseen)\s+([\w./-]+):(\S+))?(\s|$)`)
	var cases []testCase
	for i, line := range strings.Split(content, "\n") {
		if line = strings.TrimSpace(line); line == "" || strings.HasPrefix(line, "advisory") {
			continue
		}
		m := row.FindStringSubmatch(line)
		if m == nil {
			return nil, fmt.Errorf("%s:%d: want an advisory id, owner/name, and the vulnerable and fix commits in full", name, i+1)
		}
		c := testCase{m[1], m[2], m[3], m[4], m[5], m[6], m[7], m[8]}
		if c.database == "" && strings.HasPrefix(c.id, "GO-") {
			c.language, c.part, c.database, c.file = "Go", partUnseen, goDatabase, "data/reports/"+c.id+".yaml"
		}
		if _, ok := databases[c.database]; !ok || extensions[c.language] == nil {
			return nil, fmt.Errorf("%s:%d: after the commits, want a language, a part and DATABASE:FILE, as in eval/cases.tsv", name, i+1)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// fixedFiles is the label: the files of the vulnerable version, other than tests, that the fix changed.
func (r repository) fixedFiles(ctx context.Context, c testCase) ([]string, error) {
	out, err := r.git(ctx, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=MD", c.vulnerable, c.fix)
	if err != nil {
		return nil, err
	}
	files := slices.DeleteFunc(strings.Split(out, "\x00"), func(name string) bool { return name == "" || isTest(name) })
	if len(files) == 0 {
		return nil, fmt.Errorf("the fix %s changes no existing file but tests", c.fix)
	}
	return files, nil
}

// isTest is kept apart from the analysis's own judgement, which it helps to measure.
func isTest(name string) bool {
	base := path.Base(name)
	stem := strings.TrimSuffix(base, path.Ext(base))
	return inDirectory(name, "test", "tests", "testdata", "spec", "__tests__") || strings.HasPrefix(base, "test_") ||
		slices.ContainsFunc([]string{"_test", "_spec", ".test", ".spec", "Test"}, func(end string) bool { return strings.HasSuffix(stem, end) })
}

func inDirectory(name string, dirs ...string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return slices.Contains(dirs, dir) })
}
