package job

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

	"triagebox/internal/host/dossier"
	"triagebox/internal/host/junit"
	"triagebox/internal/worker/workermsg"
)

// resultFiles is every file that a job's results may hold.
func resultFiles() []string {
	return append(workermsg.Files(), auditFile, transcriptFile, dossier.PageFile, dossier.EnvelopeFile, junit.File)
}

// RunLocal takes one job from start to end on this host, and copies its results to outDir if that is set.
func RunLocal(ctx context.Context, desc Description, step Step, outDir string, log io.Writer) (Dir, error) {
	desc.Attached = true
	d := NewDir(desc.Policy.StateDir)
	if outDir != "" {
		if err := prepareOut(outDir); err != nil {
			return d, err
		}
	}
	err := d.Start(ctx, desc, log)
	if err == nil {
		err = d.Run(ctx, step, 0, log)
	}
	if outDir != "" && d.Sealed() {
		err = errors.Join(err, copyResults(d.Results(), outDir))
	}
	return d, errors.Join(err, d.Remove(ctx))
}

// prepareOut refuses a directory with other files in it before any work is done, since they would make
// `verify` fail. Earlier results stay until new ones replace them.
func prepareOut(dir string) error {
	if err := MakeOut(dir); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return fmt.Errorf("can't use the output directory: %w", err)
	}
	for _, entry := range entries {
		if !slices.Contains(resultFiles(), entry.Name()) {
			return fmt.Errorf("the output directory %s holds %q, which is not a result of triagebox: name a new or empty directory", dir, entry.Name())
		}
	}
	return nil
}

// MakeOut makes an output directory that is missing.
func MakeOut(dir string) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("can't use the output directory: %w", err)
	}
	return GiveToCaller(dir)
}

func copyResults(from, to string) error {
	for _, name := range resultFiles() {
		// Removing first drops a stale advisory, and keeps root from writing through a planted link.
		if err := os.Remove(filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.CopyFS(to, os.DirFS(from)); err != nil {
		return fmt.Errorf("can't copy the results, which this host keeps in %s: %w", from, err)
	}
	for _, name := range resultFiles() {
		if err := GiveToCaller(filepath.Join(to, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// GiveToCaller lets whoever used sudo read and remove the results without it.
func GiveToCaller(path string) error {
	uid, uidErr := strconv.Atoi(os.Getenv("SUDO_UID"))
	gid, gidErr := strconv.Atoi(os.Getenv("SUDO_GID"))
	if uidErr != nil || gidErr != nil {
		return nil
	}
	return os.Lchown(path, uid, gid)
}
