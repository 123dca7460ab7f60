package local

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestResultsFollowNoLinkThatAppearsDuringTheJob(t *testing.T) {
	from, elsewhere, dir := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "new", "out")
	out, err := OpenOut(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	victim := filepath.Join(elsewhere, "audit.jsonl")
	err = errors.Join(os.WriteFile(filepath.Join(from, "audit.jsonl"), []byte("ours"), 0o600), os.WriteFile(victim, []byte("theirs"), 0o600),
		os.Symlink(victim, filepath.Join(dir, "audit.jsonl")), os.WriteFile(filepath.Join(dir, "advisory.md"), nil, 0o600),
		os.Rename(dir, dir+".moved"), os.Symlink(elsewhere, dir), copyResults(from, out))
	kept, _ := os.ReadFile(victim)
	copied, _ := os.ReadFile(dir + ".moved/audit.jsonl")
	if left, _ := os.ReadDir(dir + ".moved"); err != nil || string(kept) != "theirs" || string(copied) != "ours" || len(left) != 1 {
		t.Errorf("%v: the link's target has %q, and the directory %q in %v", err, kept, copied, left)
	}
}
