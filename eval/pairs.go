package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A scored queue is long enough that three guesses would mostly miss, and no project gives many pairs.
const minScoredQueue, minQueue, maxPairsOfProject = 8, 4, 5

// cveDatabases hold the text that the CVE list gives a flaw. The first that has it counts.
var cveDatabases = []string{"cisagov/vulnrichment", "SAP/project-kb", oldCVEs}

// use is what a database's queues may be used for.
type use int

const (
	fresh use = iota
	// scoredBefore gave the pairs of a first measurement, which had no oldCVEs. Those projects are now for tuning.
	scoredBefore
	onlyTuning
)

// queueSources are the databases that often write a text of their own. The patterns find an advisory's project and
// CVE in its file's path, a newline and its content. A database in a single file has a function instead.
var queueSources = map[string]struct {
	use          use
	project, cve string
	readAll      func(tree fs.FS, add func(project string, e entry)) error
}{
	exploitedDatabase:                        {use: scoredBefore, readAll: readExploited},
	"RetireJS/retire.js":                     {use: fresh, readAll: readRetire},
	"victims/victims-cve-db":                 {scoredBefore, `(?:groupId|name): "?([\w.-]+)`, `(?m)^cve: "?(\d+-\d+)`, nil},
	"rubysec/ruby-advisory-db":               {onlyTuning, `\Agems/([^/]+)/`, `(?m)^cve: "?(\d+-\d+)`, nil},
	"rustsec/advisory-db":                    {onlyTuning, `\Acrates/([^/]+)/`, `aliases = \[[^\]]*"CVE-(\d+-\d+)`, nil},
	"mozilla/foundation-security-advisories": {onlyTuning, `\Aannounce/.*\.md\n(?s:.*?)\n- (Firefox)`, anyCVE, nil},
	"openstack/ossa":                         {fresh, `\Aossa/(?s:.*?)- product: ['"]?([\w.-]+)`, `cve-id: CVE-(\d+-\d+)`, nil},
	"nodejs/security-wg":                     {fresh, `\Avuln/(core)/\d+\.json`, `"CVE-(\d+-\d+)"`, nil},
	"nextcloud/security-advisories":          {fresh, `\Aold/([^/]+)/.*\.json`, `"CVE-(\d+-\d+)"`, nil},
	"Mbed-TLS/mbedtls-docs":                  {fresh, `\Asecurity-advisories/(mbedtls)-.*\.md`, anyCVE, nil},
}

const anyCVE = `CVE-(\d+-\d+)`

// reserved matches the projects that are kept for an independent check.
var reserved = regexp.MustCompile(`(?i)(^|[/_. -])(curl|freerdp|redis|jackson-databind|jackson\.core|shiro|xstream|katex|anything-llm|node-mysql2|grav|mantisbt|` +
	`phpmyfaq|waitress|rdiffweb|vyper|camaleon|publify|rack|nostr|postgres)($|[/_. -])`)

// identifiers would give a pair away.
var identifiers = regexp.MustCompile(`(?i)\b(CVE|GHSA|GO|PYSEC|RUSTSEC|OSVDB|ZDI|SNYK)(-\w+){2,}|https?://\S+|\b[0-9a-f]{12,40}\b`)

// entry is an advisory in a project's queue.
type entry struct{ cve, text string }

// pair is a CVE's own text, and the queue that holds another text about it.
type pair struct {
	project, part string
	entry
	queue []entry
}

// byHash is an order that nobody chose.
func byHash(a, b string) int {
	x, y := sha256.Sum256([]byte(a)), sha256.Sum256([]byte(b))
	return bytes.Compare(x[:], y[:])
}

