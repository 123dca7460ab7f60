package guest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
)

// RunReplay patches and builds the tree, and becomes the reproducer's shell. It returns only if something
// before that fails: with the build's exit code, or with an error.
func RunReplay(stdin io.Reader) (exitCode int, err error) {
	var r guestmsg.Replay
	if err := json.NewDecoder(stdin).Decode(&r); err != nil {
		return 0, fmt.Errorf("can't read the replay: %w", err)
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
		build := exec.Command(shell, "-ec", r.Build)
		build.Stdout, build.Stderr = os.Stdout, os.Stdout
		err := build.Run()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			return max(failed.ExitCode(), 1), nil
		} else if err != nil {
			return 0, err
		}
	}
	progress := guestmsg.ReplayProgress{Overwritten: overwritten(r.Patch)}
	if err := apply(r.Files); err != nil {
		return 0, err
	}
	signal(r, progress)
	return 0, become(shell, "-c", r.Command)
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
