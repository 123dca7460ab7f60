package source

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// headCommit returns HEAD of the repository that holds dir, or "" if there is none that it can read.
// It reads git's files itself, since running git there would obey the repository's configuration.
func headCommit(dir string) string {
	gitDir := findGitDir(dir)
	if gitDir == "" {
		return ""
	}
	// A linked work tree has a HEAD of its own, and shares the refs.
	common := resolveFrom(gitDir, readGitFile(gitDir, "commondir"))
	value := readGitFile(gitDir, "HEAD")
	for range 5 {
		ref, symbolic := strings.CutPrefix(value, "ref: ")
		if !symbolic || CheckRef(ref) != nil {
			break
		}
		if value = readGitFile(common, ref); value == "" {
			value = packedRef(common, ref)
		}
	}
	if !isObjectID(value) {
		return ""
	}
	return value
}

func findGitDir(dir string) string {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return ""
	}
	for ; ; dir = filepath.Dir(dir) {
		if target, ok := strings.CutPrefix(readGitFile(dir, ".git"), "gitdir: "); ok {
			return resolveFrom(dir, target)
		}
		if info, err := os.Stat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			return filepath.Join(dir, ".git")
		}
		if dir == "/" {
			return ""
		}
	}
}

func packedRef(gitDir, ref string) string {
	for line := range strings.Lines(readGitFile(gitDir, "packed-refs")) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); name == ref {
			return id
		}
	}
	return ""
}

func resolveFrom(dir, name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(dir, name)
}

// readGitFile returns "" for anything but a readable regular file.
func readGitFile(dir, name string) string {
	name = filepath.Join(dir, name)
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, 64<<20))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(data))
}
