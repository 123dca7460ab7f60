package rootfs

import (
	"context"
	"crypto/sha256"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Image is a root filesystem. The zero Image is the built-in one.
type Image struct {
	// Root is shared between jobs and never written. It is empty for the built-in image.
	Root   string
	Digest string
	// In Env, a later PATH may name the one before it as $PATH.
	Env []string
}

const installBusybox = "install it with `apt-get install busybox-static` (on Fedora, `dnf install busybox`)"

// Builtin describes the built-in image: the host's static busybox, whose hash is the digest. Our own
// binary is added to every image, so it is no part of that.
func Builtin() (Image, error) {
	_, _ = busyboxApplets() // now, while the gate is built. The first sandbox meets any error
	digest, err := busyboxDigest()
	return Image{Digest: digest}, err
}

var (
	// Busybox returns the path of the host's static busybox.
	Busybox = sync.OnceValues(func() (string, error) {
		return findBusybox("/bin/busybox", "/usr/bin/busybox", "/usr/sbin/busybox", "/bin/busybox.static", "/usr/bin/busybox-static")
	})
	busyboxDigest  = sync.OnceValues(hashBusybox)
	busyboxApplets = sync.OnceValues(listApplets)
)

// findBusybox returns the first candidate that runs without the host's libraries.
func findBusybox(candidates ...string) (string, error) {
	problem := "this host has none"
	for _, path := range candidates {
		file, err := elf.Open(path)
		if err != nil {
			continue
		}
		dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
		_ = file.Close()
		if !dynamic {
			return path, nil
		}
		problem = path + " is dynamically linked"
	}
	return "", fmt.Errorf("the sandbox needs a static busybox, and %s: %s", problem, installBusybox)
}

func hashBusybox() (string, error) {
	path, err := Busybox()
	if err != nil {
		return "", err
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer CloseAll(file)
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), nil
}

func listApplets() ([]string, error) {
	path, err := Busybox()
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(context.Background(), path, "--list")
	cmd.Args[0] = "busybox"
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s --list failed: %w: %s", path, err, installBusybox)
	}
	return slices.DeleteFunc(strings.Fields(string(out)), func(name string) bool { return name == "busybox" }), nil
}

// Fingerprint changes when anything under the paths does. It reads no file's content.
func Fingerprint(paths ...string) (string, error) {
	hash := sha256.New()
	for _, path := range paths {
		path, err := filepath.EvalSymlinks(path)
		if err != nil {
			return "", err
		}
		err = filepath.WalkDir(path, func(name string, _ fs.DirEntry, err error) error {
			var stat unix.Stat_t
			if err == nil {
				err = unix.Lstat(name, &stat)
			}
			fmt.Fprintf(hash, "%q %d %d %d\n", name, stat.Ino, stat.Size, stat.Ctim.Nano())
			return err
		})
		if err != nil {
			return "", fmt.Errorf("look through %s: %w", path, err)
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), nil
}
