package attachment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"triagebox/internal/document"
	"triagebox/internal/inside"
	"triagebox/internal/report"
	"triagebox/internal/text"
)

// Command is `triagebox attachment`, which gives any agent what the built-in one has.
func Command(ctx context.Context, path, dir string, out io.Writer) error {
	if self, _ := os.Executable(); self != inside.Binary || os.Geteuid() == 0 {
		return errors.New("attachments are opened only inside a job's sandbox; pass the file to `triagebox triage --report`")
	}
	f, err := Load(path)
	if err != nil {
		return err
	}
	shown, err := Show(ctx, f, dir)
	if err == nil {
		_, err = fmt.Fprintln(out, shown)
	}
	return err
}

// Load reads a file that Show can take.
func Load(path string) (report.File, error) {
	const largest = 32 << 20
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return report.File{}, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > largest {
		return report.File{}, fmt.Errorf("%s is not a regular file of at most %d MiB", path, largest>>20)
	}
	data, err := io.ReadAll(io.LimitReader(f, largest))
	return report.File{Name: filepath.Base(path), Data: data}, err
}

// Show returns a document's text or an archive's listing. If dir is set, it also unpacks an archive there,
// or a DOCX, for its pictures.
func Show(ctx context.Context, f report.File, dir string) (string, error) {
	switch kind := document.KindOf(f.Data); {
	case kind == document.Text || kind == document.RTF:
		return text.Decode(f.Data)
	case kind.Problem() != "":
		return "", fmt.Errorf("%s can't be read: %s", f.Name, kind.Problem())
	case !kind.IsDocument() && !kind.IsArchive():
		return "", fmt.Errorf("%s is neither a document nor an archive (its kind is %q)", f.Name, kind)
	}
	c := openApart(ctx, f, dir, maxTime)
	shown := c.Text
	if c.Listing != nil {
		if shown = strings.Join(c.Listing, "\n"); dir != "" {
			shown = "Unpacked into " + dir + ":\n" + shown
		}
	}
	switch {
	case c.Problem != "" && shown == "":
		return "", fmt.Errorf("%s can't be read: %s", f.Name, c.Problem)
	case c.Problem != "":
		shown = "[Not all of it can be read: " + c.Problem + "]\n" + shown
	}
	return shown, nil
}
