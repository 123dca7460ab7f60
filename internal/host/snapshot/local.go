package snapshot

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"triagebox/internal/dirstack"
	"triagebox/internal/host/opener"
)

// serveLocal lets a courier read dir and its git repository, and says where in that repository it lies.
func serveLocal(dir string, skip []string) (socket *os.File, subdir string, stop func(), err error) {
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	var source *os.Root
	if err == nil {
		source, err = os.OpenRoot(dir + "/.")
	}
	if err != nil {
		return nil, "", nil, fmt.Errorf("the source must be a directory that can be read: %w", err)
	}
	tops := []*os.Root{source}
	if git, workTree := findGitDir(dir); git != nil {
		common := follow(git, "commondir", "") // a linked work tree has a HEAD of its own, and shares the rest
		if common == nil {
			common, _ = git.OpenRoot(".")
		}
		tops, subdir = append(tops, git, common), strings.Trim(strings.TrimPrefix(dir, workTree), "/")
	}
	socket, stop, err = opener.Serve(tops, skip)
	return socket, subdir, stop, err
}

// findGitDir returns nil if dir is in no repository.
func findGitDir(dir string) (git *os.Root, workTree string) {
	if _, err := os.Stat(dir + "/objects/pack"); err == nil { // a bare repository
		git, _ = os.OpenRoot(dir + "/.")
		return git, dir
	}
	for workTree = dir; ; workTree = filepath.Dir(workTree) {
		if top, err := os.OpenRoot(workTree + "/."); err == nil {
			if git, _ = top.OpenRoot(".git/."); git == nil {
				git = follow(top, ".git", "gitdir: ")
			}
			_ = top.Close()
		}
		if git != nil || workTree == "/" {
			return git, workTree
		}
	}
}

// follow opens the directory whose path is in a file. It must belong to that file's owner, so that nobody
// can have root open for them what is not theirs.
func follow(dir *os.Root, name, prefix string) *os.Root {
	f, info, err := dirstack.New(dir).Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	data, _ := io.ReadAll(io.LimitReader(f, 4096))
	path, ok := strings.CutPrefix(strings.TrimSpace(string(data)), prefix)
	if !filepath.IsAbs(path) {
		path = dir.Name() + "/" + path
	}
	target, err := os.OpenRoot(path + "/.")
	if err != nil {
		return nil
	}
	opened, err := target.Stat(".")
	if _, noHead := target.Lstat("HEAD"); !ok || err != nil || noHead != nil || owner(opened) != owner(info) {
		_ = target.Close()
		return nil
	}
	return target
}

func owner(info fs.FileInfo) uint32 { return info.Sys().(*syscall.Stat_t).Uid }
