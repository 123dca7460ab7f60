// Package layers reads an OCI image from a registry, a layout or an archive, verifies it, and unpacks it.
package layers

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/courier/couriermsg"
)

// Unpack writes the image's files to couriermsg.TreeDir. from is the archive, or root's opener for a layout.
func Unpack(ctx context.Context, o adminmsg.ImageRequest, from *os.File, progress func(adminmsg.ImageProgress)) (info adminmsg.ImageInfo, err error) {
	found, err := open(ctx, o, from)
	if err != nil {
		return info, err
	}
	config, err := found.config()
	if err != nil {
		return info, err
	}
	if !slices.Contains(o.Present, found.digest.String()) {
		info, err = build(ctx, found, config, o, progress)
	}
	info.Name, info.Digest = found.name, found.digest.String()
	return info, err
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

func build(ctx context.Context, c *candidate, config *v1.ConfigFile, o adminmsg.ImageRequest, progress func(adminmsg.ImageProgress)) (info adminmsg.ImageInfo, err error) {
	layers, err := c.image.Layers()
	if err != nil {
		return info, err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return info, fmt.Errorf("it has %d layers and its configuration lists %d, so it is no runnable image", len(layers), len(config.RootFS.DiffIDs))
	}
	u, err := newUnpacker(filepath.Join(o.Scratch, couriermsg.TreeDir), o.MaxSize, o.MaxFiles)
	if err != nil {
		return info, err
	}
	defer u.Close()
	for i, layer := range layers {
		report := func(n int64, verified bool) {
			progress(adminmsg.ImageProgress{Layer: i + 1, Layers: len(layers), Bytes: n, Verified: verified})
		}
		if err := applyLayer(ctx, u, layer, config.RootFS.DiffIDs[i], report); err != nil {
			return info, fmt.Errorf("layer %d of %d: %w", i+1, len(layers), err)
		}
	}
	env := slices.DeleteFunc(config.Config.Env, func(v string) bool { return strings.Index(v, "=") < 1 || strings.Contains(v, "\x00") })
	return adminmsg.ImageInfo{Env: env, Size: u.size, Devices: u.devices, Setuid: u.setuid}, u.stamp(u.top, ".")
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
