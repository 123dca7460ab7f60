package layers

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
)

// UnpackWritten unpacks what a fetch or a build wrote, and returns about the room that it takes.
func UnpackWritten(stream io.Reader, r couriermsg.LayerRequest) (policy.Size, error) {
	u, err := newUnpacker(r.Dir, r.MaxSize, r.MaxFiles)
	if err != nil {
		return 0, err
	}
	defer u.Close()
	u.written = true
	err = u.apply(bufio.NewReaderSize(stream, 256<<10))
	if _, over := errors.AsType[overLimit](err); over {
		return 0, fmt.Errorf("it is over %v or %d files: raise sandbox.disk and sandbox.inodes", r.MaxSize, r.MaxFiles)
	} else if err != nil {
		return 0, err
	}
	if _, err := io.Copy(io.Discard, stream); err != nil { // or the step's last write may fail
		return 0, err
	}
	const block = 4096
	return policy.Size(u.size + u.files*block/2), u.stamp(u.top, ".")
}

// markDeleted makes the device by which an overlay hides a file of a lower layer.
func (u *unpacker) markDeleted(dir *node, dirPath, base string) error {
	if base == "" || base == "." || base == ".." {
		return errors.New("it names no file")
	}
	dir.children[base] = &node{kind: tar.TypeChar}
	return u.in(path.Join(dirPath, base), func(parent *os.Root, base string) error {
		at, err := parent.Open(".")
		if err != nil {
			return err
		}
		defer at.Close()
		return os.NewSyscallError("mknodat", unix.Mknodat(int(at.Fd()), base, unix.S_IFCHR, 0))
	})
}
