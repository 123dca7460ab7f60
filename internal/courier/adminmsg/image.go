// Package adminmsg holds the errands that only an admin's commands run.
package adminmsg

import (
	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/policy"
	"triagebox/internal/upstream"
)

// UnpackImage verifies an image and writes its files to TreeDir. An archive is its input, and for a layout
// its first file is root's opener. Each log line is an ImageProgress, as JSON.
const UnpackImage couriermsg.Errand[ImageRequest, ImageInfo] = "image"

// ImageKind says where an image comes from.
type ImageKind string

// The kinds of source.
const (
	FromArchive  ImageKind = "archive"
	FromLayout   ImageKind = "layout"
	FromRegistry ImageKind = "registry"
)

// ImageRequest picks an image.
type ImageRequest struct {
	Kind ImageKind
	// Source is the registry's reference, or else the file's name without its suffixes.
	Source string
	// Name picks one image from a file that has several.
	Name     string
	Scratch  string
	MaxSize  policy.Size
	MaxFiles int64
	// Present lists the digests whose layers need not be read.
	Present []string

	PlainHTTP bool
	Settings  upstream.Settings
	Login     RegistryLogin
}

// RegistryLogin is Docker's credential for one registry.
type RegistryLogin struct{ Username, Password, IdentityToken, RegistryToken string }

// ImageInfo describes an image. Only Name and Digest are set for one that was present.
type ImageInfo struct {
	// Name is the one that the source gives it.
	Name, Digest string
	Env          []string
	Size         int64
	// Devices counts the device nodes and FIFOs left out, and Setuid the files that lost that bit.
	Devices, Setuid int
}

// ImageProgress says how much of a layer has been unpacked.
type ImageProgress struct {
	Layer, Layers int
	Bytes         int64
	// Verified is set on a layer's last report.
	Verified bool
}
