package policyfile

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"triagebox/internal/policy"
)

// checker gathers every problem of a policy, so that the admin mends them in one round.
// Keys are dotted paths, with an index for a table in an array: "targets[0].ref".
type checker struct {
	policy   *policy.Policy
	lines    map[string]int
	problems []problem
}

type problem struct {
	line int
	text string
}

// has reports whether the file sets the key or opens the table.
func (c *checker) has(key string) bool { return c.lines[key] > 0 }

// fail records a problem. The message continues a sentence that starts with the key.
func (c *checker) fail(key, format string, args ...any) {
	at := key
	for !c.has(at) && strings.ContainsAny(at, ".[") {
		at = at[:strings.LastIndexAny(at, ".[")]
	}
	c.problems = append(c.problems, problem{c.lines[at], key + " " + fmt.Sprintf(format, args...)})
}

func (c *checker) required(key, value, what string) {
	if value == "" {
		c.fail(key, "is missing: set it to %s", what)
	}
}

func (c *checker) oneOf(key, value string, choices ...string) {
	list := `"` + strings.Join(choices, `", "`) + `"`
	switch {
	case value == "":
		c.fail(key, "is missing: set it to one of %s", list)
	case !slices.Contains(choices, value):
		c.fail(key, "is %q: set it to one of %s", value, list)
	}
}

// url requires an HTTP address, and leaves it without a trailing slash.
func (c *checker) url(key string, value *string) {
	*value = strings.TrimRight(strings.TrimSpace(*value), "/")
	u, err := url.Parse(*value)
	switch {
	case *value == "":
		c.fail(key, `is missing: set it to an address such as "https://host.example.com"`)
	case strings.Contains(*value, "@"): // checked first, so that no message repeats a password
		c.fail(key, "holds a user name or password: put the credential in a file instead")
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		c.fail(key, `is %q: write it with its scheme and host, as in "https://host.example.com"`, *value)
	case strings.ContainsAny(*value, "?#"):
		c.fail(key, "has a query or fragment: remove it")
	}
}

// file makes a path absolute. A relative one counts from the policy's directory, because the runner
// calls each stage in a directory of its own.
func (c *checker) file(key string, path *string) {
	switch {
	case *path == "":
	case strings.HasPrefix(*path, "~"):
		c.fail(key, "starts with ~, which only a shell expands: write the whole path")
	case filepath.IsAbs(*path):
		*path = filepath.Clean(*path)
	default:
		*path = filepath.Join(filepath.Dir(c.policy.Path), *path)
	}
}

// project requires the full path of a GitLab project.
func (c *checker) project(key string, path *string) {
	*path = strings.TrimPrefix(*path, c.policy.GitLab.URL+"/")
	*path = strings.TrimSuffix(strings.Trim(*path, "/"), ".git")
	if !matches(`^[\w][\w.+-]*(/[\w.][\w.+-]*)+$`, *path) || strings.Contains(*path+"/", "/../") {
		c.fail(key, `is %q: set it to a project's full path, such as "group/project"`, *path)
	}
}

func (c *checker) header(key, name string) {
	if !matches(`^[A-Za-z][A-Za-z0-9_-]*$`, name) {
		c.fail(key, `is %q: set it to a header's name alone, such as "api-key"`, name)
	}
}

func (c *checker) globs(key string, patterns []string) {
	for _, p := range patterns {
		if p == "" || !doublestar.ValidatePattern(p) {
			c.fail(key, "holds %q, which is not a valid pattern: check its brackets and braces", p)
		}
	}
}

// connection fills what an upstream leaves out from [network].
func (c *checker) connection(table string, conn *policy.Connection) {
	c.file(table+".ca_file", &conn.CAFile)
	c.file(table+".client_cert_file", &conn.ClientCertFile)
	c.file(table+".client_key_file", &conn.ClientKeyFile)
	if (conn.ClientCertFile == "") != (conn.ClientKeyFile == "") {
		c.fail(table+".client_cert_file", "and client_key_file go together: set both or neither")
	}
	if conn.Proxy != "" {
		if u, err := url.Parse(conn.Proxy); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			c.fail(table+".proxy", `is not an address: write it as "http://proxy.example.com:3128"`)
		}
	}
	shared := c.policy.Network
	if !c.has(table + ".proxy") { // proxy = "" opts out
		orDefault(&conn.Proxy, shared.Proxy)
	}
	if conn.NoProxy == nil {
		conn.NoProxy = shared.NoProxy
	}
	orDefault(&conn.CAFile, shared.CAFile)
	orDefault(&conn.ClientCertFile, shared.ClientCertFile)
	orDefault(&conn.ClientKeyFile, shared.ClientKeyFile)
}

// positive fills in a default. A zero that the admin wrote is refused: it could mean "none" or "no limit".
func positive[T ~int | ~int64 | ~float64](c *checker, key string, value *T, fallback T) {
	if *value > 0 {
		return
	}
	if c.has(key) {
		c.fail(key, "must be more than zero: raise it, or remove it to get %v", fallback)
	}
	*value = fallback
}

func orDefault[T comparable](value *T, fallback T) { *value = cmp.Or(*value, fallback) }

func matches(pattern, s string) bool { return regexp.MustCompile(pattern).MatchString(s) }
