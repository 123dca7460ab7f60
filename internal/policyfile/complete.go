package policyfile

import (
	"fmt"
	"time"

	"triagebox/internal/policy"
)

const defaultRetryFor = 2 * time.Minute

// completePolicy fills in the defaults and checks every rule. Later tables inherit from earlier ones.
func completePolicy(p *policy.Policy, c *checker) {
	if p.Version != Version {
		c.fail("version", "must be %d: put version = %d on the first line", Version, Version)
	}
	orDefault(&p.StateDir, "/var/lib/triagebox")
	c.file("state_dir", &p.StateDir)
	positive(c, "max_jobs", &p.MaxJobs, 8)
	c.connection("network", &p.Network)
	completeGitLab(&p.GitLab, c)
	completeSandbox(&p.Sandbox, c)
	completeSource(&p.Source, c, "source", policy.Source{MaxSize: 4 * policy.GiB, MaxReleases: 20, BisectTimeout: policy.Duration{Duration: 10 * time.Minute}})
	completeTargets(c, p.Targets)
	completeRegistries(c, p.Registries)
	completeAgent(&p.Agent, c)
	if p.Inference == nil && c.has("inference") {
		p.Inference = &policy.Inference{}
	}
	if p.Inference != nil {
		completeInference(p.Inference, c)
	}
	completeCost(&p.Cost, c)
	completeTracker(&p.Tracker, c)
	for i := range p.MCP {
		completeMCPServer(&p.MCP[i], c, fmt.Sprintf("mcp[%d]", i))
	}

	positive(c, "artifacts.max_size", &p.Artifacts.MaxSize, 100*policy.MiB)
	positive(c, "artifacts.max_files", &p.Artifacts.MaxFiles, 10_000)
	orDefault(&p.Artifacts.ExpireIn, "30 days")
	completeProof(&p.Proof, c)
	positive(c, "retention.max_age", &p.Retention.MaxAge.Duration, 90*policy.Day)
	positive(c, "retention.max_size", &p.Retention.MaxSize, 10*policy.GiB)
}

func completeGitLab(g *policy.GitLab, c *checker) {
	if c.has("gitlab") {
		c.url("gitlab.url", &g.URL)
	}
	c.globs("gitlab.projects", g.Projects)
	if g.TriggerProject != "" {
		c.project("gitlab.trigger_project", &g.TriggerProject)
	}
	c.file("gitlab.trigger_token_file", &g.TriggerTokenFile)
	c.connection("gitlab", &g.Connection)
}

func completeProof(p *policy.Proof, c *checker) {
	positive(c, "proof.drill_max_age", &p.DrillMaxAge.Duration, 7*policy.Day)
	if tracker := c.policy.Tracker; tracker.Kind == policy.TrackerGitLab {
		orDefault(&p.Reviewer, "the members of "+tracker.Project)
	}
	orDefault(&p.Reviewer, "the person who started the job")
}
