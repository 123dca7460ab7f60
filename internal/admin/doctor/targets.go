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
			err := e.withCode(ctx, t, "", os.Geteuid(), func(_ string, info snapshot.Info) error {
				e.add(Check{ID: id, Status: OK, Items: info.Notices,
					Detail: fmt.Sprintf("%s: %s at %s is %.12s, with %d files", t.Name, t.Repository, t.Ref, info.Commit, info.Files)})
				return nil
			})
			if err != nil {
				e.note(id, Failed, t.Name+": "+err.Error(), "check the target's repository, ref and username, and that "+t.TokenFile+" holds a deploy token with read_repository")
			}
		}
	}
}

// withCode takes a snapshot as a job would, of the checkout if one is named, and else of the target. It is
// empty for code that only a job's token can read.
func (e *exam) withCode(ctx context.Context, t policy.Target, checkout string, owner int, use func(dir string, info snapshot.Info) error) error {
	dir, err := os.MkdirTemp(cmp.Or(e.Getenv("TMPDIR"), "/var/tmp"), "triagebox-doctor-") // /tmp is often held in memory
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	dest := filepath.Join(dir, "src")
	if err := errors.Join(os.Mkdir(dest, 0o755), os.Chown(dest, owner, -1)); err != nil {
		return err
	}
	r := snapshot.Repository{Rules: t.Source, Owner: owner, Scratch: filepath.Join(dir, "scratch"), Skip: append(e.policy.CredentialFiles(), e.policy.StateDir, dir)}
	switch g := e.policy.GitLab; {
	case checkout != "":
		r.Dir, err = filepath.Abs(checkout)
	case t.TokenFile == "" || e.gitLabDown:
		return use(dest, snapshot.Info{})
	default:
		r.Origin = snapshot.Origin{BaseURL: g.URL, Project: t.Repository, Ref: t.Ref, Username: cmp.Or(t.Username, "triagebox"), Connection: g.Connection}
		r.Token, err = policy.ReadSecret(t.TokenFile)
	}
	if err != nil {
		return err
	}
	info, err := r.Take(ctx, dest)
	if err != nil {
		return err
	}
	return use(dest, info)
}
