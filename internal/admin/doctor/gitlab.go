package doctor

import (
	"context"
	"net"
	"net/url"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/trackers"
	"triagebox/internal/policy"
)

func (e *exam) gitLab(ctx context.Context) {
	const id = "gitlab"
	g := e.policy.GitLab
	if g.URL == "" {
		return
	}
	if len(g.Projects) == 0 {
		e.note(id, Failed, "gitlab.projects is empty, so every job is refused", "list the project whose pipeline runs the triage")
	}
	checks := trackers.Check(ctx, couriermsg.CheckGitLab, func() (couriermsg.Upstream, error) { return trackers.GitLab(e.policy, "") })
	e.addAll(id, checks)
	if e.gitLabDown = len(checks) == 0 || checks[0].Status != OK; !e.gitLabDown {
		e.encrypted(id, g.URL)
	}
}

// encrypted warns of an address to which credentials and source would cross a network in the clear.
func (e *exam) encrypted(id, address string) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback() {
		return
	}
	e.note(id, Warning, address+" is not encrypted", "serve it over HTTPS; ca_file takes a private CA")
}

const gitLabFirst = "mend the gitlab check first"

// jobLogs also checks what else the pipelines run. It uses the tracker's token if that is GitLab's, and can be read.
func (e *exam) jobLogs(ctx context.Context) {
	if e.gitLabDown || e.policy.GitLab.URL == "" {
		return
	}
	load := func() (couriermsg.Upstream, error) {
		if u, err := trackers.GitLab(e.policy, e.policy.Tracker.TokenFile); err == nil && e.policy.Tracker.Kind == policy.TrackerGitLab {
			return u, nil
		}
		return trackers.GitLab(e.policy, "")
	}
	e.addAll("job_logs", trackers.Check(ctx, couriermsg.CheckJobLogs, load))
	e.addAll("pipeline", trackers.Check(ctx, couriermsg.CheckPipelines, load))
}
