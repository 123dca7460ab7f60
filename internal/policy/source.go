package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Source says how a repository becomes /src.
type Source struct {
	// Exclude holds globs of files that never enter the sandbox.
	Exclude    []string `toml:"exclude"`
	History    bool     `toml:"history"`
	Submodules bool     `toml:"submodules"`
	MaxSize    Size     `toml:"max_size"`
	// Releases holds globs of the tags and branches that are supported.
	Releases    []string `toml:"releases"`
	MaxReleases int      `toml:"max_releases"`
	// Bisect asks for the commit that brought a flaw in. If it is nil, a job with Releases does, as does triage --ref.
	Bisect        *bool    `toml:"bisect"`
	BisectTimeout Duration `toml:"bisect_timeout"`
}

// Target is a repository that reports can be about. Load fills what it leaves out from [sandbox]
// and [source].
type Target struct {
	Name string `toml:"name"`
	// Repository is a project path on the policy's GitLab.
	Repository string `toml:"repository"`
	Ref        string `toml:"ref"`
	// Label picks this target for an issue that carries it.
	Label   string `toml:"label"`
	Default bool   `toml:"default"`
	// Username and TokenFile are a deploy token. Without one, the job's token is used.
	Username  string `toml:"username"`
	TokenFile string `toml:"token_file"`
	Image     string `toml:"image"`
	Setup     string `toml:"setup"`
	// Instructions take the place of the agent's.
	Instructions string `toml:"instructions"`
	Environment
	Source
	Limits
}

func (s *Source) complete(c *checker, table string, base Source) {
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

func completeTargets(c *checker, targets []Target) {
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
		t.Environment.complete(c, table, p.Sandbox.Environment)
		t.Source.complete(c, table, p.Source)
		t.Limits.complete(c, table, p.Sandbox.Limits)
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

// OwnProject is the target of a job that triages its own pipeline's project, or a local directory.
func (p *Policy) OwnProject() Target {
	return Target{Image: p.Sandbox.Image, Setup: p.Sandbox.Setup, Environment: p.Sandbox.Environment, Source: p.Source, Limits: p.Sandbox.Limits}
}

// Images lists the images that a job on the target may have, the target's own first.
func (p *Policy) Images(t Target) []string {
	images := []string{t.Image}
	for _, image := range slices.Concat([]string{p.Sandbox.Image}, p.Sandbox.Images) {
		if !slices.Contains(images, image) {
			images = append(images, image)
		}
	}
	return images
}
