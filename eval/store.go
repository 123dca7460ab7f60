package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
)

// store provides repositories and their trees.
type store struct {
	clones, cache, remote string
	// database replaces the commit of the Go database, if set.
	database string
}

// repository is the path of a git directory.
type repository string

// open returns a repository that has the commit and its parents.
func (s *store) open(ctx context.Context, name, commit string) (repository, error) {
	if s.clones != "" {
		r, ok := findClone(s.clones, name)
		if !ok {
			return "", fmt.Errorf("%s has no clone of %s: clone it to %s", s.clones, name, filepath.Join(s.clones, name))
		}
		if !r.has(ctx, commit) {
			return "", fmt.Errorf("%s lacks the commit %s: fetch it there", r, commit)
		}
		return r, nil
	}
	r := repository(filepath.Join(s.cache, "clones", name+".git"))
	// A ref marks each finished fetch, which the presence of a commit alone doesn't show.
	ref := "refs/eval/" + commit
	if r.has(ctx, ref) {
		return r, nil
	}
	if err := os.MkdirAll(string(r), 0o755); err != nil {
		return "", err
	}
	if _, err := r.git(ctx, "init", "--quiet", "--bare"); err != nil {
		return "", err
	}
	if _, err := r.git(ctx, "fetch", "--quiet", "--depth=2", "--", s.remote+"/"+name, commit+":"+ref); err != nil {
		return "", fmt.Errorf("clone %s (without a network, give a folder of clones as CLONES): %w", name, err)
	}
	return r, nil
}

// findClone tries the usual names for a clone of owner/name. The git directory is
// the folder itself or lies directly inside it.
func findClone(folder, name string) (repository, bool) {
	names := []string{name}
	for _, separator := range []string{"+", "_", "__", "-"} {
		names = append(names, strings.Replace(name, "/", separator, 1))
	}
	for _, candidate := range append(names, path.Base(name)) {
		dir := filepath.Join(folder, candidate)
		places := []string{dir, dir + ".git"}
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			places = append(places, filepath.Join(dir, entry.Name()), filepath.Join(dir, entry.Name(), ".git"))
		}
		for _, place := range places {
			if exists(filepath.Join(place, "HEAD")) && exists(filepath.Join(place, "objects")) {
				return repository(place), true
			}
		}
	}
	return "", false
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func (r repository) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", append([]string{"--git-dir", string(r)}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0")
	return cmd
}

func (r repository) git(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := r.command(ctx, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

func (r repository) has(ctx context.Context, commit string) bool {
	_, err := r.git(ctx, "cat-file", "-e", commit+"^{commit}")
	return err == nil
}

// tree returns a directory with the commit's files, and keeps it for the next run.
func (s *store) tree(ctx context.Context, r repository, commit string) (string, error) {
	dir := filepath.Join(s.cache, "trees", commit)
	if exists(dir) {
		return dir, nil
	}
	if err := r.extract(ctx, commit, dir+".part"); err != nil {
		return "", err
	}
	return dir, os.Rename(dir+".part", dir)
}

// extract writes a commit's regular files into a fresh dir. It reads the objects
// itself, so that no filter or export rule of the project takes effect.
func (r repository) extract(ctx context.Context, commit, dir string) error {
	listing, err := r.git(ctx, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return err
	}
	var requests strings.Builder
	var names []string
	for entry := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); len(fields) == 3 && strings.HasPrefix(fields[0], "100") {
			requests.WriteString(fields[2] + "\n")
			names = append(names, name)
		}
	}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	cmd := r.command(ctx, "cat-file", "--batch")
	cmd.Stdin = strings.NewReader(requests.String())
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	objects := bufio.NewReader(stdout)
	for _, name := range names {
		if err = writeObject(root, name, objects); err != nil {
			_ = stdout.Close()
			break
		}
	}
	return errors.Join(err, cmd.Wait())
}

func writeObject(root *os.Root, name string, objects *bufio.Reader) error {
	header, err := objects.ReadString('\n')
	if err != nil {
		return fmt.Errorf("extract %s: %w", name, err)
	}
	if strings.HasSuffix(header, " missing\n") {
		fmt.Fprintf(os.Stderr, "eval: the clone lacks the content of %s, which is left out\n", name)
		return nil
	}
	size, err := strconv.Atoi(strings.TrimSpace(header[strings.LastIndexByte(header, ' ')+1:]))
	if err != nil {
		return fmt.Errorf("extract %s: %w", name, err)
	}
	data := make([]byte, size+1) // a newline follows each object
	if _, err := io.ReadFull(objects, data); err != nil {
		return fmt.Errorf("extract %s: %w", name, err)
	}
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	return root.WriteFile(name, data[:size], 0o644)
}
