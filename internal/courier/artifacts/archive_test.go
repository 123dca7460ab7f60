package artifacts

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/policy"
)

var smallLimits = policy.Artifacts{MaxSize: 100, MaxFiles: 3}

func tarOf(headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		_ = w.WriteHeader(&h)
		_, _ = w.Write(make([]byte, h.Size))
	}
	_ = w.Close()
	return out.Bytes()
}

// The guest's packer writes none of these, but the host must not rely on that.
func TestAnOddEntrySpoilsOnlyItself(t *testing.T) {
	good := tar.Header{Name: "out/a.txt", Size: 10, Mode: 0o4777}
	for name, bad := range map[string]tar.Header{
		"parent": {Name: "../a"}, "absolute": {Name: "/etc/a"}, "inner parent": {Name: "a/../../b"},
		"drive": {Name: "C:/a"}, "backslash": {Name: `..\a`}, "control": {Name: "a\nb"},
		"results": {Name: "triage-results/advisory.md"}, "results, other case": {Name: "TRIAGE-results./x"}, "results as a file": {Name: "triage-results"},
		"symlink": {Name: "a", Typeflag: tar.TypeSymlink, Linkname: "/etc"}, "hard link": {Name: "a", Typeflag: tar.TypeLink, Linkname: "b"},
		"device": {Name: "a", Typeflag: tar.TypeChar}, "repeated": good, "not UTF-8": {Name: "caf\xe9"},
	} {
		n, leftOut, err := addWorkspace(zip.NewWriter(io.Discard), bytes.NewReader(tarOf(bad, good)), smallLimits)
		if n != 1 || len(leftOut) != 1 || err != nil {
			t.Errorf("%s: %d files went, and %q did not: %v", name, n, leftOut, err)
		}
	}
	if _, _, err := addWorkspace(zip.NewWriter(io.Discard), bytes.NewReader(tarOf(good, tar.Header{Name: "a", Size: 91})), smallLimits); !isRefusal(err) {
		t.Errorf("too large a stream gave %v", err)
	}
	if n, _, err := addWorkspace(zip.NewWriter(io.Discard), bytes.NewReader(tarOf(good, tar.Header{Name: "é b", Size: 90})), smallLimits); n != 2 || err != nil {
		t.Errorf("got %d files, %v", n, err)
	}
}

func FuzzAnAcceptedStreamGivesASafeArchive(f *testing.F) {
	f.Add(tarOf(tar.Header{Name: "out/a.txt", Size: 10, Mode: 0o4777}))
	f.Fuzz(func(t *testing.T, stream []byte) {
		var out bytes.Buffer
		w := zip.NewWriter(&out)
		if _, _, err := addWorkspace(w, bytes.NewReader(stream), smallLimits); err != nil || w.Close() != nil {
			return
		}
		archive, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len()))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range archive.File {
			if !filepath.IsLocal(file.Name) || strings.HasPrefix(file.Name, "triage-results/") || file.Mode()&^0o755 != 0 {
				t.Errorf("%q with mode %v", file.Name, file.Mode())
			}
		}
	})
}
