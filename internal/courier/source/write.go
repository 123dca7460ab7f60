package source

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"runtime"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	lfsPointer = "version https://git-lfs.github.com/spec/v1\n"
	bufferSize = 64 << 10
	// filesPerWriter is the least work that pays for another thread and another git process.
	filesPerWriter = 500
	maxWriters     = 8
)

// A writer creates entries under one directory. Each goroutine has its own.
type writer struct {
	root   int
	buffer []byte
}

// write creates the planned tree, calling fill in parallel for parts of the list of files.
//
// Every directory is made before any link, and nothing that exists is ever opened or replaced. So no
// path can lead through a link, even in a tree that names one entry twice.
func (t *tree) write(ctx context.Context, fill func(context.Context, *writer, []file) error) error {
	root, err := unix.Open(t.dest, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open %s: %w", t.dest, err)
	}
	defer func() { _ = unix.Close(root) }()
	for _, dir := range t.dirs {
		if err := unix.Mkdirat(root, dir, 0o755); err != nil {
			return writeError(dir, err)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	parts := min(len(t.files)/filesPerWriter+1, runtime.GOMAXPROCS(0), maxWriters)
	for i := range parts {
		part := t.files[len(t.files)*i/parts : len(t.files)*(i+1)/parts]
		group.Go(func() error {
			return fill(ctx, &writer{root: root, buffer: make([]byte, bufferSize)}, part)
		})
	}
	return group.Wait()
}

func writeError(name string, err error) error {
	return fmt.Errorf("write %.200q of the source: %w", name, err)
}

// create makes f from exactly f.size bytes of content.
func (w *writer) create(f *file, content io.Reader) error {
	create := w.createRegular
	if f.kind == symlink {
		create = w.createLink
	}
	if err := create(f, content); err != nil {
		return writeError(f.path, err)
	}
	return nil
}

func (w *writer) createLink(f *file, content io.Reader) error {
	if f.size >= unix.PathMax {
		return unix.ENAMETOOLONG
	}
	target := w.buffer[:f.size]
	if _, err := io.ReadFull(content, target); err != nil {
		return err
	}
	return unix.Symlinkat(string(target), w.root, f.path)
}

// createRegular uses a bare descriptor: an os.File costs several more system calls for each file.
func (w *writer) createRegular(f *file, content io.Reader) (err error) {
	mode := uint32(0o644)
	if f.kind == executable {
		mode = 0o755
	}
	fd, err := unix.Openat(w.root, f.path, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := unix.Close(fd); err == nil {
			err = closeErr
		}
	}()
	for left := f.size; left > 0; {
		chunk := w.buffer[:min(left, bufferSize)]
		if _, err := io.ReadFull(content, chunk); err != nil {
			return err
		}
		left -= int64(len(chunk))
		f.pointer = f.size < 1024 && bytes.HasPrefix(chunk, []byte(lfsPointer))
		for len(chunk) > 0 {
			n, err := unix.Write(fd, chunk)
			if err != nil {
				return err
			}
			chunk = chunk[n:]
		}
	}
	return nil
}
