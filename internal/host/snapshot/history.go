package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
)

// maxTrees bounds the room that a job's other commits take.
const maxTrees = 200

// Tree is the snapshot of another commit.
type Tree struct {
	Info
	Dir  string
	kept bool
}

// Releases lists the tags and branches that the rules call releases, newest first.
func (r *Repository) Releases(ctx context.Context) ([]gitref.Named, error) {
	listed, err := run(ctx, r, couriermsg.Releases, nil, func(repository couriermsg.Repository) couriermsg.Repository { return repository })
	odd := func(n gitref.Named) bool { return gitref.Check(n.Ref) != nil || !gitref.IsID(n.Commit) }
	return slices.DeleteFunc(listed[:min(len(listed), couriermsg.MaxReleases)], odd), err
}

// History passes on, unread, a list of commits, each with its parents.
func (r *Repository) History(ctx context.Context, query gitref.Query, out io.Writer) error {
	_, err := run(ctx, r, couriermsg.History, out, func(repository couriermsg.Repository) couriermsg.HistoryRequest {
		return couriermsg.HistoryRequest{Repository: repository, Query: query}
	})
	return err
}

func run[Request, Reply any](ctx context.Context, r *Repository, e couriermsg.Errand[Request, Reply], out io.Writer, request func(couriermsg.Repository) Request) (reply Reply, err error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	c, err := start(r, e, true, out)
	if err != nil {
		return reply, err
	}
	defer c.stop()
	return c.Run(ctx, request(c.repository))
}

// Tree returns the files of a branch, a tag or a commit, in a directory under Trees. Unless it is kept, a
// tree lasts until the next one that is not.
func (r *Repository) Tree(ctx context.Context, ref string, keep bool) (Tree, error) {
	r.treesTurn.Lock()
	defer r.treesTurn.Unlock()
	i := slices.IndexFunc(r.trees, func(t Tree) bool { return t.Commit == ref })
	if i < 0 {
		if old := slices.IndexFunc(r.trees, func(t Tree) bool { return !t.kept }); old >= 0 && !keep {
			_ = os.RemoveAll(r.trees[old].Dir) // what stays goes with the job
			r.trees = slices.Delete(r.trees, old, old+1)
		}
		t, err := r.newTree(ctx, ref)
		if err != nil {
			return t, err
		}
		i, r.trees = len(r.trees), append(r.trees, t)
	}
	r.trees[i].kept = r.trees[i].kept || keep
	return r.trees[i], nil
}

func (r *Repository) newTree(ctx context.Context, ref string) (t Tree, err error) {
	if err := gitref.Check(ref); err != nil {
		return t, fmt.Errorf("%w: %w", couriermsg.ErrNoRef, err)
	}
	if len(r.trees) >= maxTrees {
		return t, errors.New("this job has read too many other commits")
	}
	r.made++
	t.Dir = filepath.Join(r.Trees, fmt.Sprint(r.made))
	if err := errors.Join(os.Mkdir(t.Dir, 0o755), os.Lchown(t.Dir, r.Owner, r.Owner)); err != nil {
		return t, err
	}
	t.Info, err = r.take(ctx, couriermsg.SnapshotRequest{Ref: ref, Other: true}, t.Dir)
	return t, err
}
