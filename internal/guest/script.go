// Package guest is the part of triagebox that runs as a step inside the sandbox: it starts scripts and
// replays, and packs and unpacks artifacts. It has no more rights than the job, and the host trusts none of
// its output.
package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
)

// prelude gives a script the options that it has on any runner.
const prelude = `trap 'exit 143' TERM; case "$(set -o)" in *pipefail*) set -o pipefail;; esac; set -e; `

// RunScript becomes the shell. It returns only if that fails.
func RunScript(stdin io.Reader) error {
	var script guestmsg.Script
	if err := json.NewDecoder(stdin).Decode(&script); err != nil {
		return fmt.Errorf("can't read the script: %w", err)
	}
	return runScript(script)
}

func runScript(script guestmsg.Script) error {
	if err := apply(script.Files); err != nil {
		return err
	}
	shell, err := Shell()
	if err != nil {
		return err
	}
	for _, variable := range script.Env {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("can't set the variable %q: %w", name, err)
		}
	}
	body, err := hold([]byte(prelude + script.Body + "\n"))
	if err != nil {
		return err
	}
	return become(shell, body)
}

// hold keeps data in memory for the next program, and returns its path. So a step starts on a full disk too.
func hold(data []byte) (string, error) {
	fd, err := unix.MemfdCreate("script", 0)
	if err == nil {
		_, err = unix.Pwrite(fd, data, 0)
	}
	if err != nil {
		return "", fmt.Errorf("can't hold the script: %w", err)
	}
	return fmt.Sprintf("/proc/self/fd/%d", fd), nil
}

// become replaces this process. The program gets no input, and one pipe keeps the lines of its two streams in order.
func become(args ...string) error {
	null, err := unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Dup3(null, 0, 0), unix.Dup3(1, 2, 0)); err != nil {
		return err
	}
	return fmt.Errorf("can't start %s: %w", args[0], unix.Exec(args[0], args, os.Environ()))
}

// Shell is the one shell of scripts, the agent's commands and replays: bash where the image has it, else sh.
func Shell() (string, error) {
	for _, name := range []string{"bash", "/bin/bash", "sh", "/bin/sh"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("the image has neither bash nor sh: add one, or choose another in sandbox.image")
}

func apply(files []guestmsg.File) error {
	for _, f := range files {
		var err error
		if f.Delete {
			if err = os.Remove(f.Path); errors.Is(err, fs.ErrNotExist) {
				err = nil
			}
		} else if err = os.MkdirAll(filepath.Dir(f.Path), 0o755); err == nil {
			// A file that exists keeps its mode. A new one may be a script that the command calls by name.
			err = os.WriteFile(f.Path, f.Data, 0o755)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
