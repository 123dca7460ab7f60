package layers

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/localdir"
	"triagebox/internal/imagename"
)

const maxIndexDepth = 4

// candidate is an image that nothing has verified yet.
type candidate struct {
	image v1.Image
	name  string
	// digest is the one that the source gives for the configuration.
	digest v1.Hash
}

func open(ctx context.Context, o adminmsg.ImageRequest, from *os.File) (*candidate, error) {
	switch o.Kind {
	case adminmsg.FromRegistry:
		return openRegistry(ctx, o)
	case adminmsg.FromArchive:
		return openArchive(ctx, from, o)
	}
	// The layout's reader takes only a path, and would follow links.
	dir, layout := localdir.New(from), filepath.Join(o.Scratch, "layout")
	err := dir.Copy(ctx, layout, int64(o.MaxSize), func(name string) bool { return name == "index.json" || strings.HasPrefix(name+"/", "blobs/") })
	if errors.Is(err, localdir.ErrTooLarge) {
		err = tooLarge(int64(o.MaxSize))
	}
	if err != nil {
		return nil, err
	}
	return openLayout(layout, o.Source, o.Name)
}

// choose picks the only image of a file, or the one that has the wanted name.
func choose(names [][]string, want string) (int, error) {
	if len(names) == 1 {
		return 0, nil
	}
	for i, list := range names {
		if want != "" && slices.ContainsFunc(list, func(n string) bool { return imagename.Same(n, want) }) {
			return i, nil
		}
	}
	if len(names) == 0 {
		return 0, fmt.Errorf("it holds no image for linux/%s", runtime.GOARCH)
	}
	return 0, fmt.Errorf("it holds %d images: pick one of %q with --name", len(names), slices.Concat(names...))
}

func openArchive(ctx context.Context, from *os.File, o adminmsg.ImageRequest) (*candidate, error) {
	file, err := seekable(ctx, from, filepath.Join(o.Scratch, "archive.tar"), int64(o.MaxSize))
	if err != nil {
		return nil, err
	}
	opener := func() (io.ReadCloser, error) { return newPass(file), nil }
	manifest, err := tarball.LoadManifest(opener)
	if err != nil {
		return openLayoutArchive(ctx, newPass(file), o)
	}
	var names [][]string
	for _, entry := range manifest {
		names = append(names, entry.RepoTags)
	}
	i, err := choose(names, o.Name)
	if err != nil {
		return nil, err
	}
	c := &candidate{name: o.Source}
	if len(names[i]) > 0 {
		c.name = names[i][0]
	}
	var tag *name.Tag
	if len(manifest) > 1 {
		parsed, err := name.NewTag(c.name)
		if err != nil {
			return nil, err
		}
		tag = &parsed
	}
	if c.image, err = tarball.Image(opener, tag); err != nil {
		return nil, err
	}
	// The configuration's file is named after its digest: HEX.json, sha256:HEX or blobs/sha256/HEX.
	hex := strings.TrimPrefix(strings.TrimSuffix(path.Base(manifest[i].Config), ".json"), "sha256:")
	if c.digest, err = v1.NewHash("sha256:" + hex); err != nil {
		c.digest, err = c.image.ConfigName()
	}
	return c, err
}

// seekable returns the plain tar file in f, which may be gzipped or a pipe.
func seekable(ctx context.Context, f *os.File, spare string, limit int64) (io.ReaderAt, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	content, zipped, err := gunzip(f)
	if err != nil || !zipped && info.Mode().IsRegular() {
		return f, err
	}
	out, err := os.Create(spare) // it stays open for as long as the courier lives
	if err != nil {
		return nil, err
	}
	_, err = io.Copy(out, &meter{ctx: ctx, from: content, limit: limit})
	return out, err
}

// A pass is one reading of an archive. It can seek, so the tar reader skips what it doesn't need.
type pass struct{ *io.SectionReader }

