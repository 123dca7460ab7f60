package policy

import (
	"fmt"
	"time"
)

const defaultRetryFor = 2 * time.Minute

// complete fills in the defaults and checks every rule. Later tables inherit from earlier ones.
func (p *Policy) complete(c *checker) {
	if p.Version != Version {
		c.fail("version", "must be %d: put version = %d on the first line", Version, Version)
	}
	orDefault(&p.StateDir, "/var/lib/triagebox")
	c.file("state_dir", &p.StateDir)
	positive(c, "max_jobs", &p.MaxJobs, 8)
	c.connection("network", &p.Network)
	p.GitLab.complete(c)
	p.Sandbox.complete(c)
	p.Source.complete(c, "source", Source{MaxSize: 4 * GiB, MaxReleases: 20, BisectTimeout: Duration{10 * time.Minute}})
	completeTargets(c, p.Targets)
	completeRegistries(c, p.Registries)
	p.Agent.complete(c)
	if p.Inference == nil && c.has("inference") {
		p.Inference = &Inference{}
	}
	if p.Inference != nil {
		p.Inference.complete(c)
	}
	p.Cost.complete(c)
	p.Tracker.complete(c)
	for i := range p.MCP {
		p.MCP[i].complete(c, fmt.Sprintf("mcp[%d]", i))
	}

	positive(c, "artifacts.max_size", &p.Artifacts.MaxSize, 100*MiB)
	positive(c, "artifacts.max_files", &p.Artifacts.MaxFiles, 10_000)
	orDefault(&p.Artifacts.ExpireIn, "30 days")
	p.Proof.complete(c)
	positive(c, "retention.max_age", &p.Retention.MaxAge.Duration, 90*day)
	positive(c, "retention.max_size", &p.Retention.MaxSize, 10*GiB)
}

func (g *GitLab) complete(c *checker) {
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

func (p *Proof) complete(c *checker) {
	positive(c, "proof.drill_max_age", &p.DrillMaxAge.Duration, 7*day)
	if tracker := c.policy.Tracker; tracker.Kind == TrackerGitLab {
		orDefault(&p.Reviewer, "the members of "+tracker.Project)
	}
	orDefault(&p.Reviewer, "the person who started the job")
}
