// Package snapshot has a courier turn a commit on GitLab, or a local directory, into a tree of files.
// Root runs no git: it opens what the courier may read, and takes over what the courier wrote.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"triagebox/internal/confine"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
	"triagebox/internal/host/adopt"
	"triagebox/internal/host/errand"
	"triagebox/internal/policy"
	"triagebox/internal/text"
	"triagebox/internal/upstream"
)

// Origin is a local directory if Dir is set, else a project on the GitLab at BaseURL.
type Origin struct {
	Dir string

	BaseURL, Project string
	// Commit wins over Ref. With neither, the project's default branch is taken, or the directory as it is.
	Ref, Commit string
	// Before, if it is set, hides all that came later: a ref stands for the commit that it had then.
	Before time.Time
	// Username is empty for a job token.
	Username, Token string
	Connection      policy.Connection
}

// Info describes a snapshot.
type Info = couriermsg.SnapshotInfo

// Repository makes the snapshots of one origin, one at a time.
type Repository struct {
	Origin
	Rules policy.Source
	// Owner is the uid and gid of every file.
	Owner int
	// Scratch is for this repository alone, on the same file system as its snapshots. It is made if it is
	// missing, in a directory that only the caller can enter.
	Scratch string
	// Trees is the directory for the trees of other commits.
	Trees string
	// Skip lists paths that are left out of a local directory, such as the job's output.
	Skip []string
	// Job is the name of the job that it serves, if any.
	Job string

	turn sync.Mutex
	// uid is that of its couriers, which share Scratch.
	uid   int
	early *call[couriermsg.SnapshotRequest, Info]

	treesTurn sync.Mutex
	trees     []Tree
	made      int
}

// Prepare starts the courier for Take, so that it confines itself while the caller does other work.
// It reads nothing yet.
func (r *Repository) Prepare() {
	r.turn.Lock()
	go func() {
		defer r.turn.Unlock()
		r.early, _ = start(r, couriermsg.Snapshot, r.needsGit(r.Ref), nil) // Take meets the error again
	}()
}

// Close ends the courier that Prepare started, if Take has not used it.
func (r *Repository) Close() {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.early != nil {
		r.early.Close()
		r.early.stop()
		r.early = nil
	}
}

// Take fills the empty directory dest with the origin's tree.
func (r *Repository) Take(ctx context.Context, dest string) (Info, error) {
	if r.Commit != "" && !gitref.IsID(strings.ToLower(r.Commit)) {
		return Info{}, fmt.Errorf("%w: %.80q is not a full commit id", couriermsg.ErrNoRef, r.Commit)
	}
	return r.take(ctx, couriermsg.SnapshotRequest{Ref: cmp.Or(r.Commit, r.Ref)}, dest)
}

func (r *Repository) take(ctx context.Context, request couriermsg.SnapshotRequest, dest string) (info Info, err error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	c := r.early
	if r.early = nil; c == nil {
		if c, err = start(r, couriermsg.Snapshot, r.needsGit(request.Ref), nil); err != nil {
			return info, err
		}
	}
	defer c.stop()
	tree := filepath.Join(r.Scratch, couriermsg.TreeDir)
	defer os.RemoveAll(tree)
	request.Repository = c.repository
	if info, err = c.Run(ctx, request); err != nil {
		return Info{}, err
	}
	if !gitref.IsID(strings.TrimPrefix(info.Commit, "sha256:")) || !gitref.IsID(info.TreeDigest) {
		return Info{}, errors.New("the courier named no commit")
	}
	info.Ref = text.Line(info.Ref, 255)
	return info, adopt.Tree(tree, dest, r.Owner)
}

func (r *Repository) needsGit(ref string) bool { return r.Dir == "" || ref != "" || !r.Before.IsZero() }

// A call is a courier that waits for its request.
type call[Request, Reply any] struct {
	*errand.Courier[Request, Reply]
	repository couriermsg.Repository
	stop       func()
}

func start[Request, Reply any](r *Repository, e couriermsg.Errand[Request, Reply], withGit bool, out io.Writer) (_ *call[Request, Reply], err error) {
	c := &call[Request, Reply]{repository: couriermsg.Repository{Rules: r.Rules, Before: r.Before, Scratch: r.Scratch}, stop: func() {}}
	// Files count as memory where the state directory is held there.
	o := errand.Options{Job: r.Job, Out: out, Rights: confine.Rights{UID: r.uid, Write: r.Scratch, Memory: 4096*policy.MiB + 2*r.Rules.MaxSize, CPUs: 8}}
	if withGit {
		if c.repository.Git, err = findGit(&o.Rights); err != nil {
			return nil, err
		}
	}
	if r.Dir == "" {
		remote := couriermsg.Remote{BaseURL: r.BaseURL, Project: r.Project, Username: r.Username, Token: r.Token}
		remote.Settings, err = upstream.Load(r.Connection)
		o.Network, c.repository.Remote = true, &remote
	} else {
		o.Files = make([]*os.File, 1)
		o.Files[0], c.repository.Subdir, c.stop, err = serveLocal(r.Dir, append([]string{r.Scratch}, r.Skip...))
	}
	if err != nil {
		return nil, err
	}
	if err = os.MkdirAll(r.Scratch, 0o700); err == nil {
		c.Courier, err = errand.Start(e, o)
	}
	if err != nil {
		c.stop()
		return nil, err
	}
	r.uid = c.Process().Rights.UID
	return c, nil
}

// findGit adds the rights to run git: its own files, its libraries, and their settings.
func findGit(rights *confine.Rights) (path string, err error) {
	if path, err = exec.LookPath("git"); err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("checking out the source needs git 2.31 or later: install the git package: %w", err)
	}
	rights.Programs = true
	rights.Read = []string{"/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/etc/ssl/openssl.cnf", "/etc/gnutls", "/etc/crypto-policies"}
	if prefix := filepath.Dir(filepath.Dir(path)); prefix != "/" && prefix != "/usr" {
		rights.Read = append(rights.Read, prefix)
	}
	return path, nil
}
