package worker

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"triagebox/internal/advisory"
	"triagebox/internal/gitref"
)

func TestANameOfAReleaseIsRemovedAndNotMissing(t *testing.T) {
	var asked []string
	treeOf := func(_ context.Context, commit string) (fs.FS, error) {
		asked = append(asked, commit)
		content, ok := map[string]string{
			"now": "// old_parse is gone\nint read_all(void) {}\n", "c2": "int old_parse(void) {}\n", "c1": "\nint old_parse(void) {}\nint old_check(void) {}\n",
		}[commit]
		if !ok {
			return nil, errors.New("no such commit")
		}
		dir := t.TempDir()
		return os.DirFS(dir), os.WriteFile(filepath.Join(dir, "a.c"), []byte(content), 0o644)
	}
	releases := []gitref.Named{{Ref: "v3", Commit: "c3"}, {Ref: "v2", Commit: "c2"}, {Ref: "v1", Commit: "c1"}}
	source, _ := treeOf(t.Context(), "now")

	l := newLookup(t.Context(), source, []byte(`{"body": "old_check() and old_parse() call read_all() and never_was()."}`))
	if err := l.inReleases(t.Context(), releases, treeOf); err == nil || err.Error() != "v3: no such commit" {
		t.Errorf("the release that wasn't searched: %v", err)
	}
	var a advisory.Advisory
	l.addTo(&a)
	if want := []advisory.Mention{
		{Kind: "symbol", Text: "never_was", Status: "missing"},
		{Kind: "symbol", Text: "old_check", Status: "unclear", Where: "a.c:3", RemovedSince: "v1"},
		{Kind: "symbol", Text: "old_parse", Status: "unclear", Where: "a.c:1", RemovedSince: "v2"},
		{Kind: "symbol", Text: "read_all", Status: "found", Where: "a.c:2"},
	}; !slices.Equal(a.Mentions, want) {
		t.Errorf("got %+v", a.Mentions)
	}

	asked = nil
	if err := newLookup(t.Context(), source, []byte(`{"body": "read_all() overflows."}`)).inReleases(t.Context(), releases, treeOf); err != nil || asked != nil {
		t.Errorf("with nothing missing, it read %q: %v", asked, err)
	}
}
