package main

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// queueSources are the databases that often write a text of their own. The patterns find an advisory's project and
// CVE in its file's path, a newline and its content. A database with several in one file has a function instead.
var queueSources = map[string]struct {
	// onlyTuning marks a database whose misses were read.
	onlyTuning   bool
	project, cve string
	readAll      func(tree fs.FS, add func(project string, e entry)) error
}{
	exploitedDatabase:                        {onlyTuning: true, readAll: readExploited},
	"RetireJS/retire.js":                     {onlyTuning: true, readAll: readRetire},
	"victims/victims-cve-db":                 {true, `(?:groupId|name): "?([\w.-]+)`, `(?m)^cve: "?(\d+-\d+)`, nil},
	"rubysec/ruby-advisory-db":               {true, `\Agems/([^/]+)/`, `(?m)^cve: "?(\d+-\d+)`, nil},
	"rustsec/advisory-db":                    {true, `\Acrates/([^/]+)/`, `aliases = \[[^\]]*"CVE-(\d+-\d+)`, nil},
	"mozilla/foundation-security-advisories": {true, `\Aannounce/.*\.md\n(?s:.*?)\n- (Firefox)`, anyCVE, nil},
	"openstack/ossa":                         {true, `\Aossa/(?s:.*?)- product: ['"]?([\w.-]+)`, `cve-id: CVE-(\d+-\d+)`, nil},
	"nodejs/security-wg":                     {true, `\Avuln/(core)/\d+\.json`, `"CVE-(\d+-\d+)"`, nil},
	"nextcloud/security-advisories":          {true, `\Aold/([^/]+)/.*\.json`, `"CVE-(\d+-\d+)"`, nil},
	"Mbed-TLS/mbedtls-docs":                  {true, `\Asecurity-advisories/(mbedtls)-.*\.md`, anyCVE, nil},

	debianDatabase:                     {readAll: readDebian},
	almaDatabase:                       {readAll: readAlma},
	cpanDatabase:                       {readAll: readCPAN},
	goDatabase:                         {false, `\Adata/reports/GO-\d+-\d*[02468]\.yaml\n(?s:.*?)- module: (\S+)`, goCVE, nil},
	"pypa/advisory-database":           {false, `\Avulns/([^/]+)/`, `(?m)^ *- CVE-(\d+-\d+)$`, nil},
	"FriendsOfPHP/security-advisories": {false, `\A([^/]+/[^/]+)/.*\.yaml\n`, `(?m)^cve: +['"]?CVE-(\d+-\d+)['"]?\s*$`, nil},

	ubuntuDatabase:  {readAll: ubuntuNotices.read},
	gentooDatabase:  {readAll: gentooNotices.read},
	freeBSDDatabase: {readAll: freeBSDNotices.read},
	prestaDatabase:  {readAll: prestaNotices.read},
	botanDatabase:   {readAll: botanNotices.read},
	couchDBDatabase: {readAll: couchDBNotices.read},
}

// addedDatabases came after the matcher was tuned. They are never for tuning, and take no pair from the others.
var addedDatabases = []string{ubuntuDatabase, gentooDatabase, freeBSDDatabase, prestaDatabase, botanDatabase, couchDBDatabase}

const anyCVE, goCVE = `CVE-(\d+-\d+)`, `(?m)^    (?:-|id:) CVE-(\d+-\d+)$`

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

func readRetire(tree fs.FS, add func(project string, e entry)) error {
	data, err := fs.ReadFile(tree, "repository/jsrepository-master.json")
	if err != nil {
		return err
	}
	var libraries map[string]struct {
		Vulnerabilities []struct {
			Summary, Details string
			Identifiers      struct{ CVE []string }
		}
	}
	err = json.Unmarshal(data, &libraries)
	for name, library := range libraries {
		for _, v := range library.Vulnerabilities {
			if text := strings.TrimSpace(v.Summary + "\n\n" + v.Details); len(v.Identifiers.CVE) == 1 && text != "" {
				add(name, entry{strings.TrimPrefix(v.Identifiers.CVE[0], "CVE-"), text})
			}
		}
	}
	return err
}

