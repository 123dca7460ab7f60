// Package attachment opens documents and archives. It runs only inside a sandbox and needs nothing of the
// image. Each file gets a process of its own, with a limit on time and memory, so that one spoils only itself.
package attachment

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"triagebox/internal/document"
	"triagebox/internal/report"
)

// Limits on one file.
const (
	maxTime   = 15 * time.Second
	maxMemory = 192 << 20
)

// exitMemory is the exit code of a process that went over maxMemory.
const exitMemory = 3

// contents is what one file holds.
type contents struct {
	document.Opened
	// Listing has a line for each member of an archive.
	Listing []string `json:"listing,omitempty"`
}

// OpenAll is the step that runs before the agent. It reads a list of files, and writes a line for each.
func OpenAll(ctx context.Context, in io.Reader, out io.Writer) error {
	var files []report.File
	if err := json.NewDecoder(in).Decode(&files); err != nil {
		return err
	}
	for _, f := range files {
		if err := json.NewEncoder(out).Encode(openApart(ctx, f, "", maxTime).Opened); err != nil {
			return err
		}
	}
	return nil
}

// openApart has another process open f, and unpack it into dir if that is set.
func openApart(ctx context.Context, f report.File, dir string, limit time.Duration) (c contents) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	self, err := os.Executable()
	if err == nil {
		child := exec.CommandContext(ctx, self, "guest", "open-one", "--", f.Name, dir)
		child.Stdin = bytes.NewReader(f.Data)
		var answer []byte
		if answer, err = child.Output(); err == nil {
			err = json.Unmarshal(answer, &c)
		}
	}
	exit, ended := errors.AsType[*exec.ExitError](err)
	switch c.Name = f.Name; {
	case err == nil:
	case ctx.Err() != nil:
		c.Problem = fmt.Sprintf("opening it took over %v", limit)
	case ended && (exit.ExitCode() == exitMemory || !exit.Exited()):
		c.Problem = "opening it takes too much memory"
	case ended:
		c.Problem = "it is damaged"
	default:
		c.Problem = "it could not be opened: " + err.Error()
	}
	return c
}

// OpenOne is the process that openApart starts. It ends the process if that grows too large.
func OpenOne(name, dir string) error {
	debug.SetMaxStack(16 << 20)
	debug.SetMemoryLimit(maxMemory / 2)
	go func() {
		heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(10 * time.Millisecond) {
			if metrics.Read(heap); heap[0].Value.Uint64() > maxMemory {
				os.Exit(exitMemory)
			}
		}
	}()
	data, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	out := os.Stdout
	os.Stdout = os.Stderr // the PDF library prints remarks
	return json.NewEncoder(out).Encode(open(name, data, dir))
}

// Open reads a document or an archive in this process, with no limit on time or memory. It is for measuring.
func Open(data []byte) document.Opened { return open("file", data, "").Opened }

func open(name string, data []byte, dir string) contents {
	kind := document.KindOf(data)
	if kind.IsDocument() && (dir == "" || kind == document.PDF) {
		return contents{Opened: readDocument(kind, data)}
	}
	return readArchive(name, data, dir)
}

func readDocument(kind document.Kind, data []byte) document.Opened {
	var p page
	read := p.readDOCX
	if kind == document.PDF {
		read = p.readPDF
	}
	if err := read(data); err != nil {
		p.Problem = err.Error()
	}
	if p.Text = p.markdown(); p.Text == "" && p.Problem == "" {
		p.Problem = "it holds no text"
	}
	return p.Opened
}
