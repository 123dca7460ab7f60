package policyfile

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"triagebox/internal/policy"
)

// completeEnvironment takes what the table leaves out from its own toolchain, or else from base.
func completeEnvironment(e *policy.Environment, c *checker, table string, base policy.Environment) {
	if c.has(table + ".toolchain") {
		if e.Toolchain != "" {
			c.oneOf(table+".toolchain", e.Toolchain, policy.ToolchainNames()...)
		}
		base = policy.FindToolchain(e.Toolchain).Environment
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

func completeRegistry(r *policy.Registry, c *checker, table string, earlier []policy.Registry) {
	switch {
	case !isName(r.Name):
		c.fail(table+".name", `must be a short name such as "mirror": letters, digits, - and _`)
	case slices.ContainsFunc(earlier, func(other policy.Registry) bool { return other.Variable() == r.Variable() }):
		c.fail(table+".name", "gives %s a second time: give each registry its own name", r.Variable())
	}
	c.oneOf(table+".kind", r.Kind, append(policy.ToolchainNames(), policy.RegistryHTTP)...)
	c.url(table+".url", &r.URL)
	c.file(table+".token_file", &r.TokenFile)
	if r.Username != "" {
		c.required(table+".token_file", r.TokenFile, "the file with the password of "+r.Username)
	}
	orDefault(&r.AuthHeader, "Authorization")
	c.header(table+".auth_header", r.AuthHeader)
	positive(c, table+".byte_budget", &r.ByteBudget, 4*policy.GiB)
	c.connection(table, &r.Connection)
}

func completeRegistries(c *checker, registries []policy.Registry) {
	for i := range registries {
		completeRegistry(&registries[i], c, fmt.Sprintf("registries[%d]", i), registries[:i])
	}
}

// inherit fills in a key that the file leaves out. An empty value that the admin wrote stays.
func inherit[T any](c *checker, key string, value *T, base T) {
	if !c.has(key) {
		*value = base
	}
}
