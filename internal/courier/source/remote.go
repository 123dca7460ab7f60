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

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/gitref"
	"triagebox/internal/httpclient"
	"triagebox/internal/policy"
	"triagebox/internal/retry"
	"triagebox/internal/secret"
	"triagebox/internal/text"
	"triagebox/internal/upstream"
)

// A remote is the policy's GitLab, as git reaches it.
type remote struct {
	base     *url.URL
	settings []setting
	secrets  []string
	maxSize  policy.Size
	// caAlone hides the system's roots from git, which would parse them all at each start. It is dropped
	// if the server needs them.
	caAlone []setting
}

func newRemote(origin couriermsg.Remote, maxSize policy.Size, scratch string) (*remote, error) {
	base, err := url.Parse(strings.TrimRight(origin.BaseURL, "/"))
	if err != nil || base.Host == "" || base.User != nil || (base.Scheme != "https" && base.Scheme != "http") {
		return nil, errors.New("gitlab.url must be the instance's http or https address, without credentials")
	}
	if !isProjectPath(origin.Project) {
		return nil, fmt.Errorf("%.200q is not a project's path: write it as GROUP/NAME", origin.Project)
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
	return r, r.connect(origin.Settings, scratch)
}

func (r *remote) connect(loaded upstream.Settings, scratch string) error {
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
	if len(loaded.CA) > 0 {
		none := filepath.Join(scratch, "no-roots")
		if err := os.MkdirAll(none, 0o700); err != nil {
			return err
		}
		r.caAlone = []setting{{"http.sslCAPath", none}}
	}
	proxy, err := httpclient.ProxyFor(loaded, r.base)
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

// resolve returns the commit that a ref names now, and the ref with HEAD replaced by its branch.
func (r *remote) resolve(ctx context.Context, project, ref string) (commit, name string, err error) {
	if id := strings.ToLower(ref); gitref.IsID(id) {
		return id, id, nil
	}
	if err := gitref.Check(ref); err != nil {
		return "", "", fmt.Errorf("%w: %w", couriermsg.ErrNoRef, err)
	}
	args := []string{"ls-remote", "--symref"}
	if ref != "HEAD" && !strings.HasPrefix(ref, "refs/") {
		args = append(args, "--heads", "--tags") // these spare the server from listing every merge request and pipeline
	}
	out, err := r.run(ctx, project, ref, invocation{args: append(args, "--", r.webURL(project)+".git", ref, ref+"^{}")})
	if err != nil {
		return "", "", err
	}
	if commit, err = parseRefs(out).find(ref); commit == "" && err == nil {
		err = unknownRef(project, ref)
	}
	if rest, ok := strings.CutPrefix(out, "ref: refs/heads/"); ok && ref == "HEAD" {
		ref, _, _ = strings.Cut(rest, "\t")
	}
	return commit, ref, err
}

func unknownRef(project, ref string) error {
	return fmt.Errorf("%w: %s has no branch, tag or commit %q: check TRIAGE_REF or the target's ref, and give a commit's id in full", couriermsg.ErrNoRef, project, ref)
}

func fetchArgs(more ...string) []string {
	return append([]string{"fetch", "--quiet", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules"}, more...)
}

// A fetchMode is how much comes with a commit.
type fetchMode uint8

const (
	oneCommit fetchMode = iota
	// These two bring its history.
	withTags
	withoutTags
)

// fetch brings a commit into a new repository at dir.
func (r *remote) fetch(ctx context.Context, project, commit, dir string, mode fetchMode) (*repository, error) {
	repo, err := newRepository(dir, len(commit) == 64)
	if err != nil {
		return nil, err
	}
	in := invocation{repo: repo, args: fetchArgs()}
	if mode != withTags {
		in.args = append(in.args, "--no-tags")
	}
	if mode != oneCommit {
		// Storing the commit under a name makes git bring the tags in its history too.
		in.args = append(in.args, "--", r.webURL(project)+".git", commit+":refs/triagebox/source")
	} else {
		in.args = append(in.args, "--depth=1", "--", r.webURL(project)+".git", commit)
	}
	return repo, r.download(ctx, project, commit, in)
}

// download runs a fetch within the limit on size.
func (r *remote) download(ctx context.Context, project, ref string, in invocation) error {
	if r.maxSize > 0 {
		in.maxFileSize = uint64(r.maxSize + policy.MiB)
	}
	_, err := r.run(ctx, project, ref, in)
	if err != nil && r.maxSize > 0 && largestPack(in.repo.dir) > r.maxSize {
		return fmt.Errorf("the download of %s is larger than %s: raise source.max_size", project, r.maxSize)
	}
	return err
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
	err = retry.Plan{Attempts: 5, First: 300 * time.Millisecond}.Do(ctx, func() error {
		in.settings = slices.Concat(r.settings, r.caAlone)
		out, err = in.output(ctx)
		failed, ok := errors.AsType[*gitError](err)
		if ok && r.caAlone != nil && mentions(failed.stderr, "certificate") {
			in.settings, r.caAlone = r.settings, nil
			out, err = in.output(ctx)
			failed, ok = errors.AsType[*gitError](err)
		}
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
	words := secret.NewSet(1, r.secrets...).Hide(failed.stderr)
	detail := text.Line(cmp.Or(words, failed.err.Error()), 400)
	switch {
	case mentions(words, "not our ref", "couldn't find remote ref", "unadvertised object"):
		return unknownRef(project, ref)
	case mentions(words, "could not read Username", "Authentication failed", "error: 401", "error: 403", "' not found"):
		return fmt.Errorf("GitLab denied access to %s, or has no such project: add the pipeline's project to its job token allowlist, "+
			"or give the target a deploy token with read_repository (username and token_file)", project)
	case mentions(words, "error: 30"):
		return fmt.Errorf("GitLab redirects %s, and redirects are not followed: put its current address in gitlab.url and the target's repository", r.webURL(project))
	case mentions(words, "error: 429", "HTTP 429"):
		return fmt.Errorf("GitLab answered 429 Too Many Requests to a fetch of %s: run the job again later, or raise GitLab's rate limit for git", project)
	case mentions(words, "dumb http transport", "not valid: is this a git repository"):
		return fmt.Errorf("the reply for %s is a web page, or else not git's: check that gitlab.url is GitLab's own address, "+
			"and that no proxy or sign-in page answers in its place", r.webURL(project))
	case mentions(words, "certificate"):
		return fmt.Errorf("cannot reach GitLab at %s over TLS: check gitlab.ca_file and gitlab.client_cert_file: %s", r.base, detail)
	case mentions(words, "unable to access", "RPC failed", "early EOF"):
		return fmt.Errorf("cannot reach GitLab at %s: check that it is up, and gitlab.url, gitlab.proxy and gitlab.client_cert_file: %s", r.base, detail)
	}
	return fmt.Errorf("git could not fetch %s: %s", project, detail)
}

func mentions(words string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(words, phrase) })
}
