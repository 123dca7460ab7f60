package layer

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/policy"
)

// Locks is the "locks" step. It writes the selected regular files, as the same bytes whenever they are the
// same. A link is left out, since it could stand for any of the source.
func Locks(source fs.FS, stdin io.Reader, stdout io.Writer) error {
	var selection guestmsg.Selection
	if err := json.NewDecoder(stdin).Decode(&selection); err != nil {
		return fmt.Errorf("can't read the patterns: %w", err)
	}
	files := []guestmsg.File{}
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		selected := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, name) }
		if err != nil || !entry.Type().IsRegular() || !slices.ContainsFunc(selection.Paths, selected) {
			return err
		}
		data, err := fs.ReadFile(source, name)
		files = append(files, guestmsg.File{Path: name, Data: data})
		return err
	})
	if err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(files)
}

// writeLocks points at the gate whatever in the files names a toolchain's registry. These copies never
// hide the source's own.
func writeLocks(dir string, in *json.Decoder, registries []guestmsg.Registry) error {
	var files []guestmsg.File
	if err := in.Decode(&files); err != nil {
		return err
	}
	var pairs []string
	for _, r := range slices.SortedStableFunc(slices.Values(registries), func(a, b guestmsg.Registry) int { return len(b.URL) - len(a.URL) }) {
		if r.Kind != policy.RegistryHTTP {
			pairs = append(pairs, r.URL+"/", r.Gate+"/")
		}
	}
	toGate := strings.NewReplacer(pairs...)
	for _, f := range files {
		name := filepath.Join(dir, f.Path)
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(toGate.Replace(string(f.Data))), 0o755); err != nil { // one may be a script for fetch
			return err
		}
	}
	return nil
}
