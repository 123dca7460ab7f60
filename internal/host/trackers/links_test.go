package trackers

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/tracker"
)

// keepSwapping exchanges name with a link to target, over and over until the test ends.
func keepSwapping(t *testing.T, name, target string) {
	link := name + "-link"
	if err := os.Symlink(target, link); err != nil {
		t.Fatal(err)
	}
	var swapper sync.WaitGroup
	t.Cleanup(swapper.Wait)
	swapper.Go(func() {
		for t.Context().Err() == nil {
			_ = unix.Renameat2(unix.AT_FDCWD, name, unix.AT_FDCWD, link, unix.RENAME_EXCHANGE)
		}
	})
}

func TestAReportSwappedForALinkIsNeverFollowed(t *testing.T) {
	reports, secret := &directory{dir: t.TempDir()}, t.TempDir()+"/secret"
	if err := errors.Join(os.WriteFile(reports.dir+"/1.md", []byte("own"), 0o600), os.WriteFile(secret, []byte("secret"), 0o600)); err != nil {
		t.Fatal(err)
	}
	keepSwapping(t, reports.dir+"/1.md", secret)
	// It goes on until the swap has come between the listing and the opening a few times.
	for read, caught := 0, 0; read == 0 || caught < 3; {
		switch fetched, err := reports.Fetch(t.Context(), tracker.Request{ID: "1"}); {
		case err == nil && string(fetched.Raw.Data) == "secret":
			t.Fatal("the link was followed")
		case err == nil:
			read++
		case strings.Contains(err.Error(), "is a link"):
			caught++
		}
	}
}

func TestResultsSwappedForALinkAreNeverFollowed(t *testing.T) {
	dir, private := t.TempDir(), t.TempDir()
	if err := errors.Join(os.Mkdir(dir+"/1", 0o700), os.WriteFile(dir+"/1/advisory.json", []byte("own"), 0o600),
		os.WriteFile(private+"/advisory.json", []byte("private"), 0o600)); err != nil {
		t.Fatal(err)
	}
	keepSwapping(t, dir+"/1", private)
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
