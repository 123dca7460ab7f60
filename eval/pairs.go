package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A scored queue is long enough that three guesses would mostly miss, and no project gives many pairs.
const minScoredQueue, minQueue, maxPairsOfProject = 8, 4, 5

// cveDatabases hold the text that the CVE list gives a flaw. The first that has it counts.
var cveDatabases = []string{"cisagov/vulnrichment", "SAP/project-kb", oldCVEs}

// reserved matches the projects that are kept for an independent check.
var reserved = regexp.MustCompile(`(?i)(^|[/_. -])(curl|freerdp|redis|jackson-databind|jackson\.core|shiro|xstream|katex|anything-llm|node-mysql2|grav|mantis(bt)?|` +
	`phpmyfaq|waitress|rdiffweb|vyper|camaleon|publify|rack|nostr|postgres)($|[/_. -])`)

// identifiers would give a pair away.
var identifiers = regexp.MustCompile(`(?i)\b(CVE|GHSA|GO|PYSEC|RUSTSEC|OSVDB|ZDI|SNYK)(-\w+){2,}|https?://\S+|\b[0-9a-f]{12,40}\b`)

// entry is an advisory in a project's queue.
type entry struct{ cve, text string }

// project is a name in one database.
type project struct{ database, name string }

func (p project) String() string { return p.database + ":" + p.name }

func (p project) isAdded() bool { return slices.Contains(addedDatabases, p.database) }

// pair is a CVE's own text, and the queue that holds another text about it.
type pair struct {
	project project
	part    string
	entry
	queue []entry
}

// byHash is an order that nobody chose.
func byHash(a, b string) int {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return bytes.Compare(x[:], y[:])
}

// inTurn orders projects by their hashes, with those of the added databases last.
func inTurn(a, b project) int {
	switch {
	case a.isAdded() == b.isAdded():
		return byHash(a.String(), b.String())
	case a.isAdded():
		return 1
	}
	return -1
}

// pairs takes each project's first CVEs in the order of their hashes.
func (s *store) pairs(ctx context.Context) (all []pair, err error) {
	records, err := s.cveRecords(ctx)
	if err != nil {
		return nil, err
	}
	queues, err := s.queues(ctx)
	if err != nil {
		return nil, err
	}
	parts := split(queues)
	for _, p := range slices.SortedFunc(maps.Keys(parts), inTurn) {
		found, err := s.pairsOf(ctx, queues[p], records)
		if err != nil {
			return nil, err
		}
		for _, e := range found {
			if next := (pair{p, parts[p], e, queues[p]}); next.part == partTuning || !repeats(next, all) {
				all = append(all, next)
			}
		}
	}
	return all, nil
}

// split gives each project its part. A name is for tuning if its SHA-256 starts with an even byte, or if a database that
// is only for tuning has it. Any other project is unseen, or is left out if it shares a CVE with a queue for tuning.
// A project of an added database makes no name one for tuning, and is left out if it has such a name.
func split(queues map[project][]entry) map[project]string {
	tunedNames, tunedCVEs, parts := map[string]bool{}, map[string]bool{}, map[project]string{}
	for p := range queues {
		if queueSources[p.database].onlyTuning || !p.isAdded() && sha256.Sum256([]byte(p.name))[0]%2 == 0 {
			tunedNames[p.name] = true
		}
	}
	for p, queue := range queues {
		if tunedNames[p.name] && !p.isAdded() {
			parts[p] = partTuning
			for _, e := range queue {
				tunedCVEs[e.cve] = true
			}
		}
	}
	for p, queue := range queues {
		if !tunedNames[p.name] && !slices.ContainsFunc(queue, func(e entry) bool { return tunedCVEs[e.cve] }) {
			parts[p] = partUnseen
		}
	}
	return parts
}

// repeats reports whether another database has already given the pair's CVE, or its project's share.
func repeats(p pair, all []pair) bool {
	taken := 0
	for _, other := range all {
		if other.cve == p.cve {
			return true
		}
		if other.project.name == p.project.name {
			taken++
		}
	}
	return taken >= maxPairsOfProject
}

// queues returns the advisories of each project that has enough.
func (s *store) queues(ctx context.Context) (map[project][]entry, error) {
	queues := map[project][]entry{}
	for database := range queueSources {
		err := s.readAdvisories(ctx, database, func(name string, e entry) {
			key, isSame := project{database, plainName(name)}, func(other entry) bool { return other.cve == e.cve }
			if !reserved.MatchString(name) && !slices.ContainsFunc(queues[key], isSame) {
				queues[key] = append(queues[key], entry{e.cve, identifiers.ReplaceAllString(e.text, "")})
			}
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", database, err)
		}
	}
	maps.DeleteFunc(queues, func(p project, queue []entry) bool {
		return len(queue) < minQueue || len(queue) < minScoredQueue && !queueSources[p.database].onlyTuning
	})
	return queues, nil
}

// plainName makes one project of "Adobe Reader and Acrobat" and "Adobe Acrobat and Reader", and of all that Apple's
// systems are called.
func plainName(project string) string {
	if strings.HasPrefix(project, "Apple ") {
		return "apple"
	}
	return strings.Join(slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ToLower(project)))), " ")
}

// pairsOf returns the CVE list's texts for a project's share of its queue.
func (s *store) pairsOf(ctx context.Context, queue []entry, records map[string]testCase) (found []entry, err error) {
	for _, e := range slices.SortedFunc(slices.Values(queue), func(a, b entry) int { return byHash(a.cve, b.cve) }) {
		record, ok := records[e.cve]
		if !ok || len(found) == maxPairsOfProject {
			continue
		}
		text, err := s.prose(ctx, record)
		if err != nil {
			return nil, err
		}
		text = strings.TrimSpace(identifiers.ReplaceAllString(text, ""))
		if !isPlaceholder(text) && !isCopy(text, e.text) {
			found = append(found, entry{e.cve, text})
		}
	}
	return found, nil
}

// cveRecords says where each CVE's own text is.
func (s *store) cveRecords(ctx context.Context) (map[string]testCase, error) {
	records, pattern := map[string]testCase{}, regexp.MustCompile(`/CVE-(\d+-\d+)(\.json|/statement\.yaml)$`)
	for _, name := range slices.Backward(cveDatabases) {
		r, err := s.open(ctx, name, databases[name].commit)
		if err != nil {
			return nil, err
		}
		listing, err := r.git(ctx, "ls-tree", "-r", "--name-only", databases[name].commit)
		if err != nil {
			return nil, err
		}
		for file := range strings.FieldsSeq(listing) {
			if m := pattern.FindStringSubmatch(file); m != nil {
				records[m[1]] = testCase{database: name, file: file}
			}
		}
	}
	return records, nil
}

// isPlaceholder reports whether a CVE's text is marked RESERVED or REJECT, or has under five words, as those that
// were typed into oldCVEs to test it.
func isPlaceholder(text string) bool {
	return strings.HasPrefix(text, "** RE") || len(strings.Fields(text)) < 5
}

// isCopy reports whether over a fifth of the shorter text's runs of five words are in the other.
func isCopy(a, b string) bool {
	runs := func(text string) map[string]bool {
		words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
		set := map[string]bool{}
		for i := 5; i <= len(words); i++ {
			set[strings.Join(words[i-5:i], " ")] = true
		}
		return set
	}
	x, y, shared := runs(a), runs(b), 0
	for run := range x {
		if y[run] {
			shared++
		}
	}
	return 5*shared > min(len(x), len(y))
}
