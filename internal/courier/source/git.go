package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/text"
)

// A setting is one entry of git's configuration.
type setting struct{ key, value string }

// A repository is a git directory that this package made.
type repository struct{ dir string }

// newRepository writes what git init would, less the hooks.
func newRepository(dir string, sha256 bool) (*repository, error) {
	config := "[core]\n\trepositoryformatversion = 0\n"
	if sha256 {
		config = "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "objects"), 0o700),
		os.MkdirAll(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600),
	)
	if err != nil {
		return nil, fmt.Errorf("make a git directory: %w", err)
	}
	return &repository{dir: dir}, nil
}

// An invocation is one run of git.
type invocation struct {
	args []string
	// repo is nil for a command that needs no repository.
	repo *repository
	// settings travel in the environment, which unlike the arguments other users can't read.
	settings []setting
	input    string
	// maxFileSize, if set, bounds each file that git writes.
	maxFileSize uint64
}

// environment inherits nothing, so no proxy, credential helper or trace of the host's applies.
func (in invocation) environment() []string {
	env := []string{
		"PATH=" + os.Getenv("PATH"), "HOME=/dev/null", "LC_ALL=C",
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=http:https", "GIT_NO_REPLACE_OBJECTS=1",
		fmt.Sprintf("GIT_CONFIG_COUNT=%d", len(in.settings)),
	}
	for i, s := range in.settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, s.key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, s.value))
	}
	if in.repo == nil {
		return append(env, "GIT_DIR=/dev/null")
	}
	return append(env, "GIT_DIR="+in.repo.dir)
}

// stream runs git and hands its output to read, which must read to the end or fail.
func (in invocation) stream(ctx context.Context, read func(*bufio.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, "git", in.args...)
	cmd.Env, cmd.Stdin = in.environment(), strings.NewReader(in.input)
	stderr := &text.Ends{Tail: 4096} // git gives its reason last
	cmd.Stderr = stderr
	// Git's helpers hold the connection, so the whole group must go.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("checking out the source needs git 2.31 or later: install the git package: %w", err)
	}
	if in.maxFileSize > 0 {
		err = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: in.maxFileSize, Max: in.maxFileSize}, nil)
	}
	if err == nil {
		err = read(bufio.NewReaderSize(stdout, bufferSize))
	}
	if err != nil {
		cancel()
	}
	waitErr := cmd.Wait()
	if waitErr != nil && (err == nil || cmd.ProcessState.ExitCode() > 0) {
		return &gitError{command: in.args[0], stderr: strings.TrimSpace(stderr.String()), err: waitErr}
	}
	return err
}

// output runs a command that prints little.
func (in invocation) output(ctx context.Context) (string, error) {
	const limit = 32 << 20
	var out []byte
	err := in.stream(ctx, func(r *bufio.Reader) (err error) {
		if out, err = io.ReadAll(io.LimitReader(r, limit)); len(out) == limit {
			return fmt.Errorf("git %s printed more than %d bytes", in.args[0], limit)
		}
		return err
	})
	return string(out), err
}

// A gitError is a run of git that failed.
type gitError struct {
	command, stderr string
	err             error
}

func (e *gitError) Error() string { return fmt.Sprintf("git %s: %v: %q", e.command, e.err, e.stderr) }
