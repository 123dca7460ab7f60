// Package policyfile reads and checks the admin's TOML file. It gives a Policy with every default filled in
// and every rule checked, so that other packages read fields and never guess. A job has a courier run it.
package policyfile

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// Version is the policy format that this release reads.
const Version = 1

// Load reads and checks a policy file.
func Load(path string) (*policy.Policy, error) {
	file, err := policy.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(file.Data, file.Path)
}

// Default is the policy of a host without a policy file: no GitLab, no model and no tracker.
func Default() *policy.Policy {
	p := &policy.Policy{Version: Version}
	completePolicy(p, &checker{policy: p})
	p.Digest = digest(p)
	return p
}

// Parse checks the contents of a policy file. Path names it in errors and anchors relative paths.
func Parse(data []byte, path string) (*policy.Policy, error) {
	doc, err := text.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("can't read the policy %s: %w", path, err)
	}
	p := &policy.Policy{Path: path}
	lines, numbers := scan([]byte(doc))
	c := &checker{policy: p, lines: lines}
	err = toml.NewDecoder(strings.NewReader(doc)).Decode(p)
	if c.has("version") && p.Version > Version {
		return nil, fmt.Errorf("%s has version = %d, and this triagebox reads version %d: upgrade triagebox", path, p.Version, Version)
	}
	c.checkKeys(numbers)
	if err != nil && len(c.problems) == 0 {
		c.problems = append(c.problems, c.decodeProblem(doc, err))
	}
	if len(c.problems) == 0 {
		completePolicy(p, c)
	}
	if len(c.problems) > 0 {
		return nil, report(path, c.problems)
	}
	p.Digest = digest(p)
	return p, nil
}

func report(path string, problems []problem) error {
	slices.SortStableFunc(problems, func(a, b problem) int { return cmp.Compare(a.line, b.line) })
	lines := make([]string, len(problems))
	for i, p := range problems {
		lines[i] = fmt.Sprintf("%s:%d: %s", path, p.line, p.text)
		if p.line == 0 {
			lines[i] = path + ": " + p.text
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}

func digest(p *policy.Policy) string {
	settings := *p
	settings.Path = ""
	data, _ := json.Marshal(settings) // complete has refused the one bad value, a NaN
	return fmt.Sprintf("sha256:%x", sha256.Sum256(data))
}
