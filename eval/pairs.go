package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// A scored queue is long enough that three guesses would mostly miss, and no project gives many pairs to a part.
	minScoredQueue, minQueue, maxPairsOfProject = 8, 4, 5
	// scoredPairs is the size of the unseen part.
	scoredPairs = 50
)

// cveDatabases hold the text that the CVE list gives a flaw.
var cveDatabases = []string{"cisagov/vulnrichment", "SAP/project-kb"}

// queueSources are the databases that often write a text of their own. The patterns find an advisory's project and
// CVE in its file's path, a newline and its content.
var queueSources = map[string]struct {
	project, cve string
	onlyTuning   bool
}{
	exploitedDatabase:          {},
	"victims/victims-cve-db":   {`(?:groupId|name): "?([\w.-]+)`, `(?m)^cve: "?(\d+-\d+)`, false},
	"rubysec/ruby-advisory-db": {`\Agems/([^/]+)/`, `(?m)^cve: "?(\d+-\d+)`, true},
	"rustsec/advisory-db":      {`\Acrates/([^/]+)/`, `aliases = \[[^\]]*"CVE-(\d+-\d+)`, true},
}

// reserved matches the projects that are kept for an independent check.
var reserved = regexp.MustCompile(`(?i)(^|[/_-])(curl|freerdp|redis|jackson-databind|shiro|xstream|katex|anything-llm|node-mysql2|grav|mantisbt|` +
	`phpmyfaq|waitress|rdiffweb|vyper|camaleon|publify|rack|nostr|postgres)($|[/_-])`)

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

// pairs takes projects and their CVEs in the order of their hashes. The first of each long queue are unseen, until
// that part is full. The rest are for tuning.
func (s *store) pairs(ctx context.Context) ([]pair, error) {
	records, err := s.cveRecords(ctx)
	if err != nil {
		return nil, err
	}
	queues := map[string][]entry{}
	for name := range queueSources {
		err := s.readAdvisories(ctx, name, func(project string, e entry) {
			key, isSame := name+":"+project, func(other entry) bool { return other.cve == e.cve }
			if !reserved.MatchString(project) && !slices.ContainsFunc(queues[key], isSame) {
				queues[key] = append(queues[key], entry{e.cve, identifiers.ReplaceAllString(e.text, "")})
			}
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	var all []pair
	unseen := 0
	for _, project := range slices.SortedFunc(maps.Keys(queues), byHash) {
		queue, taken := queues[project], map[string]int{}
		source, _, _ := strings.Cut(project, ":")
		for _, e := range slices.SortedFunc(slices.Values(queue), func(a, b entry) int { return byHash(a.cve, b.cve) }) {
			part := partTuning
			if len(queue) >= minScoredQueue && !queueSources[source].onlyTuning && unseen < scoredPairs && taken[partUnseen] < maxPairsOfProject {
				part = partUnseen
			}
			record, ok := records[e.cve]
			if !ok || len(queue) < minQueue || taken[part] == maxPairsOfProject {
				continue
			}
			text, err := s.prose(ctx, record)
			if err != nil {
				return nil, err
			}
			if text = identifiers.ReplaceAllString(text, ""); strings.TrimSpace(text) == "" || isCopy(text, e.text) {
				continue
			}
			all = append(all, pair{project, part, entry{e.cve, text}, queue})
			if taken[part]++; part == partUnseen {
				unseen++
			}
		}
	}
	return all, nil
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

// readAdvisories gives add each advisory of a database that has a CVE and a description.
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
	if name == exploitedDatabase {
		return readExploited(tree, add)
	}
	projectIn, cveIn := regexp.MustCompile(queueSources[name].project), regexp.MustCompile(queueSources[name].cve)
	return fs.WalkDir(tree, ".", func(file string, info fs.DirEntry, err error) error {
		if err != nil || info.IsDir() || !strings.Contains(file, "/") || strings.HasPrefix(file, "samples/") {
			return err
		}
		data, err := fs.ReadFile(tree, file)
		project, cve := projectIn.FindStringSubmatch(file+"\n"+string(data)), cveIn.FindSubmatch(data)
		if err != nil || project == nil || cve == nil {
			return err
		}
		title, description, err := d.read(string(data))
		if strings.TrimSpace(description) != "" {
			add(project[1], entry{string(cve[1]), title + "\n\n" + description})
		}
		return err
	})
}

func readExploited(tree fs.FS, add func(project string, e entry)) error {
	data, err := fs.ReadFile(tree, "known_exploited_vulnerabilities.json")
	if err != nil {
		return err
	}
	var catalog struct {
		Vulnerabilities []struct{ CVEID, VendorProject, Product, VulnerabilityName, ShortDescription string }
	}
	err = json.Unmarshal(data, &catalog)
	for _, v := range catalog.Vulnerabilities {
		add(v.VendorProject+" "+v.Product, entry{strings.TrimPrefix(v.CVEID, "CVE-"), v.VulnerabilityName + "\n\n" + v.ShortDescription})
	}
	return err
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