func newPass(archive io.ReaderAt) pass { return pass{io.NewSectionReader(archive, 0, math.MaxInt64)} }

func (pass) Close() error { return nil }

// gunzip passes on what isn't gzipped as it is.
func gunzip(r io.Reader) (content io.Reader, zipped bool, err error) {
	buffered := bufio.NewReader(r)
	switch magic, err := buffered.Peek(2); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, err
	case string(magic) != "\x1f\x8b":
		return buffered, false, nil
	}
	content, err = gzip.NewReader(buffered)
	return content, true, err
}

func openLayoutArchive(ctx context.Context, f io.Reader, o adminmsg.ImageRequest) (*candidate, error) {
	dir := filepath.Join(o.Scratch, "layout")
	u, err := newUnpacker(dir, o.MaxSize, o.MaxFiles)
	if err != nil {
		return nil, err
	}
	defer u.Close()
	err = u.apply(&meter{ctx: ctx, from: f, limit: u.maxSize})
	// The layout's reader would follow links out of the directory.
	if err == nil && (u.top.children["index.json"] == nil || u.links > 0) {
		err = errors.New("`docker export` and plain tar write no manifest")
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a whole archive from `docker save -o FILE`, nor of an OCI layout: %w", err)
	}
	return openLayout(dir, o.Source, o.Name)
}

func openLayout(dir, stem, want string) (*candidate, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, fmt.Errorf("it is not an OCI layout: %w", err)
	}
	entries, err := runnable(index)
	if err != nil {
		return nil, err
	}
	var names [][]string
	for _, entry := range entries {
		names = append(names, []string{layoutName(entry, stem)})
	}
	i, err := choose(names, want)
	if err != nil {
		return nil, err
	}
	image, err := descend(index, entries[i], maxIndexDepth)
	if err != nil {
		return nil, err
	}
	return fromManifest(image, names[i][0])
}

func layoutName(entry v1.Descriptor, stem string) string {
	ref := cmp.Or(entry.Annotations["io.containerd.image.name"], entry.Annotations["org.opencontainers.image.ref.name"])
	switch {
	case ref == "":
		return stem
	case strings.ContainsAny(ref, ":/"):
		return ref
	default:
		return stem + ":" + ref
	}
}

// runnable leaves out other platforms, and with them attestations.
func runnable(index v1.ImageIndex) ([]v1.Descriptor, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(manifest.Manifests, func(d v1.Descriptor) bool {
		return d.Platform != nil && !d.Platform.Satisfies(platform())
	}), nil
}

func platform() v1.Platform { return v1.Platform{OS: "linux", Architecture: runtime.GOARCH} }

// descend follows an entry of an index to the image for this host, and checks each manifest on the way.
func descend(index v1.ImageIndex, entry v1.Descriptor, depth int) (v1.Image, error) {
	if !entry.MediaType.IsIndex() {
		image, err := index.Image(entry.Digest)
		if err != nil {
			return nil, err
		}
		return image, checkManifest(image.RawManifest, entry.Digest)
	}
	inner, err := index.ImageIndex(entry.Digest)
	if err != nil {
		return nil, err
	}
	if err := checkManifest(inner.RawManifest, entry.Digest); err != nil {
		return nil, err
	}
	entries, err := runnable(inner)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 || depth == 0 {
		return nil, fmt.Errorf("it holds no image for linux/%s", runtime.GOARCH)
	}
	return descend(inner, entries[0], depth-1)
}

func checkManifest(read func() ([]byte, error), want v1.Hash) error {
	raw, err := read()
	if err != nil {
		return err
	}
	return checkDigest("the manifest", raw, want)
}

func fromManifest(image v1.Image, name string) (*candidate, error) {
	raw, err := image.RawManifest()
	if err != nil {
		return nil, err
	}
	manifest, err := v1.ParseManifest(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("read the manifest: %w", err)
	}
	return &candidate{image: image, name: name, digest: manifest.Config.Digest}, nil
}
