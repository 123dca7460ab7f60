package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyARegularFileIsRead(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(os.WriteFile("a.md", []byte("text"), 0o600), os.Symlink("a.md", "link.md"), syscall.Mkfifo("fifo", 0o600),
		os.Mkdir("folder", 0o700), os.WriteFile("huge", nil, 0o600), os.Truncate("huge", MaxRawSize+1))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"link.md": "is a link", "fifo": "not a regular file", "folder": "not a regular file", "none": "no such file",
		"huge": fmt.Sprintf("larger than %d MiB", MaxRawSize>>20),
	} {
		if _, err := ReadFile(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", name, want, err)
		}
	}
	if raw, err := ReadNamedFile("link.md"); err != nil || raw.Name != "link.md" || string(raw.Data) != "text" {
		t.Errorf("a link that the user named: %+v, %v", raw, err)
	}
}

func TestASwappedLinkIsNeverFollowed(t *testing.T) {
	dir := t.TempDir()
	name, next, secret := filepath.Join(dir, "a.md"), filepath.Join(dir, "next"), filepath.Join(dir, "secret")
	if err := errors.Join(os.WriteFile(secret, []byte("secret"), 0o600), os.WriteFile(name, []byte("text"), 0o600)); err != nil {
		t.Fatal(err)
	}
	done := make(chan error, 1)
	go func() {
		var err error
		for i := 0; i < 500 && err == nil; i++ {
			err = errors.Join(os.Symlink(secret, next), os.Rename(next, name), os.WriteFile(next, []byte("text"), 0o600), os.Rename(next, name))
		}
		done <- err
	}()
	for len(done) == 0 {
		if raw, err := ReadFile(name); err == nil && string(raw.Data) != "text" {
			t.Fatalf("read %q", raw.Data)
		}
	}
	if raw, err := ReadFile(name); errors.Join(err, <-done) != nil || string(raw.Data) != "text" {
		t.Errorf("the file itself: %+v, %v", raw, err)
	}
}
