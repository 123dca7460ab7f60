package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"triagebox/internal/inside"
)

// workName is the name from /work of a path that the model wrote. One in /src stands for its copy.
func (c config) workName(written string) (string, error) {
	name := filepath.Clean(written)
	for _, root := range []string{c.work, inside.Work, inside.Source} {
		if rest, ok := strings.CutPrefix(name, root+"/"); ok {
			name = rest
			break
		}
	}
	if !filepath.IsLocal(name) || name == "." {
		return "", errors.New("name a file inside /work")
	}
	return name, nil
}

type writeArguments struct {
	Path    string  `json:"path"`
	Content *string `json:"content"`
}

func (c config) writeFile(_ context.Context, a writeArguments) (string, error) {
	name, err := c.workName(a.Path)
	if err != nil {
		return "", err
	}
	path := filepath.Join(c.work, name)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", errors.New("that is not a regular file") // opening a pipe would wait for ever
	}
	if a.Content == nil {
		return "", errors.New("give the content")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	// A new file has the mode that a replay gives it.
	if err := os.WriteFile(path, []byte(*a.Content), 0o755); err != nil {
		return "", err
	}
	return fmt.Sprintf("Wrote %d bytes to %s/%s.", len(*a.Content), inside.Work, name), nil
}

type editArguments struct {
	Path string  `json:"path"`
	Old  string  `json:"old_text"`
	New  *string `json:"new_text"`
}

func (c config) editFile(ctx context.Context, a editArguments) (string, error) {
	name, data, err := c.workFile(a.Path)
	if err != nil {
		return "", err
	}
	if a.Old == "" || a.New == nil {
		return "", errors.New("give old_text and new_text; write_file makes a whole file")
	}
	content, old, replacement := string(data), a.Old, *a.New
	if strings.Contains(content, "\r\n") && (!strings.Contains(content, old) || !strings.Contains(old, "\n")) {
		// read_file shows no carriage returns, so the model writes none.
		crlf := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		old, replacement = crlf.Replace(old), crlf.Replace(replacement)
	}
	switch n := strings.Count(content, old); {
	case n == 0:
		return "", fmt.Errorf("old_text is not in %s/%s: read the lines there, and copy them with their tabs and spaces", inside.Work, name)
	case n > 1:
		return "", fmt.Errorf("old_text occurs %d times: add the lines around it until it occurs once", n)
	}
	before, after, _ := strings.Cut(content, old)
	path := filepath.Join(c.work, name)
	if err := os.WriteFile(path, []byte(before+replacement+after), 0); err != nil {
		return "", err
	}
	const around = 2
	line := strings.Count(before, "\n") + 1
	shown, _ := c.readFile(ctx, readArguments{path, line - around, line + strings.Count(replacement, "\n") + around}) // it may be empty now
	return fmt.Sprintf("Edited %s/%s.\n%s", inside.Work, name, shown), nil
}
