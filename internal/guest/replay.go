package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
)

// Strict makes the policy's fetch or build end at its first command that fails.
const Strict = `case "$(set -o)" in *pipefail*) set -o pipefail;; esac; set -e`

// RunReplay patches and builds the tree, and becomes the reproducer's shell. It returns only if something
// before that fails: with the build's exit code, or with an error.
func RunReplay(stdin io.Reader) (exitCode int, err error) {
	var r guestmsg.Replay
	if err := json.NewDecoder(stdin).Decode(&r); err != nil {
		return 0, fmt.Errorf("can't read the replay: %w", err)
	}
	if r.Read != "" {
		return 0, show(r)
	}
	if !r.Resumed {
		if err := apply(r.Patch); err != nil {
			return 0, err
		}
		if r.Setup != "" {
			return 0, resumeAfterSetup(r)
		}
	}
	shell, err := Shell()
	if err != nil {
		return 0, err
	}
	if r.Build != "" {
		signal(r, guestmsg.ReplayProgress{Building: true})
		build := exec.Command(shell, "-c", Strict+"\n"+r.Build)
		build.Stdout, build.Stderr = os.Stdout, os.Stdout
		err := build.Run()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			return max(failed.ExitCode(), 1), nil
		} else if err != nil {
			return 0, err
		}
	}
	progress := guestmsg.ReplayProgress{Overwritten: overwritten(r.Patch)}
	for _, f := range r.Files { // in another commit's tree, the name may be a link's or a directory's
		if info, err := os.Lstat(f.Path); err == nil && !info.Mode().IsRegular() {
			_ = os.RemoveAll(f.Path) // writing it reports a failure
		}
	}
	if err := apply(r.Files); err != nil {
		return 0, err
	}
	signal(r, progress)
	return 0, become(shell, "-c", r.Command)
}

// show prints a dependency's file. What is the source's own, or differs between sandboxes, is none.
func show(r guestmsg.Replay) error {
	name, err := filepath.Abs(r.Read)
	if err == nil {
		name, err = filepath.EvalSymlinks(name)
	}
	if err != nil {
		return err
	}
	under := func(dir string) bool { return strings.HasPrefix(name, dir+"/") }
	own, _ := os.Lstat(strings.Replace(name, inside.Work, inside.Source, 1))
	if own != nil && under(inside.Work) || slices.ContainsFunc([]string{inside.Source, "/proc", "/sys", "/dev", "/etc", "/opt/triagebox"}, under) {
		return fmt.Errorf("%s is no dependency's file", name)
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > guestmsg.MaxRead {
		return fmt.Errorf("%s is not a regular file of at most %d MiB", name, guestmsg.MaxRead>>20)
	}
	data, err := os.ReadFile(name)
	if err == nil {
		_, err = os.Stdout.Write(append([]byte(r.Signal), data...))
	}
	return err
}

func resumeAfterSetup(r guestmsg.Replay) error {
	r.Resumed = true
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	rest, err := hold(data)
	if err != nil {
		return err
	}
	resume := "exec " + guestmsg.Quote(guestmsg.Args("replay")...) + " <" + rest
	return runScript(guestmsg.Script{Body: guestmsg.WithSetup(r.Setup, inside.Work) + resume})
}

func signal(r guestmsg.Replay, progress guestmsg.ReplayProgress) {
	line, _ := json.Marshal(progress) // it always marshals
	fmt.Printf("%s%s\n", r.Signal, line)
}

func overwritten(patch []guestmsg.File) (changed []int) {
	for i, f := range patch {
		if data, err := os.ReadFile(f.Path); (err != nil) != f.Delete || !bytes.Equal(data, f.Data) {
			changed = append(changed, i)
		}
	}
	return changed
}
