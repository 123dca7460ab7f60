package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"triagebox/internal/admin/verify"
	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/dossier"
)

// results is a directory of one job's results.
type results struct {
	h   *host
	dir string
}

func (r results) has(name string) bool {
	_, err := os.Stat(filepath.Join(r.dir, name))
	return err == nil
}

func (r results) read(name string) string {
	r.h.t.Helper()
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	must(r.h.t, err)
	return string(data)
}

func (r results) advisory() (a advisory.Advisory) {
	r.h.t.Helper()
	must(r.h.t, json.Unmarshal([]byte(r.read("advisory.json")), &a))
	return a
}

func (r results) audit() (records []audit.Record) {
	r.h.t.Helper()
	for line := range strings.Lines(r.read("audit.jsonl")) {
		var record audit.Record
		must(r.h.t, json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	return records
}

// recorded returns the first such record whose target starts with the text, and fails the test without one.
func (r results) recorded(origin audit.Origin, decision audit.Decision, target string) audit.Record {
	r.h.t.Helper()
	records := r.audit()
	i := slices.IndexFunc(records, func(record audit.Record) bool {
		return record.Origin == origin && record.Decision == decision && strings.HasPrefix(record.Target, target)
	})
	if i < 0 {
		r.h.t.Errorf("no %s record of the %s's for %q in:\n%s", decision, origin, target, r.read("audit.jsonl"))
		return audit.Record{}
	}
	return records[i]
}

// dossier verifies the results against the host's key.
func (r results) dossier() *dossier.Predicate {
	r.h.t.Helper()
	signed, err := verify.Results(r.dir, r.h.stateDir)
	must(r.h.t, err)
	return &signed.Predicate
}

// kept lists the copies of results that the host holds.
func (h *host) kept() (all []results) {
	dirs, _ := filepath.Glob(filepath.Join(h.stateDir, "results", "*"))
	for _, dir := range dirs {
		all = append(all, results{h, dir})
	}
	return all
}
