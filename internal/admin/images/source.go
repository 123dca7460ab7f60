package images

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"triagebox/internal/courier/adminmsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/host/opener"
	"triagebox/internal/upstream"
)

// openSource gives a courier the means to read source, and no others: a file, a directory or a registry.
func openSource(source string, o Options, request *adminmsg.ImageRequest, options *errand.Options) (done func(), err error) {
	request.Source = stem(source)
	f, err := os.Open(source)
	if errors.Is(err, fs.ErrNotExist) && !looksLikePath(source) {
		request.Kind, request.Source, request.PlainHTTP = adminmsg.FromRegistry, strings.TrimPrefix(source, "docker://"), o.PlainHTTP
		if request.Login, err = login(request.Source); err == nil {
			request.Settings, err = upstream.Load(o.Connection)
		}
		options.Network = true
		return func() {}, err
	}
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err == nil && !info.IsDir() {
		request.Kind, options.In = adminmsg.FromArchive, f
		return func() { _ = f.Close() }, nil
	}
	defer f.Close()
	dir, err := os.OpenRoot(source + "/.")
	if err != nil {
		return nil, err
	}
	request.Kind, options.Files = adminmsg.FromLayout, make([]*os.File, 1)
	options.Files[0], done, err = opener.Serve([]*os.Root{dir}, nil)
	return done, err
}

// looksLikePath keeps a mistyped file name from being sent to a registry.
func looksLikePath(source string) bool {
	return strings.HasPrefix(source, "/") || strings.HasPrefix(source, ".") || stem(source) != filepath.Base(source)
}

func stem(source string) string {
	base := filepath.Base(source)
	for _, suffix := range []string{".gz", ".tgz", ".tar"} {
		base = strings.TrimSuffix(base, suffix)
	}
	return base
}

// login finds this user's Docker credential for the reference's registry, so that the courier gets no other.
func login(reference string) (adminmsg.RegistryLogin, error) {
	ref, err := name.ParseReference(reference)
	if err != nil {
		return adminmsg.RegistryLogin{}, errors.New("it is no file, and no reference such as registry.example.com/team/image:tag")
	}
	found, err := authn.DefaultKeychain.Resolve(ref.Context())
	if err != nil {
		return adminmsg.RegistryLogin{}, err
	}
	c, err := found.Authorization()
	if err != nil {
		return adminmsg.RegistryLogin{}, err
	}
	return adminmsg.RegistryLogin{Username: c.Username, Password: c.Password, IdentityToken: c.IdentityToken, RegistryToken: c.RegistryToken}, nil
}
