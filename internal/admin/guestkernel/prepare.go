// Package guestkernel takes the microVM's kernel from a distribution's packages.
package guestkernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"triagebox/internal/flock"
	"triagebox/internal/host/sandbox/microvm"
)

const getKernel = "download one with `apt-get download linux-image-VERSION-cloud-amd64` and name the .deb; on Ubuntu, name linux-image-VERSION-generic and linux-modules-VERSION-generic"

// Prepare copies a distribution's kernel, and the modules that a guest needs, into the state
// directory. The sources are .deb files, or one directory with boot/ and lib/modules/, such as /.
// It takes the newest kernel unless a release is named, and returns the release. Running jobs keep theirs.
func Prepare(ctx context.Context, stateDir string, sources []string, release string) (string, error) {
	if err := errors.Join(os.MkdirAll(stateDir, 0o755), os.MkdirAll(microvm.Dir(stateDir), 0o700)); err != nil {
		return "", err
	}
	lock, err := flock.Wait(ctx, microvm.Dir(stateDir), flock.Exclusive)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	scratch := filepath.Join(microvm.Dir(stateDir), "preparing") // a killed run may have left it
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	root, err := kernelTree(ctx, sources, filepath.Join(scratch, "packages"))
	if err != nil {
		return "", err
	}
	kernel, err := findKernel(root, release)
	if err != nil {
		return "", fmt.Errorf("look in %s: %w", strings.Join(sources, " and "), err)
	}
	built := filepath.Join(scratch, "guest")
	if err := kernel.copyTo(ctx, built); err != nil {
		return "", fmt.Errorf("kernel %s: %w", kernel.release, err)
	}
	err = unix.Renameat2(unix.AT_FDCWD, built, unix.AT_FDCWD, microvm.GuestDir(stateDir), unix.RENAME_EXCHANGE)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Rename(built, microvm.GuestDir(stateDir))
	}
	return kernel.release, err
}

func kernelTree(ctx context.Context, sources []string, scratch string) (string, error) {
	for _, source := range sources {
		info, err := os.Stat(source)
		if err != nil {
			return "", err
		}
		if info.IsDir() && len(sources) == 1 {
			return source, nil
		}
		if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "--extract", "--", source, scratch)); err != nil {
			return "", fmt.Errorf("unpack %s: %w", source, err)
		}
	}
	return scratch, nil
}

func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}

// distroKernel is a kernel as a package installs it.
type distroKernel struct{ release, image, modules string }

func findKernel(root, release string) (distroKernel, error) {
	var found []distroKernel
	for _, parent := range []string{"lib/modules", "usr/lib/modules"} {
		entries, _ := os.ReadDir(filepath.Join(root, parent))
		for _, entry := range entries {
			modules := filepath.Join(root, parent, entry.Name())
			for _, image := range []string{filepath.Join(root, "boot", "vmlinuz-"+entry.Name()), filepath.Join(modules, "vmlinuz")} {
				if _, err := os.Stat(image); err == nil && (release == "" || release == entry.Name()) {
					found = append(found, distroKernel{entry.Name(), image, modules})
				}
			}
		}
	}
	if len(found) == 0 {
		return distroKernel{}, fmt.Errorf("found no %s with its modules: %s", strings.TrimSpace("kernel "+release), getKernel)
	}
	newest := slices.MaxFunc(found, func(a, b distroKernel) int { return slices.Compare(numbersIn(a.release), numbersIn(b.release)) })
	if slices.Compare(numbersIn(newest.release), numbersIn("5.12")) < 0 {
		return newest, fmt.Errorf("kernel %s is older than 5.12: %s", newest.release, getKernel)
	}
	return newest, nil
}

// numbersIn pads each number, so that they compare as text.
func numbersIn(release string) []string {
	numbers := strings.FieldsFunc(release, func(r rune) bool { return !unicode.IsDigit(r) })
	for i, n := range numbers {
		numbers[i] = fmt.Sprintf("%020s", n)
	}
	return numbers
}

func (k distroKernel) copyTo(ctx context.Context, dir string) error {
	image, err := os.ReadFile(k.image)
	if err != nil {
		return err
	}
	if len(image) < 0x206 || string(image[0x202:0x206]) != "HdrS" {
		return fmt.Errorf("%s is not an x86 kernel: %s", k.image, getKernel)
	}
	set, err := k.listModules()
	if err != nil {
		return err
	}
	for _, name := range []string{"virtio_mmio", "virtio_console", "virtio_blk", "virtio_net", "virtio_balloon", "squashfs", "overlay"} {
		if err := set.require(ctx, name); err != nil {
			return err
		}
	}
	// The monitor reads the kernel through a descriptor, as its own user.
	kernel := filepath.Join(dir, microvm.KernelFile)
	errs := []error{os.MkdirAll(filepath.Join(dir, microvm.ModulesDir), 0o700), os.WriteFile(kernel, image, 0o444), os.Chmod(kernel, 0o444)}
	for i, m := range set.ordered {
		errs = append(errs, os.WriteFile(filepath.Join(dir, microvm.ModulesDir, fmt.Sprintf("%02d-%s.ko", i, m.name)), m.code, 0o444))
	}
	return errors.Join(errs...)
}
