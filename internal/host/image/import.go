package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/sys/unix"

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
type Progress struct {
	Layer, Layers int
	Bytes         int64
	// Verified is set on a layer's last report.
	Verified bool
}

// Imported is the result of an import.
type Imported struct {
	Image
	// Present says that the store already had these files, so no layer was read.
	Present bool
	// Devices counts the device nodes and FIFOs left out, and Setuid the files that lost that bit.
	Devices, Setuid int
}

// Import adds the image at source: a registry reference, an OCI layout, or an archive from docker save.
// Jobs see all of it or none. An image of the same name is replaced, and running jobs keep the old one.
func (s *Store) Import(ctx context.Context, source string, o Options) (*Imported, error) {
	o.MaxSize, o.MaxFiles = cmp.Or(o.MaxSize, DefaultMaxSize), cmp.Or(o.MaxFiles, DefaultMaxFiles)
	if o.Progress == nil {
		o.Progress = func(Progress) {}
	}
	imported, err := s.add(ctx, source, o)
	if err != nil {
		err = fmt.Errorf("import %s: %w", source, err)
	}
	return imported, errors.Join(err, s.Sweep())
}

func (s *Store) add(ctx context.Context, source string, o Options) (*Imported, error) {
	staging, err := s.stage()
	if err != nil {
		return nil, err
	}
	defer staging.Close()
	found, err := open(ctx, source, staging.Name(), o)
	if err != nil {
		return nil, err
	}
	result := &Imported{Image: Image{Name: cmp.Or(o.Name, found.name), Source: source, Imported: time.Now().UTC()}}
	if err := checkName(result.Name); err != nil {
		return nil, err
	}
	config, err := found.config()
	if err != nil {
		return nil, err
	}
	result.Digest = found.digest.String()

	// The lease keeps the files in place until the new name is published.
	if lease, err := s.Use(result.Digest); err == nil {
		defer lease.Close()
		result.Present = true
		return result, s.publish(&result.Image, "")
	}
	dir := filepath.Join(staging.Name(), "image")
	if err := build(ctx, found, config, dir, o, result); err != nil {
		return nil, err
	}
	// After a power cut, a published image must not turn out to be empty files.
	if err := unix.Syncfs(int(staging.Fd())); err != nil {
		return nil, fmt.Errorf("flush the image to disk: %w", err)
	}
	return result, s.publish(&result.Image, dir)
}

func checkName(name string) error {
	odd := func(r rune) bool { return r <= ' ' || r > '~' }
	if name == "" || len(name) > 255 || strings.ContainsFunc(name, odd) || strings.HasPrefix(name, "sha256:") ||
		canonical(name) == canonical(policy.BuiltinImage) {
		return fmt.Errorf("%q can't be an image's name: choose one such as toolchain:1 with --name", name)
	}
	return nil
}

// config returns the image's configuration once it matches its digest and this host.
func (c *candidate) config() (*v1.ConfigFile, error) {
	raw, err := c.image.RawConfigFile()
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if err := checkDigest("the configuration", raw, c.digest); err != nil {
		return nil, err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(raw))
	if err != nil {
		return nil, fmt.Errorf("read the configuration: %w", err)
	}
	if cmp.Or(config.OS, "linux") != "linux" || cmp.Or(config.Architecture, runtime.GOARCH) != runtime.GOARCH {
		return nil, fmt.Errorf("the image is for %.40q, and this host needs linux/%[2]s: build or pull it with --platform linux/%[2]s",
			config.OS+"/"+config.Architecture, runtime.GOARCH)
	}
	return config, nil
}

func checkDigest(what string, data []byte, want v1.Hash) error {
	sum := sha256.Sum256(data)
	return checkSum(what, sum[:], want)
}

func checkSum(what string, sum []byte, want v1.Hash) error {
	if have := "sha256:" + hex.EncodeToString(sum); have != want.String() {
		return fmt.Errorf("%s has digest %s, not %s: it was damaged or changed, so get a fresh copy", what, have, want)
	}
	return nil
}

func build(ctx context.Context, c *candidate, config *v1.ConfigFile, dir string, o Options, result *Imported) error {
	layers, err := c.image.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return fmt.Errorf("it has %d layers and its configuration lists %d, so it is no runnable image", len(layers), len(config.RootFS.DiffIDs))
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	u, err := newUnpacker(filepath.Join(dir, rootDir), o)
	if err != nil {
		return err
	}
	defer u.Close()
	for i, layer := range layers {
		report := func(n int64, verified bool) { o.Progress(Progress{i + 1, len(layers), n, verified}) }
		if err := applyLayer(ctx, u, layer, config.RootFS.DiffIDs[i], report); err != nil {
			return fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	if err := u.stamp(u.top, "."); err != nil {
		return err
	}
	result.Devices, result.Setuid = u.devices, u.setuid
	env := slices.DeleteFunc(config.Config.Env, func(v string) bool { return strings.Index(v, "=") < 1 || strings.Contains(v, "\x00") })
	return writeJSON(filepath.Join(dir, detailsFile), details{formatVersion, env, u.size})
}

func applyLayer(ctx context.Context, u *unpacker, layer v1.Layer, diffID v1.Hash, report func(int64, bool)) error {
	stream, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer stream.Close()
	// The reader of archives takes every layer to be plain if the first is, but docker save may mix them.
	content, _, err := gunzip(stream)
	if err != nil {
		return err
	}
	hash := sha256.New()
	meter := &meter{ctx: ctx, from: io.TeeReader(content, hash), limit: u.maxSize, report: func(n int64) { report(n, false) }}
	if err := u.apply(meter); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, meter); err != nil { // the padding counts towards the digest
		return err
	}
	if err := checkSum("it", hash.Sum(nil), diffID); err != nil {
		return err
	}
	report(meter.read, true)
	return nil
}

// meter bounds, reports and cancels a long read.
type meter struct {
	ctx         context.Context
	from        io.Reader
	read, limit int64
	report      func(int64)
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.from.Read(p)
	if m.read += int64(n); m.read > m.limit {
		return 0, tooLarge(m.limit)
	}
	if m.report != nil {
		m.report(m.read)
	}
	return n, err
}
