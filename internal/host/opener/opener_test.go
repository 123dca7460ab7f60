package opener_test

import (
	"errors"
	"io"
	"os"
	"syscall"
	"testing"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/localdir"
	"triagebox/internal/host/opener"
)

func TestACourierGetsOnlyRegularFilesBelowTheTop(t *testing.T) {
	t.Chdir(t.TempDir())
	err := errors.Join(
		os.MkdirAll("top/state/keys", 0o700), os.Mkdir("top/dir", 0o700), os.WriteFile("top/dir/file", []byte("content"), 0o600),
		os.WriteFile("outside", nil, 0o600), os.WriteFile("top/state/keys/key", nil, 0o600), os.WriteFile("top/token", nil, 0o600),
		os.Symlink("../outside", "top/out"), os.Symlink("state/keys", "top/keys"), os.Symlink("state/keys/key", "top/key"),
		os.Link("top/token", "top/dir/alias"), syscall.Mkfifo("top/pipe", 0o600),
	)
	top, openErr := os.OpenRoot("top")
	if err := errors.Join(err, openErr); err != nil {
		t.Fatal(err)
	}
	socket, stop, err := opener.Serve([]*os.Root{top}, []string{"top/state", "top/token"})
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	dir := localdir.New(socket)
	for _, name := range []string{
		"../outside", "dir/../../outside", "dir/..", "/etc/hostname", "", "out", "keys/key", "key", "state/keys/key", "token", "dir/alias", "pipe", "pipe/x",
	} {
		if _, err := dir.Open(name); err == nil {
			t.Errorf("%q was opened", name)
		}
	}
	if _, err := dir.At(couriermsg.GitTop).Open("dir/file"); err == nil {
		t.Error("a directory that was not given has a file")
	}
	if entries, err := dir.List("dir"); err != nil || len(entries) != 1 {
		t.Errorf("got %v, %v", entries, err)
	}
	f, err := dir.Open("dir/file")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if data, _ := io.ReadAll(f); string(data) != "content" {
		t.Errorf("got %q", data)
	}
}
