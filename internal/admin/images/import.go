// Package images imports and removes the images of a host's store.
package images

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/confine"
	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
	"triagebox/internal/host/adopt"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/image"
	"triagebox/internal/imagename"
	"triagebox/internal/policy"
)

// The limits of an import, counted over all its layers.
const (
	DefaultMaxSize  policy.Size = 32 << 30
	DefaultMaxFiles             = 2_000_000
)

// Options tunes an import. The zero value is usable.
type Options struct {
	// Name is what policies and jobs call the image. It also picks one image from a file that has several.
	Name       string
	MaxSize    policy.Size
	MaxFiles   int64
	Connection policy.Connection
	// PlainHTTP allows a registry without TLS. One on loopback needs no such leave.
	PlainHTTP bool
	Progress  func(Progress)
}

// Progress says how much of a layer has been unpacked.
type Progress = adminmsg.ImageProgress

// Imported is the result of an import.
type Imported struct {
	image.Image
	// Present says that the store already had these files, so no layer was read.
	Present bool
	// Devices counts the device nodes and FIFOs left out, and Setuid the files that lost that bit.
	Devices, Setuid int
}

// Import adds the image at source: a registry reference, an OCI layout, or an archive from docker save.
// Jobs see all of it or none. An image of the same name is replaced, and running jobs keep the old one.
func Import(ctx context.Context, s *image.Store, source string, o Options) (*Imported, error) {
	o.MaxSize, o.MaxFiles = cmp.Or(o.MaxSize, DefaultMaxSize), cmp.Or(o.MaxFiles, DefaultMaxFiles)
	if o.Progress == nil {
		o.Progress = func(Progress) {}
	}
	imported, err := add(ctx, s, source, o)
	if err != nil {
		err = fmt.Errorf("import %s: %w", source, err)
	}
	return imported, errors.Join(err, Sweep(s))
}

func add(ctx context.Context, s *image.Store, source string, o Options) (*Imported, error) {
	if o.Name != "" { // before the slow part
		if err := checkName(o.Name); err != nil {
			return nil, err
		}
	}
	scratch, err := newScratch(s)
	if err != nil {
		return nil, err
	}
	defer scratch.Close()
	request := adminmsg.ImageRequest{Name: o.Name, Scratch: filepath.Join(scratch.Name(), "courier"), MaxSize: o.MaxSize, MaxFiles: o.MaxFiles}
	images, _ := s.List() // newScratch has read it
	for _, img := range images {
		request.Present = append(request.Present, img.Digest)
	}
	info, err := unpack(ctx, source, request, o)
	if err != nil {
		return nil, err
	}
	result := &Imported{
		Image:   image.Image{Name: cmp.Or(o.Name, info.Name), Digest: info.Digest, Source: source, Imported: time.Now().UTC()},
		Present: slices.Contains(request.Present, info.Digest), Devices: info.Devices, Setuid: info.Setuid,
	}
	if hex, ok := strings.CutPrefix(info.Digest, "sha256:"); !ok || !gitref.IsID(hex) {
		return nil, fmt.Errorf("%.80q is not a digest", info.Digest)
	}
	if err := checkName(result.Name); err != nil {
		return nil, err
	}
	if result.Present {
		return result, publish(s, &result.Image, "")
	}
	dir := filepath.Join(scratch.Name(), "image")
	files := filepath.Join(dir, image.RootDir)
	if err := errors.Join(os.MkdirAll(files, 0o755), os.Chmod(files, 0o755)); err != nil {
		return nil, err
	}
	if err := adopt.Tree(filepath.Join(request.Scratch, couriermsg.TreeDir), files, 0); err != nil {
		return nil, err
	}
	if err := writeJSON(filepath.Join(dir, image.DetailsFile), image.Details{Version: image.FormatVersion, Env: info.Env, Size: info.Size}); err != nil {
		return nil, err
	}
	// After a power cut, a published image must not turn out to be empty files.
	if err := unix.Syncfs(int(scratch.Fd())); err != nil {
		return nil, fmt.Errorf("flush the image to disk: %w", err)
	}
	return result, publish(s, &result.Image, dir)
}

// unpack has a courier verify the image and write its files.
func unpack(ctx context.Context, source string, request adminmsg.ImageRequest, o Options) (adminmsg.ImageInfo, error) {
	// Files count as memory where the state directory is held there.
	options := errand.Options{Rights: confine.Rights{Write: request.Scratch, Memory: 4096*policy.MiB + 2*o.MaxSize}}
	options.Log = func(line string) {
		if p := (Progress{}); json.Unmarshal([]byte(line), &p) == nil {
			o.Progress(p)
		}
	}
	if err := os.Mkdir(request.Scratch, 0o700); err != nil {
		return adminmsg.ImageInfo{}, err
	}
	done, err := openSource(source, o, &request, &options)
	if err != nil {
		return adminmsg.ImageInfo{}, err
	}
	defer done()
	return errand.Run(ctx, adminmsg.UnpackImage, options, request)
}

func checkName(name string) error {
	odd := func(r rune) bool { return r <= ' ' || r > '~' }
	if name == "" || len(name) > 255 || strings.ContainsFunc(name, odd) || strings.HasPrefix(name, "sha256:") ||
		imagename.Same(name, policy.BuiltinImage) {
		return fmt.Errorf("%.255q can't be an image's name: choose one such as toolchain:1 with --name", name)
	}
	return nil
}
