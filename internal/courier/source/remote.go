package source

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/text"
	"triagebox/internal/upstream"
)

// A remote is the policy's GitLab, as git reaches it.
type remote struct {
	base     *url.URL
	settings []setting
	secrets  []string
	maxSize  policy.Size
}

func newRemote(origin Origin, maxSize policy.Size, scratch string) (*remote, error) {
	base, err := url.Parse(strings.TrimRight(origin.BaseURL, "/"))
	if err != nil || base.Host == "" || base.User != nil || (base.Scheme != "https" && base.Scheme != "http") {
		return nil, errors.New("gitlab.url must be the instance's http or https address, without credentials")
	}
	r := &remote{base: base, maxSize: maxSize, settings: []setting{
		{"protocol.version", "2"}, // lets a client ask for a commit that no ref names
		{"http.followRedirects", "false"},
		{"http.lowSpeedLimit", "1"},
		{"http.lowSpeedTime", "120"},
		{"core.hooksPath", "/dev/null"},
		{"core.logAllRefUpdates", "false"},
		{"core.fsync", "none"},
		{"fetch.unpackLimit", "1"}, // one pack, so that one limit on file size bounds the download
	}}
	if origin.Token != "" {
		basic := base64.StdEncoding.EncodeToString([]byte(cmp.Or(origin.Username, "gitlab-ci-token") + ":" + origin.Token))
		r.settings = append(r.settings, setting{"http.extraHeader", "Authorization: Basic " + basic})
		r.secrets = append(r.secrets, basic, origin.Token)
	}
	return r, r.connect(origin.Connection, scratch)
}

func (r *remote) connect(c policy.Connection, scratch string) error {
	loaded, err := upstream.Load(c)
	if err != nil {
		return err
	}
	// Git reads only plain PEM, and the policy's files may be in another form.
	for _, file := range []struct {
		setting string
		pem     []byte
	}{
		{"http.sslCAInfo", loaded.CA}, {"http.proxySSLCAInfo", loaded.CA},
		{"http.sslCert", loaded.ClientCert}, {"http.sslKey", loaded.ClientKey},
	} {
		if len(file.pem) == 0 {
			continue
		}
		name := filepath.Join(scratch, file.setting+".pem")
		if err := os.WriteFile(name, file.pem, 0o600); err != nil {
			return fmt.Errorf("give git its %s: %w", file.setting, err)
		}
		r.settings = append(r.settings, setting{file.setting, name})
	}
	proxy, err := loaded.ProxyFor(r.base)
	if err != nil {
		return errors.New("gitlab.proxy is not a valid URL")
	}
	if proxy != nil {
		r.settings = append(r.settings, setting{"http.proxy", proxy.String()})
		if password, _ := proxy.User.Password(); password != "" {
			r.secrets = append(r.secrets, proxy.User.String(), password)
		}
	}
	return nil
}

func (r *remote) webURL(project string) string { return r.base.String() + "/" + project }

// resolve returns the commit that a ref names now.
func (r *remote) resolve(ctx context.Context, project, ref string) (string, error) {
	if id := strings.ToLower(ref); isObjectID(id) {
		return id, nil
	}
	if err := CheckRef(ref); err != nil {
		return "", fmt.Errorf("%w: %w", ErrNoRef, err)
	}
	args, names := []string{"ls-remote"}, []string{ref}
	if ref != "HEAD" && !strings.HasPrefix(ref, "refs/") {
		// These spare the server from listing every merge request and pipeline.
		args, names = append(args, "--heads", "--tags"), []string{"refs/heads/" + ref, "refs/tags/" + ref}
	}
	out, err := r.run(ctx, project, ref, invocation{args: append(args, "--", r.webURL(project)+".git", ref, ref+"^{}")})
	if err != nil {
		return "", err
	}
	found := map[string]string{}
	for line := range strings.Lines(out) {
		// An annotated tag's commit follows the tag, and replaces it here.
		id, name, _ := strings.Cut(strings.TrimSuffix(strings.TrimSpace(line), "^{}"), "\t")
		if slices.Contains(names, name) && isObjectID(id) {
			found[name] = id
		}
	}
	first, last := found[names[0]], found[names[len(names)-1]]
	switch {
	case len(found) == 0:
		return "", unknownRef(project, ref)
	case len(found) == 2 && first != last:
		return "", fmt.Errorf("%w: %s has both a branch and a tag named %q: write %s or %s", ErrNoRef, project, ref, names[0], names[1])
	}
	return cmp.Or(first, last), nil
}