// eachFile gives read the name and content of the files that match.
func eachFile(tree fs.FS, pattern string, read func(file string, data []byte) error) error {
	files, err := fs.Glob(tree, pattern)
	if err != nil {
		return err
	}
	for _, file := range files {
		data, err := fs.ReadFile(tree, file)
		if err == nil {
			err = read(file, data)
		}
		if err != nil {
			return &fs.PathError{Op: "read", Path: file, Err: err}
		}
	}
	return nil
}

func readCPAN(tree fs.FS, add func(project string, e entry)) error {
	return eachFile(tree, "cpansa/*.yml", func(_ string, data []byte) error {
		var list struct {
			Distribution string
			Advisories   []struct {
				CVEs        []string
				Description string
			}
		}
		err := yaml.Unmarshal(data, &list)
		for _, a := range list.Advisories {
			if len(a.CVEs) == 1 && strings.TrimSpace(a.Description) != "" {
				add(list.Distribution, entry{strings.TrimPrefix(a.CVEs[0], "CVE-"), a.Description})
			}
		}
		return err
	})
}

var almaLine = regexp.MustCompile(`(?m)^ *\* (([\w.+-]+): .*) \(CVE-(\d+-\d+)\)\s*$`)

// readAlma reads the line that an update has for each flaw. It starts with the project, which may be a bundled one.
func readAlma(tree fs.FS, add func(project string, e entry)) error {
	return eachFile(tree, "advisories/*/*.json", func(_ string, data []byte) error {
		var update struct{ Details string }
		err := json.Unmarshal(data, &update)
		for _, m := range almaLine.FindAllStringSubmatch(update.Details, -1) {
			add(withoutVersion(m[2]), entry{m[3], m[1]})
		}
		return err
	})
}

var (
	debianPackage = regexp.MustCompile(`<define-tag packages>\s*([\w.+-]+)`)
	// Until 2005, a new CVE was called a candidate.
	debianCVE = regexp.MustCompile(`(?:CVE|CAN)-(\d+-\d+)`)
	// debianItem starts with its CVE, or with several.
	debianItem = regexp.MustCompile(`(?s)\A\s*((?:(?:CVE|CAN)-\d+-\d+(?:[\s,/:]|and\b)*)+)(.*)`)
	// debianEnd starts the list of fixed packages, or else follows the text.
	debianEnd = regexp.MustCompile(`(?i)<p>\s*(For (the [\w -]*distribution|Debian)|We recommend)|</define-tag>`)
)

// readDebian reads an advisory about one CVE whole, and of any other the items that are about one.
func readDebian(tree fs.FS, add func(project string, e entry)) error {
	return eachFile(tree, "webwml/english/security/*/d[sl]a-*.wml", func(file string, page []byte) error {
		facts, err := fs.ReadFile(tree, strings.TrimSuffix(file, "wml")+"data")
		name := debianPackage.FindSubmatch(facts)
		if name == nil {
			return err
		}
		project := withoutVersion(string(name[1]))
		_, body, _ := strings.Cut(string(page), "<define-tag moreinfo>")
		if cves := debianCVE.FindAllSubmatch(facts, -1); len(cves) == 1 {
			if text := withoutTags(debianEnd.Split(body, 2)[0]); strings.TrimSpace(text) != "" {
				add(project, entry{string(cves[0][1]), text})
			}
			return nil
		}
		for _, item := range strings.Split(body, "<li>")[1:] {
			item, _, _ = strings.Cut(item, "</ul>")
			m := debianItem.FindStringSubmatch(withoutTags(debianEnd.Split(item, 2)[0]))
			if m == nil || m[2] == "" {
				continue
			}
			if cves := debianCVE.FindAllStringSubmatch(m[1], -1); len(cves) == 1 {
				add(project, entry{cves[0][1], m[2]})
			}
		}
		return nil
	})
}

// withoutVersion makes one project of the packages mysql-5.1 and mysql-5.5.
func withoutVersion(name string) string {
	return strings.TrimRight(name, "-.0123456789")
}
