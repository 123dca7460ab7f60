package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/inside"
)

// These tools bound their output and confine nothing: that is the sandbox's job.
const (
	maxListed    = 300
	maxReadLines = 400
	maxLineSize  = 400
	maxFileSize  = 16 << 20
)

// resolve finds a path that the model named.
func (c config) resolve(name string) string {
	for seen, actual := range map[string]string{inside.Source: c.source, inside.Work: c.work, inside.Releases: c.releases} {
		if rest, ok := strings.CutPrefix(name+"/", seen+"/"); ok {
			return filepath.Join(actual, rest)
		}
	}
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(c.source, name)
}

// walk visits the regular files under root that match glob, each with the name to cite it by.
func (c config) walk(ctx context.Context, root, glob string, visit func(path, name string) error) error {
	if !strings.Contains(glob, "/") {
		glob = "**/" + cmp.Or(glob, "*")
	}
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a valid glob", glob)
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil || err != nil && path == root:
			return cmp.Or(ctx.Err(), err)
		case entry.IsDir() && entry.Name() == ".git":
			return filepath.SkipDir
		}
		name := strings.TrimPrefix(path, c.source+"/")
		if entry.Type().IsRegular() && (doublestar.MatchUnvalidated(glob, name) || doublestar.MatchUnvalidated(glob, strings.TrimPrefix(path, root+"/"))) {
			return visit(path, name)
		}
		return nil
	})
}

type listArguments struct {
	Path string `json:"path"`
	Glob string `json:"glob"`
}

func (c config) listFiles(ctx context.Context, a listArguments) (string, error) {
	var names []string
	var err error
	if a.Glob == "" {
		names, err = entries(c.resolve(a.Path))
	} else {
		err = c.walk(ctx, c.resolve(a.Path), a.Glob, func(_, name string) error {
			names = append(names, name)
			return nil
		})
	}
	if more := len(names) - maxListed; more > 0 {
		names = append(names[:maxListed], fmt.Sprintf("[%d more; narrow the path or the glob]", more))
	}
	return cmp.Or(strings.Join(names, "\n"), "No files."), err
}

func entries(dir string) ([]string, error) {
	all, err := os.ReadDir(dir)
	names := make([]string, len(all))
	for i, entry := range all {
		names[i] = entry.Name()
		if entry.IsDir() {
			names[i] += "/"
		} else if entry.Type()&fs.ModeSymlink != 0 {
			names[i] += " (link)"
		}
	}
	return names, err
}

type readArguments struct {
	Path  string `json:"path"`
	Start int    `json:"start_line"`
	End   int    `json:"end_line"`
}

func (c config) readFile(_ context.Context, a readArguments) (string, error) {
	data, err := readText(c.resolve(a.Path))
	if err != nil {
		return "", err
	}
	first := max(a.Start, 1)
	var out strings.Builder
	total, last := 0, 0
	for line := range bytes.Lines(data) {
		total++
		if total >= first && total-first < maxReadLines && (a.End <= 0 || total <= a.End) && out.Len() < maxResultSize-2*maxLineSize {
			fmt.Fprintf(&out, "%d\t%s\n", total, clipLine(bytes.TrimRight(line, "\r\n")))
			last = total
		}
	}
	if last == 0 {
		return "", fmt.Errorf("no such lines: the file has %d", total)
	}
	fmt.Fprintf(&out, "[lines %d to %d of %d]", first, last, total)
	return out.String(), nil
}

func readText(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("not a regular file; list a directory with list_files")
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("the file is over %d MiB; take parts of it with run_command", maxFileSize>>20)
	}
	data, err := os.ReadFile(path)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("not a text file; look at it with run_command")
	}
	return data, err
}

func clipLine(line []byte) string {
	if len(line) <= maxLineSize {
		return string(line)
	}
	return fmt.Sprintf("%s [%d more bytes on this line]", line[:maxLineSize], len(line)-maxLineSize)
}
