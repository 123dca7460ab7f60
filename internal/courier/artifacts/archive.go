package artifacts

import (
	"archive/tar"
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
	"unicode"

	"triagebox/internal/inside"
	"triagebox/internal/policy"
)

func addFile(archive *zip.Writer, name string, mode fs.FileMode, data io.Reader) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(mode)
	w, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	_, err = io.Copy(w, data)
	return err
}

// addWorkspace copies the sandbox's tar stream into the archive, entry by entry. The stream is hostile:
// nothing of it is written to the host under a name that it chose.
func addWorkspace(archive *zip.Writer, stream io.Reader, limits policy.Artifacts) (files int, leftOut []string, err error) {
	const perEntry = 8 << 10 // headers and padding
	entries := tar.NewReader(io.LimitReader(stream, int64(limits.MaxSize)+int64(limits.MaxFiles+1)*perEntry))
	seen, left := map[string]bool{}, int64(limits.MaxSize)
	for {
		header, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			return len(seen), leftOut, nil
		case err != nil:
			return 0, nil, fmt.Errorf("can't read the sandbox's artifacts: %w", err)
		case header.Size > left:
			return 0, nil, refuse("the artifacts are over %v: list fewer, or raise artifacts.max_size in the policy", limits.MaxSize)
		case len(seen)+len(leftOut) >= limits.MaxFiles:
			return 0, nil, refuse("the artifacts are over %d files: list fewer, or raise artifacts.max_files in the policy", limits.MaxFiles)
		}
		left -= header.Size
		if header.Typeflag != tar.TypeReg || !safeName(header.Name) || seen[header.Name] {
			leftOut = append(leftOut, header.Name)
			continue
		}
		seen[header.Name] = true
		if err := addFile(archive, header.Name, fs.FileMode(0o644|header.Mode&0o111), entries); err != nil {
			return 0, nil, err
		}
	}
}

// safeName accepts a name that unpacks inside its folder on any system, and outside our results.
func safeName(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= 4096 && !inside.IsResult(name) &&
		!strings.Contains(name, `\`) && !strings.ContainsFunc(name, unicode.IsControl) && strings.IndexByte(name, ':') != 1
}
