package replay

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

// Each file takes a sandbox to read, and stays in memory.
const maxFiles, maxFileBytes = 100, 32 << 20

// Files remembers what ReadFile has read in a job. The zero value is ready.
type Files struct {
	mu    sync.Mutex
	read  map[[2]string][]byte // nil for a file that isn't there
	bytes int
}

// ReadFile returns a dependency's file as a fresh sandbox sees it, so no agent can have changed it. The
// name is absolute, or counts from /work or from "~". The error is fs.ErrNotExist if it names none.
func (r Runner) ReadFile(ctx context.Context, commit, name string) ([]byte, error) {
	if rest, ok := strings.CutPrefix(strings.Replace(name, "$HOME/", "~/", 1), "~/"); ok {
		name = inside.Home + "/" + rest
	}
	f, key := cmp.Or(r.Files, &Files{}), [2]string{commit, name}
	f.mu.Lock()
	defer f.mu.Unlock()
	data, known := f.read[key]
	if !known && name != "" {
		if len(f.read) >= maxFiles || f.bytes >= maxFileBytes {
			return nil, errors.New("this job has looked up too many files outside the source")
		}
		var err error
		if data, err = r.readFile(ctx, commit, name); err != nil {
			return nil, err
		}
		if f.read == nil {
			f.read = map[[2]string][]byte{}
		}
		f.read[key], f.bytes = data, f.bytes+len(data)
	}
	if data == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return data, nil
}

func (r Runner) readFile(ctx context.Context, commit, name string) ([]byte, error) {
	step := guestmsg.Replay{Read: name, Signal: rand.Text()}
	input, _ := json.Marshal(step) // it always marshals
	ctx, cancel := context.WithTimeoutCause(ctx, r.Job.Agent.ReplayTimeout.Duration, errors.New("it took longer than agent.replay_timeout"))
	defer cancel()
	var output bounded
	end, err := r.Sandbox(ctx, workermsg.Run{Purpose: "a cited dependency", Commit: commit, SkipBuild: r.Job.NoEnvironment != "", Input: input}, &output)
	if err == nil && end.Problem != "" && !end.NoEnvironment {
		err = errors.New(end.Problem)
	}
	if err != nil {
		return nil, fmt.Errorf("can't look for %q among the dependencies: %w", text.Clip(name, 200), err)
	}
	if data, ok := bytes.CutPrefix(output, []byte(step.Signal)); ok && end.ExitCode == 0 {
		return data, nil
	}
	return nil, nil
}

// bounded takes as much as the step may print.
type bounded []byte

func (b *bounded) Write(p []byte) (int, error) {
	if len(*b)+len(p) > guestmsg.MaxRead+1024 {
		return 0, errors.New("the file is too large")
	}
	*b = append(*b, p...)
	return len(p), nil
}
