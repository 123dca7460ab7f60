package policy

import (
	"slices"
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
