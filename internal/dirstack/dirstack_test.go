package dirstack

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func newRoot(t *testing.T) *os.Root {
	root, err := os.OpenRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = root.Close() })
	return root
}

func TestNothingThatIsSwappedInIsOpened(t *testing.T) {
	root := newRoot(t)
	err := errors.Join(root.WriteFile("file", []byte("plain"), 0o600), root.WriteFile("key", []byte("secret"), 0o600),
		root.Symlink("key", "link"), root.Symlink(".", "here"), syscall.Mkfifo(root.Name()+"/pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	s := New(root)
	defer s.Close()
	for name, allowed := range map[string]bool{"file": true, "link": false, "here/key": false, "pipe": false, "pipe/x": false, "../x": false} {
		if _, _, err := s.Open(name); (err == nil) != allowed {
			t.Errorf("%s: %v", name, err)
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 5000 {
			_ = unix.Renameat2(unix.AT_FDCWD, root.Name()+"/file", unix.AT_FDCWD, root.Name()+"/link", unix.RENAME_EXCHANGE)
		}
	}()
	defer func() { <-done }()
	for range 5000 {
		if f, _, err := s.Open("file"); err == nil {
			data, _ := io.ReadAll(f)
			if _ = f.Close(); string(data) != "plain" {
				t.Fatalf("read %q through a link", data)
			}
		}
	}
}

func TestAWalkOpensEachDirectoryOnce(t *testing.T) {
	const depth = 300
	root := newRoot(t)
	if err := root.MkdirAll(strings.Repeat("d/", depth), 0o700); err != nil {
		t.Fatal(err)
	}
	s, opened := New(root), 0
	defer s.Close()
	s.Hide = func(os.FileInfo) bool { opened++; return false }
	for i := 1; i <= depth; i++ {
		if _, _, err := s.Parent(strings.Repeat("d/", i) + "file"); err != nil {
			t.Fatal(err)
		}
	}
	if opened != depth {
		t.Errorf("opened %d directories for a depth of %d", opened, depth)
	}
}
