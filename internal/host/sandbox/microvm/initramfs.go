package microvm

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox/rootfs"
)

// What a prepared guest's directory holds.
const (
	KernelFile = "kernel"
	ModulesDir = "modules"
)

// Dir holds all that the microVM keeps on the host.
func Dir(stateDir string) string { return filepath.Join(stateDir, "microvm") }

// GuestDir holds the prepared guest.
func GuestDir(stateDir string) string { return filepath.Join(Dir(stateDir), "guest") }

// openGuest returns the prepared kernel, and an initial filesystem with its modules and the running binary.
// That is made here and not when the guest is prepared, so an upgrade of triagebox needs no further step.
func openGuest(ctx context.Context, stateDir string, cache mediaCache) (kernel, initramfs *os.File, err error) {
	dir, err := filepath.EvalSymlinks(GuestDir(stateDir))
	if err != nil {
		return nil, nil, err
	}
	busybox, err := rootfs.Busybox()
	if err != nil {
		return nil, nil, err
	}
	version, err := rootfs.Fingerprint(dir, busybox)
	if err != nil {
		return nil, nil, err
	}
	var binary unix.Stat_t
	if err := unix.Stat(rootfs.OwnProgram, &binary); err != nil {
		return nil, nil, err
	}
	initramfs, err = cache.open(ctx, "initramfs", fmt.Sprint(version, binary.Ino, binary.Size, binary.Ctim), func(out *os.File) error {
		modules, err := os.ReadDir(filepath.Join(dir, ModulesDir))
		if err != nil {
			return err
		}
		files := [][2]string{{guestmsg.Program, rootfs.OwnProgram}, {guestmsg.Busybox, busybox}}
		for _, module := range modules {
			files = append(files, [2]string{path.Join(guestmsg.ModulesDir, module.Name()), filepath.Join(dir, ModulesDir, module.Name())})
		}
		return writeInitramfs(out, files)
	})
	if err != nil {
		return nil, nil, err
	}
	kernel, err = os.Open(filepath.Join(dir, KernelFile))
	return kernel, initramfs, err
}

// writeInitramfs takes pairs of a path in the guest and a file on the host.
func writeInitramfs(out io.Writer, files [][2]string) error {
	archive := cpio{bufio.NewWriter(out)}
	archive.header(guestmsg.ModulesDir, unix.S_IFDIR|0o755, 0)
	for _, file := range files {
		if err := archive.add(file[0], file[1]); err != nil {
			return err
		}
	}
	archive.header("/TRAILER!!!", 0, 0)
	return archive.Flush()
}

// cpio writes the "newc" format, which the kernel unpacks. Flush reports any failed write.
type cpio struct{ *bufio.Writer }

func (c cpio) header(name string, mode, size int64) {
	name = name[1:] + "\x00"
	// Inode, mode, owner, group, links, time, size, four device numbers, the name's length, a checksum.
	header := "070701"
	for _, field := range []int64{0, mode, 0, 0, 1, 0, size, 0, 0, 0, 0, int64(len(name)), 0} {
		header += fmt.Sprintf("%08x", field)
	}
	n, _ := c.WriteString(header + name)
	c.pad(int64(n))
}

func (c cpio) pad(written int64) { _, _ = c.Write(make([]byte, -written&3)) }

func (c cpio) add(name, source string) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer rootfs.CloseAll(file)
	info, err := file.Stat()
	if err != nil {
		return err
	}
	c.header(name, unix.S_IFREG|0o755, info.Size())
	_, err = io.CopyN(c, file, info.Size())
	c.pad(info.Size())
	return err
}
