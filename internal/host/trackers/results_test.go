package trackers

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestResultsSwappedForALinkAreNeverFollowed(t *testing.T) {
	dir, private := t.TempDir(), t.TempDir()
	if err := errors.Join(os.Mkdir(dir+"/1", 0o700), os.WriteFile(dir+"/1/advisory.json", []byte("own"), 0o600),
		os.WriteFile(private+"/advisory.json", []byte("private"), 0o600), os.Symlink(private, dir+"/other")); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	var swapper sync.WaitGroup
	defer swapper.Wait()
	defer stop()
	swapper.Go(func() {
		for ctx.Err() == nil {
			_ = unix.Renameat2(unix.AT_FDCWD, dir+"/1", unix.AT_FDCWD, dir+"/other", unix.RENAME_EXCHANGE)
		}
	})
	for read, refused := 0, 0; read < 2000 || refused == 0; {
		switch s, err := readResults(dir, "1"); {
		case err != nil:
			refused++
		case string(s.Advisory) != "own":
			t.Fatalf("read %q", s.Advisory)
		default:
			read++
		}
	}
}
