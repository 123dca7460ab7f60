package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"triagebox/internal/courier/gitlab"
	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

const (
	// patience bounds an upstream that accepts a connection and then says nothing.
	patience = 30 * time.Second
	// expiringSoon is how early a token's end is announced.
	expiringSoon = 14 * 24 * time.Hour
)

// anonymous returns the status with which GitLab's API answers a request without a credential.
func (e *exam) anonymous(ctx context.Context, path string) (int, error) {
	client, err := upstream.Client(e.policy.GitLab.Connection)
	if err != nil {
		return 0, err
	}
	client.Timeout = patience
	defer client.CloseIdleConnections()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.policy.GitLab.URL+"/api/v4/"+path, nil)
	if err != nil {
		return 0, err
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

func (e *exam) gitLab(ctx context.Context) {
	const id = "gitlab"
	g := e.policy.GitLab
	if g.URL == "" {
		return
	}
	if len(g.Projects) == 0 {
		e.note(id, Failed, "gitlab.projects is empty, so every job is refused", "list the project whose pipeline runs the triage")
	}
	status, err := e.anonymous(ctx, "user")
	if err == nil && status != http.StatusUnauthorized {
		err = fmt.Errorf("%s answers %d where GitLab's API answers 401", g.URL, status)
	}
	if e.failed(id, err, "check that GitLab is up, that gitlab.url is its final address, and the proxy and ca_file in [network]") {
		e.gitLabDown = true
		return
	}
	e.ok(id, "%s answers", g.URL)
	e.encrypted(id, g.URL)
	if g.TriggerTokenFile != "" {
		_, err := gitlab.NewTrigger(e.policy)
		e.failed(id, err, "mend the trigger_ keys in [gitlab], or remove them if you don't use `triagebox trigger`")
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

func (e *exam) issues(ctx context.Context) {
	const id = "tracker"
	t := e.policy.Tracker
	if e.gitLabDown {
		e.note(id, Skipped, "GitLab doesn't answer", gitLabFirst)
		return
	}
	fix := fmt.Sprintf("put an access token for %s, with the api scope and the Reporter role, in %s", t.Project, t.TokenFile)
	issues, err := gitlab.New(e.policy)
	if e.failed(id, err, fix) {
		return
	}
	token, err := issues.CheckToken(ctx)
	if e.failed(id, err, fix) {
		return
	}
	e.member = issues
	e.ok(id, "%s can read the issues of %s and add internal notes", token.Username, t.Project)
	if !token.Expires.IsZero() && time.Until(token.Expires) < expiringSoon {
		e.note(id, Warning, "the token expires on "+token.Expires.Format(time.DateOnly), "rotate it, so that its user stays the same, and put the new one in "+t.TokenFile)
	}
}

// jobLogs warns of a pipeline's project whose logs, which quote source, outsiders can read.
func (e *exam) jobLogs(ctx context.Context) {
	const id = "job_logs"
	const fix = `keep the project private, and clear "Project-based pipeline visibility" under Settings > CI/CD > General pipelines`
	g := e.policy.GitLab
	if e.gitLabDown {
		return
	}
	projects := append([]string{g.TriggerProject}, g.Projects...)
	slices.Sort(projects)
	for _, project := range slices.Compact(projects) {
		if project == "" {
			continue
		}
		if strings.ContainsAny(project, "*?[{") {
			e.note(id, Skipped, project+" is a pattern, so its projects were not looked at", "for each, "+fix)
			continue
		}
		if e.member != nil {
			if warning, err := e.member.LogExposure(ctx, project); err == nil && warning == "" {
				e.ok(id, "only Reporters and above can read those of %s", project)
				continue
			} else if err == nil {
				e.note(id, Warning, warning, fix)
				continue
			}
		}
		if status, _ := e.anonymous(ctx, "projects/"+url.PathEscape(project)); status == http.StatusOK {
			e.note(id, Warning, project+" is public, so anyone may be able to read its job logs", fix)
		} else {
			e.note(id, Skipped, "no token of the policy can see the settings of "+project, fix)
		}
	}
}

func (e *exam) targets(ctx context.Context) {
	const id = "target"
	for _, t := range e.policy.Targets {
		switch {
		case e.gitLabDown:
			e.note(id, Skipped, t.Name+": GitLab doesn't answer", gitLabFirst)
		case t.TokenFile == "":
			e.note(id, Skipped, t.Name+" is fetched with the job's token, which only a job has",
				"make sure that "+t.Repository+" has the pipeline's project on its job token allowlist, or give the target a deploy token")
		default:
			if info, err := e.fetch(ctx, t); err != nil {
				e.note(id, Failed, t.Name+": "+err.Error(), "check the target's repository, ref and username, and that "+t.TokenFile+" holds a deploy token with read_repository")
			} else {
				e.add(Check{ID: id, Status: OK, Items: info.Notices,
					Detail: fmt.Sprintf("%s: %s at %s is %.12s, with %d files", t.Name, t.Repository, t.Ref, info.Commit, info.Files)})
			}
		}
	}
}

// fetch takes a snapshot as a job would, so that it also meets the target's submodules and size limit.
func (e *exam) fetch(ctx context.Context, t policy.Target) (snapshot.Info, error) {
	token, err := policy.ReadSecret(t.TokenFile)
	if err != nil {
		return snapshot.Info{}, err
	}
	dir, err := os.MkdirTemp(cmp.Or(e.Getenv("TMPDIR"), "/var/tmp"), "triagebox-doctor-") // /tmp is often held in memory
	if err != nil {
		return snapshot.Info{}, err
	}
	defer os.RemoveAll(dir)
	dest, scratch := filepath.Join(dir, "src"), filepath.Join(dir, "scratch")
	if err := errors.Join(os.Mkdir(dest, 0o700), os.Mkdir(scratch, 0o700)); err != nil {
		return snapshot.Info{}, err
	}
	g := e.policy.GitLab
	origin := snapshot.Origin{BaseURL: g.URL, Project: t.Repository, Ref: t.Ref, Username: cmp.Or(t.Username, "triagebox"), Token: token, Connection: g.Connection}
	return (&snapshot.Repository{Origin: origin, Rules: t.Source, Owner: os.Geteuid(), Scratch: scratch}).Take(ctx, dest)
}
