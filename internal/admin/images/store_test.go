package images

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"triagebox/internal/host/image"
)

func TestATornListNamesItsFileAndTheFix(t *testing.T) {
	s := image.NewStore(t.TempDir())
	ok(Import(t.Context(), s, laidOut(t), Options{}))
	file := filepath.Join(s.Dir, image.NamesFile)
	whole := ok(os.ReadFile(file))
	for _, torn := range [][]byte{nil, whole[:len(whole)/2], make([]byte, len(whole)), []byte("null")} {
		must(t, os.WriteFile(file, torn, 0o600))
		_, useErr := s.Use("tools:1")
		_, importErr := Import(t.Context(), s, laidOut(t), Options{})
		for _, err := range []error{useErr, importErr, Remove(s, "tools:1"), Sweep(s)} {
			wantError(t, err, file+", is damaged: restore it from a backup, or delete it")
		}
		wantStored(t, s, 1)
	}
	must(t, os.Remove(file))
	ok(Import(t.Context(), s, laidOut(t), Options{}))
	wantSample(t, s, "tools:1")
}

func TestAPrivateLayoutIsReadAndItsFilesAreOurs(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	s := image.NewStore(t.TempDir())
	ok(Import(t.Context(), s, laidOut(t), Options{}))
	lease := ok(s.Use("tools:1"))
	defer lease.Close()
	for _, name := range []string{".", "a"} {
		info := ok(os.Stat(filepath.Join(lease.Root, name)))
		if uid := info.Sys().(*syscall.Stat_t).Uid; int(uid) != os.Geteuid() || info.Mode().Perm() != 0o755 {
			t.Errorf("%s has mode %v and owner %d", name, info.Mode(), uid)
		}
	}
}
