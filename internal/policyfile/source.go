package policyfile

import (
	"fmt"
	"slices"
	"strings"

	"triagebox/internal/policy"
)

func completeSource(s *policy.Source, c *checker, table string, base policy.Source) {
	c.globs(table+".exclude", s.Exclude)
	for _, pattern := range s.Exclude {
		// An exclusion that silently matches nothing would let a secret in.
		if strings.HasPrefix(pattern, "!") || strings.Contains(pattern, `\`) || pattern != strings.TrimSpace(pattern) {
			c.fail(table+".exclude", `holds %q: write patterns with / between names, and with no "!" or outer spaces`, pattern)
		}
	}
	s.Exclude = slices.Concat(base.Exclude, s.Exclude)
	if !c.has(table + ".history") {
		s.History = base.History
	}
	if !c.has(table + ".submodules") {
		s.Submodules = base.Submodules
	}
	positive(c, table+".max_size", &s.MaxSize, base.MaxSize)
	c.globs(table+".releases", s.Releases)
	if !c.has(table + ".releases") {
		s.Releases = base.Releases
	}
	if !c.has(table + ".bisect") {
		s.Bisect = base.Bisect
	}
	positive(c, table+".max_releases", &s.MaxReleases, base.MaxReleases)
	positive(c, table+".bisect_timeout", &s.BisectTimeout.Duration, base.BisectTimeout.Duration)
	if s.History && len(s.Exclude) > 0 {
		c.fail(table+".history", "can't be combined with exclude, since the history still holds the excluded files: remove one of them")
	}
}

func completeTargets(c *checker, targets []policy.Target) {
	p := c.policy
	for i := range targets {
		t, table := &targets[i], fmt.Sprintf("targets[%d]", i)
		c.required(table+".name", t.Name, "the name that TRIAGE_TARGET will hold")
		c.required("gitlab.url", p.GitLab.URL, "the instance that holds the targets")
		c.project(table+".repository", &t.Repository)
		c.required(table+".ref", t.Ref, `the branch or tag to triage, such as "main"`)
		c.file(table+".token_file", &t.TokenFile)
		if t.Username != "" {
			c.required(table+".token_file", t.TokenFile, "the file with the deploy token of "+t.Username)
		}
		orDefault(&t.Image, p.Sandbox.Image)
		inherit(c, table+".setup", &t.Setup, p.Sandbox.Setup)
		c.instructions(table+".instructions", t.Instructions)
		completeEnvironment(&t.Environment, c, table, p.Sandbox.Environment)
		completeSource(&t.Source, c, table, p.Source)
		completeLimits(&t.Limits, c, table, p.Sandbox.Limits)
		for _, earlier := range targets[:i] {
			switch {
			case earlier.Name == t.Name:
				c.fail(table+".name", "repeats %q: give each target its own", t.Name)
			case t.Label != "" && earlier.Label == t.Label:
				c.fail(table+".label", "repeats %q: give each target its own", t.Label)
			case earlier.Default && t.Default:
				c.fail(table+".default", "is already set on %q: keep one", earlier.Name)
			}
		}
	}
}
