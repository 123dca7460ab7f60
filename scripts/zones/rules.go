package main

import (
	"fmt"
	"slices"
	"strings"
)

// maxRootLines bounds our own lines in all that root's code imports.
const maxRootLines = 18_000

// zone is a set of folders whose code runs with the same rights.
type zone struct {
	name    string
	folders []string
	// calls are the other zones whose logic it may import. Any zone may import shared parts and messages.
	calls []string
}

// The zones that are not folders of their own.
const (
	shared   = "shared"
	messages = "messages"
	tests    = "tests"
	library  = "library"
)

// zones is the table of rules. A package belongs to the first row that has its folder.
func zones() []zone {
	return []zone{
		{name: "root", folders: []string{"executor", "stages/driver", "internal/host"}},
		{name: "worker", folders: []string{"internal/worker"}},
		{name: "courier", folders: []string{"internal/courier"}},
		{name: "guest", folders: []string{"internal/guest"}},
		{name: "admin", folders: []string{"internal/admin"}, calls: []string{"root"}},
		{name: "cli", folders: []string{"cmd", "internal/cli"}, calls: []string{"root", "worker", "courier", "guest", "admin"}},
		// These put the zones' parts together for other programs. The binary doesn't hold them.
		{name: library, folders: []string{"netpolicy", "stages"}, calls: []string{"root", "worker"}},
		{name: messages},
		{name: shared, folders: []string{"internal", "templates"}},
	}
}

func zoneOf(path string) string {
	switch {
	case path == "internal/testenv" || strings.HasSuffix(path, "test") && !strings.HasSuffix(path, "/backtest"):
		return tests
	case strings.HasSuffix(path, "msg"):
		return messages
	}
	for _, z := range zones() {
		if under(path, z.folders) {
			return z.name
		}
	}
	return tests // and so nothing in the binary may import a folder that the table lacks
}

func under(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

// parsers read what strangers write, or fetch it. No package on root's side may import one.
func parsers() []string {
	return []string{
		"internal/advisory", "internal/analysis", "internal/document", "internal/judge", "internal/mcpclient", "internal/policyfile",
		"net/http", "encoding/xml", "archive", "compress", "mime", "net/mail",
		"github.com/bluekeyes/go-gitdiff", "github.com/google/go-containerregistry", "github.com/klauspost/compress",
		"github.com/miekg/dns", "github.com/modelcontextprotocol", "github.com/yuin/goldmark", "golang.org/x/net/html",
		"github.com/anthropics", "github.com/openai", "gitlab.com/gitlab-org/api",
	}
}

// faults lists each import that breaks a rule.
func (t tree) faults() (faults []string) {
	for _, z := range zones() {
		allowed := append([]string{z.name, shared, messages}, z.calls...)
		for _, path := range t.in(z.name) {
			for _, imported := range t[path].imports {
				if other := zoneOf(imported); t[imported].own && !slices.Contains(allowed, other) {
					faults = append(faults, fmt.Sprintf("%s (%s) imports %s (%s)", path, z.name, imported, other))
				}
				if imported == "html/template" || imported == "text/template" {
					faults = append(faults, fmt.Sprintf("%s imports %s, which keeps the linker from dropping unused methods", path, imported))
				}
			}
		}
	}
	return append(faults, t.rootFaults()...)
}

func (t tree) rootFaults() (faults []string) {
	side := t.side("root")
	for _, path := range side {
		for _, imported := range t[path].imports {
			if t[path].own && under(imported, parsers()) {
				faults = append(faults, fmt.Sprintf("%s, on root's side, imports the parser %s", path, imported))
			}
			if under(path, []string{"internal/host"}) && under(imported, []string{"executor", "stages"}) {
				faults = append(faults, fmt.Sprintf("%s imports %s, but only the stage commands know the runner", path, imported))
			}
		}
	}
	if lines := t.lines(side); lines >= maxRootLines {
		faults = append(faults, fmt.Sprintf("root's side has %d lines, and must stay under %d", lines, maxRootLines))
	}
	return faults
}
