package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestABadSigningKeyFailsPrepareAndRotationMendsIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	earlier := s.script(submit("Signed with the first key."))
	earlier.expect(t, 0)
	key := filepath.Join(s.stateDir, "dossier.key")
	for _, c := range []struct {
		spoil func() error
		want  string
	}{
		{func() error { return os.Chmod(key, 0o644) }, "chmod 600"},
		{func() error { _ = os.Chmod(key, 0o600); return os.Truncate(key, 0) }, "restore it from a backup"},
	} {
		must(t, c.spoil())
		got := s.job(submit("Never.")).run()
		got.expect(t, scriptFailure, "signing key", c.want)
		if !slices.Equal(got.calls, []string{"config", "prepare", "cleanup"}) || s.notes() != "" {
			t.Errorf("the job went on to %v, and left the note %q", got.calls, s.notes())
		}
	}
	if info, err := os.Stat(key); err != nil || info.Size() != 0 {
		t.Errorf("the bad key was replaced: %v", err)
	}

	s.run("key", "rotate").expect(t, 0, "now signed by SHA256:")
	later := s.script(submit("Signed with the second key."))
	later.expect(t, 0)
	newest := filepath.Join(s.stateDir, "dossier.pub")
	s.run("verify", later.dir, "--key", newest).expect(t, 0, "Verified")
	s.run("verify", earlier.dir, "--key", newest).expect(t, 1, "not signed with this key")
	s.run("verify", earlier.dir, "--key", newest, "--key", s.stateDir).expect(t, 0, "Verified")
}
