// Package snapshot reads the pristine source on behalf of a submission: by paths that a stranger chose,
// without following a link. Its errors are written for the agent, and name no path of the host.
package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode"
)

const maxFileSize = 8 << 20

// ErrAbsent is wrapped by the error for a path that is not there.
var ErrAbsent = errors.New("does not exist in the source")

// Path turns a path as the agent sees it into one from the source's root.
func Path(name string) (string, error) {
	rel := name
	for _, root := range []string{"/src/", "/work/", "./"} {
		if rest, ok := strings.CutPrefix(name, root); ok {
			rel = rest
		}
	}
	if !fs.ValidPath(rel) || rel == "." || strings.ContainsFunc(rel, unicode.IsControl) {
		return "", fmt.Errorf("%.200q must be a path from the source's root, with no . or .. in it", name)
	}
	if slices.ContainsFunc(strings.Split(rel, "/"), func(part string) bool { return strings.EqualFold(part, ".git") }) {
		return "", fmt.Errorf("%.200q is inside .git, which is not source", name)
	}
	return rel, nil
}

// Stat describes name, which only real directories may lead to. Unless src implements fs.ReadLinkFS, its
// links can't be told from files.
func Stat(src fs.FS, name string) (fs.FileInfo, error) {
	var info fs.FileInfo
	at := ""
	for part := range strings.SplitSeq(name, "/") {
		if info != nil && !info.IsDir() {
			return nil, fmt.Errorf("%.200q is a link or a file, not a directory", at)
		}
		at = path.Join(at, part)
		var err error
		if info, err = fs.Lstat(src, at); errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%.200q %w", name, ErrAbsent)
		} else if err != nil {
			return nil, fmt.Errorf("%.200q can't be read", name)
		}
	}
	return info, nil
}

// Read returns the text of a regular file.
func Read(src fs.FS, name string) (string, error) {
	info, err := Stat(src, name)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%.200q is a link or a directory, not a regular file", name)
	case info.Size() > maxFileSize:
		return "", fmt.Errorf("%.200q is over %d MiB, too large to check", name, maxFileSize>>20)
	}
	data, err := fs.ReadFile(src, name)
	if err != nil {
		return "", fmt.Errorf("%.200q can't be read", name)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return "", fmt.Errorf("%.200q is not a text file", name)
	}
	return string(data), nil
}

// Vacant returns an error unless a new file could be made at name.
func Vacant(src fs.FS, name string) error {
	_, err := Stat(src, name)
	switch {
	case err == nil:
		return fmt.Errorf("%.200q is already in the source", name)
	case errors.Is(err, ErrAbsent):
		return nil
	}
	return err
}

// Overlaps says whether one path is, or leads to, the other. They can't then both be files.
func Overlaps(a, b string) bool {
	return strings.HasPrefix(a+"/", b+"/") || strings.HasPrefix(b+"/", a+"/")
}
