// Package policy holds the admin's settings: the only source of endpoints, credentials and limits. A Policy
// names credential files and never holds their contents. Package policyfile makes one from its file.
package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// DefaultPath is where host commands look for the policy.
const DefaultPath = "/etc/triagebox/policy.toml"

// Policy is a loaded policy file.
type Policy struct {
	Version  int    `toml:"version"`
	StateDir string `toml:"state_dir"`
	MaxJobs  int    `toml:"max_jobs"`

	// Network is the default for every upstream. Load copies it into each upstream's own Connection.
	Network    Connection  `toml:"network"`
	GitLab     GitLab      `toml:"gitlab"`
	Sandbox    Sandbox     `toml:"sandbox"`
	Source     Source      `toml:"source"`
	Targets    []Target    `toml:"targets"`
	Registries []Registry  `toml:"registries" json:",omitzero"`
	Inference  *Inference  `toml:"inference"`
	Agent      Agent       `toml:"agent"`
	Tracker    Tracker     `toml:"tracker"`
	MCP        []MCPServer `toml:"mcp"`
	Artifacts  Artifacts   `toml:"artifacts"`
	Proof      Proof       `toml:"proof"`
	Retention  Retention   `toml:"retention"`
	Cost       Cost        `toml:"cost" json:",omitzero"`

	// Path is empty for the built-in policy.
	Path string `toml:"-"`
	// Digest is "sha256:" and the hash of the effective settings, so comments and encoding don't count.
	Digest string `toml:"-"`
}

// Connection says how the host reaches an upstream.
type Connection struct {
	Proxy          string   `toml:"proxy"`
	NoProxy        []string `toml:"no_proxy"`
	CAFile         string   `toml:"ca_file"`
	ClientCertFile string   `toml:"client_cert_file"`
	ClientKeyFile  string   `toml:"client_key_file"`
}

// GitLab names the instance and the projects whose jobs this runner accepts.
type GitLab struct {
	URL                 string   `toml:"url"`
	Projects            []string `toml:"projects"`
	RequireProtectedRef bool     `toml:"require_protected_ref"`
	// TriggerProject, TriggerRef and TriggerTokenFile serve `triagebox trigger`.
	TriggerProject   string `toml:"trigger_project"`
	TriggerRef       string `toml:"trigger_ref"`
	TriggerTokenFile string `toml:"trigger_token_file"`
	Connection
}

// Artifacts bounds what a job takes out of its sandbox, and what earlier jobs bring in.
type Artifacts struct {
	MaxSize  Size   `toml:"max_size"`
	MaxFiles int    `toml:"max_files"`
	ExpireIn string `toml:"expire_in"` // for a job that names no expiry
}

// Proof says who reviews advisories and whether jobs need a passed drill.
type Proof struct {
	Reviewer     string   `toml:"reviewer"`
	RequireDrill bool     `toml:"require_drill"`
	DrillMaxAge  Duration `toml:"drill_max_age"`
}

// Retention bounds the copies of results that the host keeps.
type Retention struct {
	MaxAge  Duration `toml:"max_age"`
	MaxSize Size     `toml:"max_size"`
}

// File is a policy that is not parsed yet. Its path is absolute.
type File struct {
	Path string
	Data []byte
}

// ReadFile says what to do about a policy that can't be read.
func ReadFile(path string) (File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return File{}, err
	}
	data, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return File{}, fmt.Errorf("no policy at %s: write one with `triagebox init`, or name yours with --policy (%w)", path, fs.ErrNotExist)
	case errors.Is(err, fs.ErrPermission):
		return File{}, fmt.Errorf("can't read the policy: %w; run this command as root, with sudo", err)
	case err != nil:
		return File{}, fmt.Errorf("can't read the policy: %w", err)
	}
	return File{path, data}, nil
}
