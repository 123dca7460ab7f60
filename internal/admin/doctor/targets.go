package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"triagebox/internal/host/snapshot"
	"triagebox/internal/policy"
)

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