// pairs takes each project's first CVEs in the order of their hashes. A project is unseen if its queue is long, its
// database allows it, and none of its CVEs is in a queue for tuning. Their misses were read after they were scored, so
// a changed matcher needs new projects.
func (s *store) pairs(ctx context.Context) ([]pair, error) {
	records, err := s.cveRecords(ctx)
	if err != nil {
		return nil, err
	}
	queues, err := s.queues(ctx)
	if err != nil {
		return nil, err
	}
	var all []pair
	tuned := map[string]bool{}
	for _, project := range slices.SortedFunc(maps.Keys(queues), byHash) {
		found, err := s.pairsOf(ctx, project, queues[project], records)
		if err != nil {
			return nil, err
		}
		source, _, _ := strings.Cut(project, ":")
		use, wasScored := queueSources[source].use, func(p pair) bool { return records[p.cve].database != oldCVEs }
		if use == onlyTuning || use == scoredBefore && slices.ContainsFunc(found, wasScored) || len(queues[project]) < minScoredQueue {
			for _, e := range queues[project] {
				tuned[e.cve] = true
			}
		}
		all = append(all, found[:min(len(found), maxPairsOfProject)]...)
	}
	for i, p := range all {
		if all[i].part = partUnseen; slices.ContainsFunc(p.queue, func(e entry) bool { return tuned[e.cve] }) {
			all[i].part = partTuning
		}
	}
	return all, nil
}

// queues returns the advisories of each project that has enough.
func (s *store) queues(ctx context.Context) (map[string][]entry, error) {
	queues := map[string][]entry{}
	for name := range queueSources {
		err := s.readAdvisories(ctx, name, func(project string, e entry) {
			key, isSame := name+":"+plainName(project), func(other entry) bool { return other.cve == e.cve }
			if !reserved.MatchString(project) && !slices.ContainsFunc(queues[key], isSame) {
				queues[key] = append(queues[key], entry{e.cve, identifiers.ReplaceAllString(e.text, "")})
			}
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	maps.DeleteFunc(queues, func(_ string, queue []entry) bool { return len(queue) < minQueue })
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

// pairsOf goes beyond a project's share only to see whether it was scored before.
func (s *store) pairsOf(ctx context.Context, project string, queue []entry, records map[string]testCase) (found []pair, err error) {
	for _, e := range slices.SortedFunc(slices.Values(queue), func(a, b entry) int { return byHash(a.cve, b.cve) }) {
		record, ok := records[e.cve]
		if !ok || len(found) >= maxPairsOfProject && record.database == oldCVEs {
			continue
		}
		text, err := s.prose(ctx, record)
		if err != nil {
			return nil, err
		}
		text = strings.TrimSpace(identifiers.ReplaceAllString(text, ""))
		if !isPlaceholder(text) && !isCopy(text, e.text) {
			found = append(found, pair{project: project, entry: entry{e.cve, text}, queue: queue})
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

// readAdvisories gives add each advisory of a database that has one CVE and a description.
func (s *store) readAdvisories(ctx context.Context, name string, add func(project string, e entry)) error {
	d := databases[name]
	r, err := s.open(ctx, name, d.commit)
	if err != nil {
		return err
	}
	dir, err := s.tree(ctx, r, d.commit)
	if err != nil {
		return err
	}
	tree := os.DirFS(dir)
	if readAll := queueSources[name].readAll; readAll != nil {
		return readAll(tree, add)
	}
	projectIn, cveIn := regexp.MustCompile(queueSources[name].project), regexp.MustCompile(queueSources[name].cve)
	return fs.WalkDir(tree, ".", func(file string, info fs.DirEntry, err error) error {
		if err != nil || info.IsDir() || !strings.Contains(file, "/") || strings.HasPrefix(file, "samples/") {
			return err
		}
		data, err := fs.ReadFile(tree, file)
		project, cves := projectIn.FindStringSubmatch(file+"\n"+string(data)), cveIn.FindAllStringSubmatch(string(data), -1)
		if cves = slices.CompactFunc(cves, slices.Equal); err != nil || project == nil || len(cves) != 1 {
			return err
		}
		title, description, err := d.read(string(data))
		if strings.TrimSpace(description) != "" {
			add(project[1], entry{cves[0][1], title + "\n\n" + description})
		}
		return err
	})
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
