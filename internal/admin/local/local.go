// Package local runs a job on this host, without a runner, and hands its results to whoever asked.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"triagebox/internal/admin/drill/junit"
	"triagebox/internal/dossier"
	"triagebox/internal/host/job"
	"triagebox/internal/worker/workermsg"
)

// resultFiles is every file that a job's results may hold.
func resultFiles() []string {
	return append(workermsg.Files(), job.AuditFile, job.TranscriptFile, dossier.PageFile, dossier.EnvelopeFile, junit.File)
}

// Run takes one job from start to end, and copies its results to outDir if that is set.
func Run(ctx context.Context, desc job.Description, step job.Step, outDir string, log io.Writer) (job.Dir, error) {
	if outDir == "" {
		return RunInto(ctx, desc, step, nil, log)
	}
	out, err := OpenOut(outDir)
	if err != nil {
		return job.NewDir(desc.Policy.StateDir), err
	}
	defer out.Close()
	return RunInto(ctx, desc, step, out, log)
}

// RunInto is Run with an open directory, or none.
func RunInto(ctx context.Context, desc job.Description, step job.Step, out *os.Root, log io.Writer) (d job.Dir, err error) {
	desc.Attached, d = true, job.NewDir(desc.Policy.StateDir)
	if err := onlyResults(out); err != nil {
		return d, err
	}
	if err = d.Start(ctx, desc, log); err == nil {
		err = d.Run(ctx, step, 0, log)
	}
	if out != nil && d.Sealed() {
		if copyErr := copyResults(d.Results(), out); copyErr != nil {
			err = errors.Join(err, fmt.Errorf("can't copy the results, which this host keeps in %s: %w", d.Results(), copyErr))
		}
	}
	return d, errors.Join(err, d.Remove(ctx))
}

// OpenOut opens an output directory, and makes it if it is missing. Root writes only through the handle: the
// name may be another user's to swap for a link.
func OpenOut(dir string) (*os.Root, error) {
	out, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		out, err = makeOut(filepath.Clean(dir))
	}
	if err != nil {
		return nil, fmt.Errorf("can't use the output directory: %w", err)
	}
	return out, nil
}

func makeOut(dir string) (*os.Root, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return nil, err
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	return OpenIn(parent, filepath.Base(dir))
}

// OpenIn opens a directory in another, and makes it if it is missing. No link leads it out of the parent.
func OpenIn(parent *os.Root, name string) (_ *os.Root, err error) {
	if err = parent.Mkdir(name, 0o700); err == nil {
		uid, gid := caller()
		err = parent.Lchown(name, uid, gid)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return parent.OpenRoot(name + "/.") // with the dot, a FIFO of that name fails and doesn't block
}

// onlyResults refuses a directory with other files in it before any work is done, since they would make
// `verify` fail. Earlier results stay until new ones replace them.
func onlyResults(out *os.Root) error {
	if out == nil {
		return nil
	}
	entries, err := fs.ReadDir(out.FS(), ".")
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return !slices.Contains(resultFiles(), e.Name()) }); i >= 0 {
		return fmt.Errorf("the output directory %s holds %q, which is not a result of triagebox: name a new or empty directory", out.Name(), entries[i].Name())
	}
	return err
}

func copyResults(from string, out *os.Root) (err error) {
	for _, name := range resultFiles() {
		f, openErr := os.Open(filepath.Join(from, name))
		if errors.Is(openErr, fs.ErrNotExist) {
			err = errors.Join(err, out.RemoveAll(name)) // an earlier job's
		} else if err = errors.Join(err, openErr); openErr == nil {
			err = errors.Join(err, Write(out, name, f), f.Close())
		}
	}
	return err
}

// Write makes a new file in place of whatever has the name, so it never writes through a link. Whoever used
// sudo owns it.
func Write(out *os.Root, name string, content io.Reader) error {
	if err := out.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	f, err := out.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chown(caller()), f.Close())
}

// caller is whoever used sudo, or else the ids that change no owner.
func caller() (uid, gid int) {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if uidErr != nil || gidErr != nil {
		return -1, -1
	}
	return uid, gid
}
