package source

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// FuzzATreeStaysInsideAndKeepsExclusionsOut takes a listing as ls-tree prints it. Every link leads out.
func FuzzATreeStaysInsideAndKeepsExclusionsOut(f *testing.F) {
	f.Add("040000 tree 1 -\td\x00100644 blob 2 2\td/a\x00120000 blob 3 2\tup\x00100755 blob 4 2\tkey.pem")
	f.Add("120000 blob 3 2\ta\x00040000 tree 1 -\ta\x00100644 blob 2 2\ta/b\x00160000 commit 5 -\t.GIT")
	f.Fuzz(func(t *testing.T, listing string) {
		parent := t.TempDir()
		rules, _ := parseExcludes([]string{"*.pem"})
		c := checkout{tree: newTree(filepath.Join(parent, "tree"), rules, 1000)}
		for record := range strings.SplitSeq(listing, "\x00") {
			if c.planEntry(module{}, record, new([]gitlink)) != nil {
				return
			}
		}
		if err := os.Mkdir(c.tree.dest, 0o755); err != nil {
			t.Fatal(err)
		}
		_ = c.tree.write(t.Context(), func(_ context.Context, w *writer, files []file) error {
			for i := range files {
				_ = w.create(&files[i], strings.NewReader(strings.Repeat("../", 400)))
			}
			return nil
		})
		_ = filepath.WalkDir(parent, func(name string, entry fs.DirEntry, _ error) error {
			outside := name != parent && !strings.HasPrefix(name+"/", c.tree.dest+"/")
			if outside || strings.HasSuffix(name, ".pem") || strings.EqualFold(entry.Name(), ".git") {
				t.Errorf("%q was written", name)
			}
			return nil
		})
	})
}
