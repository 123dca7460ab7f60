package policy

import (
	"fmt"
	"io/fs"
	"slices"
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

// complete takes what the table leaves out from its own toolchain, or else from base.
func (e *Environment) complete(c *checker, table string, base Environment) {
	if c.has(table + ".toolchain") {
		if e.Toolchain != "" {
			c.oneOf(table+".toolchain", e.Toolchain, ToolchainNames()...)
		}
		base = FindToolchain(e.Toolchain).Environment
	}
	e.Toolchain = base.Toolchain
	inherit(c, table+".lock_files", &e.LockFiles, base.LockFiles)
	inherit(c, table+".fetch", &e.Fetch, base.Fetch)
	inherit(c, table+".build", &e.Build, base.Build)
	inherit(c, table+".test", &e.Test, base.Test)
	if !c.has(table + ".lock_files") {
		return
	}
	c.globs(table+".lock_files", e.LockFiles)
	for i, pattern := range e.LockFiles {
		if e.LockFiles[i] = strings.TrimPrefix(pattern, "./"); !fs.ValidPath(e.LockFiles[i]) || strings.HasPrefix(pattern, "!") {
			c.fail(table+".lock_files", `holds %q: write paths from the repository's root, such as "web/package*.json"`, pattern)
		}
	}
}

func (r *Registry) complete(c *checker, table string, earlier []Registry) {
	switch {
	case !isName(r.Name):
		c.fail(table+".name", `must be a short name such as "mirror": letters, digits, - and _`)
	case slices.ContainsFunc(earlier, func(other Registry) bool { return other.Variable() == r.Variable() }):
		c.fail(table+".name", "gives %s a second time: give each registry its own name", r.Variable())
	}
	c.oneOf(table+".kind", r.Kind, append(ToolchainNames(), RegistryHTTP)...)
	c.url(table+".url", &r.URL)
	c.file(table+".token_file", &r.TokenFile)
	if r.Username != "" {
		c.required(table+".token_file", r.TokenFile, "the file with the password of "+r.Username)
	}
	orDefault(&r.AuthHeader, "Authorization")
	c.header(table+".auth_header", r.AuthHeader)
	positive(c, table+".byte_budget", &r.ByteBudget, 4*GiB)
	c.connection(table, &r.Connection)
}

func completeRegistries(c *checker, registries []Registry) {
	for i := range registries {
		registries[i].complete(c, fmt.Sprintf("registries[%d]", i), registries[:i])
	}
}

// inherit fills in a key that the file leaves out. An empty value that the admin wrote stays.
func inherit[T any](c *checker, key string, value *T, base T) {
	if !c.has(key) {
		*value = base
	}
}
