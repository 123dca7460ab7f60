package environment

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
)

// CheckID names the check of a job that has layers.
const CheckID = "persistence.layers"

const sawRegistries = "the registries"

// Check names each layer so far, and judges what its sandbox saw.
func (m *Maker) Check() audit.Check {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := audit.Check{ID: CheckID, Boundary: audit.Persistence, Title: "What jobs share was made without a report", Status: audit.Passed}
	store := filepath.Join(m.Policy.StateDir, storeDir)
	if info, err := os.Stat(store); err != nil || info.Mode().Perm() != 0o700 {
		c.Status, c.Fix = audit.Failed, fmt.Sprintf("Others than root may enter %s: remove it.", store)
	}
	for _, l := range m.layers {
		allowed := map[string][]string{stepLocks: {inside.Source}, stepFetch: {inside.Work, sawRegistries}, stepBuild: {inside.Source, inside.Work}}[l.Step]
		for _, mount := range m.Policy.Sandbox.Mounts {
			allowed = append(allowed, mount.Target)
		}
		if at := slices.IndexFunc(l.Saw, func(saw string) bool { return !slices.Contains(allowed, saw) }); at >= 0 {
			c.Status, c.Fix = audit.Failed, fmt.Sprintf("The %s step that made %s saw %s: remove that layer.", l.Step, l.dir, l.Saw[at])
		}
		c.Facts = append(c.Facts, audit.Fact{Name: l.Step, Value: fmt.Sprintf("%s, %s, made by job %s at %s in a sandbox with only %s",
			l.Digest, l.room(), l.Job, l.Made.Format(time.RFC3339), strings.Join(l.Saw, ", "))})
	}
	return c
}
