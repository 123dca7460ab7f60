package testgitlab

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"maps"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// DefaultBranch is the branch that Commit adds to.
const DefaultBranch = "main"

// Project is a project with a repository and issues.
type Project struct {
	ID int64
	// WebURL is the project's page, and with ".git" its repository.
	Path, WebURL string
	// TriggerToken starts pipelines. TriggerTokenFile holds it.
	TriggerToken, TriggerTokenFile string

	server *Server
	// gitDir makes the repository on first use, since many tests need none.
	gitDir func() string

	settings  Settings
	readers   map[string]string // token to user name
	issues    []*Issue
	uploads   map[string][]byte // by "SECRET/NAME"
	pipelines []Pipeline
}

// Settings decide who may read a project's job logs.
type Settings struct {
	Visibility        string // "private", "internal" or "public"
	BuildsAccessLevel string // "enabled", "private" or "disabled"
	PublicJobs        bool
	// NoVariables refuses pipeline variables, as a project of a new namespace does.
	NoVariables bool
}

// Files maps paths to contents. A file that starts with "#!" is executable. See also Symlink, Gitlink and Deleted.
type Files map[string]string

// Deleted is the content that removes a file.
const Deleted = "\x00deleted"

// Symlink is the content that makes a symbolic link.
func Symlink(target string) string { return "\x00symlink " + target }

// Gitlink is the content that pins a submodule. The test writes .gitmodules itself.
func Gitlink(commit string) string { return "\x00gitlink " + commit }

// Project returns the project at path, which it makes if need be, with a SHA-1 repository.
func (s *Server) Project(path string) *Project { return s.ensureProject(path, "sha1") }

// ProjectSHA256 is like Project, with a SHA-256 repository.
func (s *Server) ProjectSHA256(path string) *Project { return s.ensureProject(path, "sha256") }

func (s *Server) ensureProject(path, format string) *Project {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.project(path); p != nil {
		return p
	}
	p := &Project{
		ID: s.nextID(), Path: path, WebURL: s.URL + "/" + path, TriggerToken: newToken("glptt"), server: s,
		settings: Settings{Visibility: "private", BuildsAccessLevel: "enabled", PublicJobs: true},
		readers:  map[string]string{}, uploads: map[string][]byte{},
	}
	p.TriggerTokenFile = s.writeFile(fmt.Sprintf("trigger-%d.token", p.ID), []byte(p.TriggerToken+"\n"))
	p.gitDir = sync.OnceValue(func() string {
		dir := filepath.Join(s.dir, fmt.Sprintf("%d.git", p.ID))
		s.git(dir, nil, "init", "--quiet", "--bare", "--template=", "--initial-branch="+DefaultBranch, "--object-format="+format)
		return dir
	})
	s.projects = append(s.projects, p)
	return p
}

// TrackerTOML is a policy's [tracker] table for this project's issues. More keys of that table may follow it.
func (p *Project) TrackerTOML() string {
	return fmt.Sprintf("\n[tracker]\nkind = \"gitlab\"\nproject = %q\ntoken_file = %q\n", p.Path, p.server.Bot.TokenFile)
}

// Configure replaces the project's settings.
func (p *Project) Configure(settings Settings) { p.server.locked(func() { p.settings = settings }) }

// DeployToken is a credential that can clone.
type DeployToken struct{ Username, Token, TokenFile string }

// DeployToken makes a token that can clone this project and the others given.
func (p *Project) DeployToken(others ...*Project) DeployToken {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	d := DeployToken{Username: fmt.Sprintf("gitlab+deploy-token-%d", s.nextID()), Token: newToken("gldt")}
	d.TokenFile = s.writeFile(d.Username, []byte(d.Token+"\n"))
	for _, project := range append(others, p) {
		project.readers[d.Token] = d.Username
	}
	return d
}

// Commit adds a commit that changes the given files to the default branch, and returns its id.
func (p *Project) Commit(files Files) string {
	p.server.t.Helper()
	const ref = "refs/heads/" + DefaultBranch
	var script bytes.Buffer
	script.WriteString("commit " + ref + "\ncommitter Test <test@example.com> 1700000000 +0000\ndata 7\nChange\n")
	if parent := p.Git("for-each-ref", "--format=%(objectname)", ref); parent != "" {
		script.WriteString("from " + parent + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, mode := files[name], "100644"
		name = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(name) + `"`
		if commit, ok := strings.CutPrefix(content, Gitlink("")); ok {
			fmt.Fprintf(&script, "M 160000 %s %s\n", commit, name)
			continue
		}
		if content == Deleted {
			fmt.Fprintf(&script, "D %s\n", name)
			continue
		}
		if target, ok := strings.CutPrefix(content, Symlink("")); ok {
			content, mode = target, "120000"
		} else if strings.HasPrefix(content, "#!") {
			mode = "100755"
		}
		fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", mode, name, len(content), content)
	}
	p.GitInput(script.Bytes(), "fast-import", "--quiet")
	return p.Git("rev-parse", ref)
}

// CommitDir commits the regular files under a directory.
func (p *Project) CommitDir(dir string) string {
	p.server.t.Helper()
	files := Files{}
	p.server.check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return err
	}))
	return p.Commit(files)
}

// Git runs git in the project's bare repository, as in Git("tag", "v1", commit), and returns its trimmed output.
func (p *Project) Git(args ...string) string { return p.GitInput(nil, args...) }

// GitInput is Git with standard input.
func (p *Project) GitInput(stdin []byte, args ...string) string {
	return p.server.git(p.gitDir(), stdin, args...)
}

func gitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
	}
}

func (s *Server) git(dir string, stdin []byte, args ...string) string {
	cmd := exec.CommandContext(s.t.Context(), "git", args...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdin, cmd.Stderr = append(gitEnv(), "GIT_DIR="+dir), bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		s.check(fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, &stderr))
	}
	return strings.TrimSpace(string(out))
}

// serveGit answers as GitLab does: 401 to a credential that is unknown, and 404 to one that can't see the project.
func (s *Server) serveGit(w http.ResponseWriter, r *http.Request) {
	name, rest, isGit := strings.Cut(strings.TrimPrefix(r.URL.Path, prefix+"/"), ".git/")
	username, token, _ := r.BasicAuth()
	reads := func(p *Project) bool { return p != nil && username != "" && p.readers[token] == username }
	s.mu.Lock()
	p := s.project(name)
	known, allowed := slices.ContainsFunc(s.projects, reads), reads(p)
	s.mu.Unlock()
	git, err := exec.LookPath("git")
	switch {
	case isGit && !known:
		w.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
		http.Error(w, "HTTP Basic: Access denied.", http.StatusUnauthorized)
	case !isGit || !allowed:
		http.Error(w, "The project you were looking for could not be found or you don't have permission to view it.", http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		r.URL.Path = "/" + rest
		backend := cgi.Handler{
			Path: git, Args: []string{"http-backend"}, Stderr: io.Discard, Logger: log.New(io.Discard, "", 0),
			Env: append(gitEnv(), "GIT_PROJECT_ROOT="+p.gitDir(), "GIT_HTTP_EXPORT_ALL=1", "GIT_PROTOCOL="+r.Header.Get("Git-Protocol")),
		}
		backend.ServeHTTP(w, r)
	}
}