func unknownRef(project, ref string) error {
	return fmt.Errorf("%w: %s has no branch, tag or commit %q: check TRIAGE_REF or the target's ref, and give a commit's id in full", ErrNoRef, project, ref)
}

// fetch brings a commit into a new repository at dir.
func (r *remote) fetch(ctx context.Context, project, commit, dir string, history bool) (*repository, error) {
	repo, err := newRepository(dir, commit)
	if err != nil {
		return nil, err
	}
	in := invocation{repo: repo, args: []string{"fetch", "--quiet", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules"}}
	if history {
		// Storing the commit under a name makes git bring the tags in its history too.
		in.args = append(in.args, "--", r.webURL(project)+".git", commit+":refs/triagebox/source")
	} else {
		in.args = append(in.args, "--depth=1", "--no-tags", "--", r.webURL(project)+".git", commit)
	}
	if r.maxSize > 0 {
		in.maxFileSize = uint64(r.maxSize + policy.MiB)
	}
	_, err = r.run(ctx, project, commit, in)
	if err != nil && r.maxSize > 0 && largestPack(dir) > r.maxSize {
		return nil, fmt.Errorf("the download of %s is larger than %s: raise source.max_size", project, r.maxSize)
	}
	return repo, err
}

// largestPack tells whether the limit on file size stopped a download, which git doesn't say.
func largestPack(gitDir string) (largest policy.Size) {
	packs, _ := os.ReadDir(filepath.Join(gitDir, "objects", "pack"))
	for _, pack := range packs {
		if info, err := pack.Info(); err == nil {
			largest = max(largest, policy.Size(info.Size()))
		}
	}
	return largest
}

// run talks to GitLab, and tries again while it is busy.
func (r *remote) run(ctx context.Context, project, ref string, in invocation) (out string, err error) {
	in.settings = r.settings
	err = retry.Plan{Attempts: 5, First: 300 * time.Millisecond}.Do(ctx, func() error {
		out, err = in.output(ctx)
		failed, ok := errors.AsType[*gitError](err)
		if !ok {
			return err
		}
		busy := mentions(failed.stderr, "error: 429", "error: 50", "HTTP 429", "HTTP 50")
		cut := mentions(failed.stderr, "reset by peer", "Empty reply", "early EOF", "non-properly terminated", "unexpected eof")
		if busy || cut {
			return &retry.Transient{Err: r.explain(failed, project, ref)}
		}
		return r.explain(failed, project, ref)
	})
	return out, err
}

// explain turns git's words into a cause and a fix. A server chooses some of those words.
func (r *remote) explain(failed *gitError, project, ref string) error {
	said := failed.stderr
	for _, secret := range r.secrets {
		said = strings.ReplaceAll(said, secret, "[redacted]")
	}
	detail := text.Line(cmp.Or(said, failed.err.Error()), 400)
	switch {
	case mentions(said, "not our ref", "couldn't find remote ref", "unadvertised object"):
		return unknownRef(project, ref)
	case mentions(said, "could not read Username", "Authentication failed", "error: 401", "error: 403", "' not found"):
		return fmt.Errorf("GitLab denied access to %s, or has no such project: add the pipeline's project to its job token allowlist, "+
			"or give the target a deploy token with read_repository (username and token_file)", project)
	case mentions(said, "error: 30"):
		return fmt.Errorf("GitLab redirects %s, and redirects are not followed: put its current address in gitlab.url and the target's repository", r.webURL(project))
	case mentions(said, "certificate"):
		return fmt.Errorf("%w at %s over TLS: check gitlab.ca_file and gitlab.client_cert_file: %s", ErrUnreachable, r.base, detail)
	case mentions(said, "unable to access", "RPC failed", "early EOF"):
		return fmt.Errorf("%w at %s: check that it is up, and gitlab.url, gitlab.proxy and gitlab.client_cert_file: %s", ErrUnreachable, r.base, detail)
	}
	return fmt.Errorf("git could not fetch %s: %s", project, detail)
}

func mentions(said string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}
