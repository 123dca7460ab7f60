package policy

import (
	"strings"
)

// Environment says how a project gets its dependencies and its build. An empty command is not run.
type Environment struct {
	// Toolchain names the preset from which Load has filled what the policy leaves out.
	Toolchain string `toml:"toolchain" json:",omitzero"`
	// LockFiles holds globs of all that Fetch sees of the source.
	LockFiles []string `toml:"lock_files" json:",omitzero"`
	// Fetch reaches only the registries.
	Fetch string `toml:"fetch" json:",omitzero"`
	// Build sees the source and no network. It runs again after any patch.
	Build string `toml:"build" json:",omitzero"`
	// Test runs the project's own tests.
	Test string `toml:"test" json:",omitzero"`
}

// RegistryHTTP is the kind of a registry of plain files. The other kinds are the toolchains' names.
const RegistryHTTP = "http"

// Registry is one [[registries]] table: a place that fetch may read.
type Registry struct {
	Name string `toml:"name"`
	Kind string `toml:"kind"`
	URL  string `toml:"url"`
	// Username makes the token a password, for basic authentication.
	Username string `toml:"username"`
	// TokenFile is empty for a registry that takes no credential.
	TokenFile string `toml:"token_file"`
	// AuthHeader carries the token. Authorization, the default, gets "Bearer " in front.
	AuthHeader string `toml:"auth_header"`
	// ByteBudget bounds what one fetch reads from it.
	ByteBudget Size `toml:"byte_budget"`
	Connection
}

// Variable names the variable in which fetch gets the registry's address at the gate.
func (r Registry) Variable() string {
	return "TRIAGE_REGISTRY_" + strings.ToUpper(strings.ReplaceAll(r.Name, "-", "_"))
}
