package source

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"strings"

	"triagebox/internal/policy"
)

// maxEntries stops a small repository whose trees repeat each other from expanding without end.
const maxEntries = 2_000_000

// maxPath and maxName are the longest that Linux takes, with room for the sandbox's own prefix.
const maxPath, maxName = 4000, 255

type fileKind uint8

const (
	regular fileKind = iota
	executable
	symlink
)

// A file is an entry that is not a directory.
type file struct {
	path string
	kind fileKind
	size int64
	// target is that of a link in a local directory.
	target []byte
	// object is the content's id in repo. For a local directory it is a hash, and is set on writing.
	repo   *repository
	object string
	// pointer is set on writing, if the content is a Git LFS pointer.
	pointer bool
}

// A tree is the plan of a snapshot. It is complete, and within its limits, before anything is written.
type tree struct {
	dest    string
	rules   exclusions
	maxSize policy.Size

	// kept says for each directory seen so far whether it goes into the snapshot.
	kept    map[string]bool
	dirs    []string
	files   []file
	bytes   int64
	entries int
	tooLong []string
	notices []string
}

func newTree(dest string, rules exclusions, maxSize policy.Size) *tree {
	return &tree{dest: dest, rules: rules, maxSize: maxSize, kept: map[string]bool{".": true}}
}

// admit says whether an entry goes into the snapshot. Its parent must have been offered before it.
func (t *tree) admit(name string, isDir bool) (bool, error) {
	if t.entries++; t.entries > maxEntries {
		return false, fmt.Errorf("the source has more than %d files and directories, which is the most that a job can take", maxEntries)
	}
	base := path.Base(name)
	parentKept, known := t.kept[path.Dir(name)]
	if !known || name != path.Clean(name) || base == "." || base == ".." {
		return false, fmt.Errorf("the source has an entry with the unsafe path %.200q: check the repository with git fsck", name)
	}
	kept := parentKept && !strings.EqualFold(base, ".git") && !t.rules.match(name, isDir)
	if kept && (len(name) > maxPath || len(base) > maxName) {
		t.tooLong, kept = append(t.tooLong, name), false
	}
	return kept, nil
}

func (t *tree) addDir(name string) (kept bool, err error) {
	if kept, err = t.admit(name, true); err != nil {
		return false, err
	}
	t.kept[name] = kept
	if kept {
		t.dirs = append(t.dirs, name)
	}
	return kept, nil
}

func (t *tree) addFile(f file) error {
	if kept, err := t.admit(f.path, false); !kept {
		return err
	}
	t.files = append(t.files, f)
	return t.grow(f.size)
}

func (t *tree) grow(size int64) error {
	t.bytes += size
	if t.maxSize > 0 && t.bytes > int64(t.maxSize) {
		return fmt.Errorf("the source is larger than %s: raise source.max_size, or leave files out with source.exclude", t.maxSize)
	}
	return nil
}

// digest covers each file's path, kind and content in the order of the walk, and then more.
func (t *tree) digest(more []string) string {
	sum := sha256.New()
	for _, f := range t.files {
		_, _ = fmt.Fprintf(sum, "%d %s %s\x00", f.kind, f.object, f.path)
	}
	_, _ = sum.Write([]byte(strings.Join(more, "\x00")))
	return hex.EncodeToString(sum.Sum(nil))
}

// notice records something about the given paths, if there are any.
func (t *tree) notice(what string, paths []string) {
	if len(paths) > 0 {
		t.notices = append(t.notices, what+": "+sample(paths))
	}
}

func (t *tree) allNotices() []string {
	var pointers []string
	for _, f := range t.files {
		if f.pointer {
			pointers = append(pointers, f.path)
		}
	}
	t.notice("paths that are too long were left out", t.tooLong)
	t.notice("Git LFS files are only pointers, without their content", pointers)
	return t.notices
}
