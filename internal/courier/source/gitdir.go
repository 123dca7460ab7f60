package source

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// leaveGitDir makes the fetched repository a usable .git for the sandbox's user. It has no remote,
// and the credential was only ever in git's environment. Git must not run on it afterwards.
func leaveGitDir(ctx context.Context, t *tree, m module) error {
	for _, args := range [][]string{{"update-ref", "--no-deref", "HEAD", m.commit}, {"read-tree", m.commit}} {
		in := invocation{repo: m.repo, args: args, settings: []setting{{"core.logAllRefUpdates", "false"}}}
		if _, err := in.output(ctx); err != nil {
			return fmt.Errorf("prepare the history: %w", err)
		}
	}
	return filepath.WalkDir(m.repo.dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o755)
		if !entry.IsDir() {
			mode = 0o644
			if t.grow(info.Size()) != nil {
				return fmt.Errorf("the source with its history is larger than %s: raise source.max_size, or turn source.history off", t.maxSize)
			}
		}
		return os.Chmod(name, mode)
	})
}
