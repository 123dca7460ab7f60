package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"triagebox/internal/text"
)

const goDatabase, exploitedDatabase = "golang/vulndb", "cisagov/kev-data"

const debianDatabase, almaDatabase, cpanDatabase = "l/debian-webwml", "AlmaLinux/osv-database", "briandfoy/cpan-security-advisory"

// The first three are smaller copies of what their publishers keep in very large repositories.
const (
	ubuntuDatabase  = "canonical-webteam-archive/usn.ubuntu.com-jekyll"
	gentooDatabase  = "flatcar-archive/portage-stable"
	freeBSDDatabase = "MidnightBSD/mports"
	prestaDatabase  = "friends-of-presta/security-advisories"
	botanDatabase   = "randombit/botan"
	couchDBDatabase = "apache/couchdb-documentation"
)

// oldCVEs is a copy of the CVE list from March 2020, which is a fraction of the size of today's.
const oldCVEs = "ncaron-mitre/cvelist"

// database is a repository of advisories.
type database struct {
	commit, credit string
	// read returns an advisory's title, if it has one, and its description. Its lists of packages,
	// symbols and links would give the answer away.
	read func(data string) (title, description string, err error)
}

var databases = map[string]database{
	goDatabase:                 {"a752ea54fd1b989d208a270aeef772f55a36b87a", "the Go vulnerability database, CC-BY-4.0", readYAML},
	"pypa/advisory-database":   {"3ccb612573e2511ab5cad7dafecd838605c80cda", "the Python Packaging Advisory Database, CC-BY-4.0", readYAML},
	"rubysec/ruby-advisory-db": {"8cfcc07caea7a1931af181e1c98553e164060da1", "the Ruby Advisory Database, public domain but for parts from OSVDB", readYAML},
	"rustsec/advisory-db":      {"bf5c0d245a92671908518d7e765914d437954ed6", "the RustSec Advisory Database, CC0-1.0 and CC-BY-4.0", readRustSec},
	"cisagov/vulnrichment":     {"b0ed758328f47f66438cb04396547b293a18511d", "CISA's Vulnrichment, CC0-1.0", readCVE},
	"victims/victims-cve-db":   {"d30383598c0fbef580ea70d892349752e7897a05", "the Victims CVE Database, CC-BY-SA-4.0", readYAML},
	exploitedDatabase:          {"eacf03ec6637cc7be6d3d4ed50785493da5126a2", "CISA's Known Exploited Vulnerabilities, CC0-1.0", nil},
	"SAP/project-kb":           {"730d2192bfa9b909246e02bc051e4fad2958a6d9", "SAP's project KB, Apache-2.0", readYAML},

	oldCVEs:                                  {"f333856a698e2dac78dd0eee9bd936c5d829ce30", "the CVE list, © The MITRE Corporation, under the CVE Terms of Use", readCVE},
	"mozilla/foundation-security-advisories": {"3b3c634b70342ed22f06614c696b3ad8867239e1", "Mozilla's advisories, MPL-2.0", readMozilla},
	"openstack/ossa":                         {"eb4136b179c8abbb28a2d140e2832c4f8e4263fd", "OpenStack's advisories, CC-BY-3.0", readYAML},
	"nodejs/security-wg":                     {"f1288d0d672396dcdc5c62b3cfcef46688097833", "the Node.js Security Working Group, MIT", readJSON},
	"nextcloud/security-advisories":          {"d6fd423e9e973fd84c732a6b666ed9b53fc17701", "Nextcloud's advisories, CC-BY-SA-4.0", readJSON},
	"Mbed-TLS/mbedtls-docs":                  {"b8784b6e44a0dc0c197a535712978a88342c30ef", "Mbed TLS's advisories, Apache-2.0", readMarkdown},
	"RetireJS/retire.js":                     {"fd8df0d6f1da46d4bc0446321395fcf708619e07", "Retire.js, Apache-2.0", nil},

	debianDatabase:                     {"80cd9461d384c50e61f7c585e566ce9d00c113fc", "Debian's advisories, © Software in the Public Interest and others, MIT or, before 2012, the Open Publication License", nil},
	almaDatabase:                       {"948f47aa6b88c2f76af1ae8e75cf3da9aeaf4a6c", "AlmaLinux's advisories, MIT", nil},
	cpanDatabase:                       {"d72bc8e564db8a4cb96d6450d6f8fff032c25ffd", "the CPAN Security Advisory database, Artistic-2.0", nil},
	"FriendsOfPHP/security-advisories": {"73745a61e343b20f230f21a70b97ae77d65ae543", "the PHP Security Advisories Database, Unlicense", readTitle},

	ubuntuDatabase:  {"904fc4aaf545f6f784edb5cc3aab42d59ce7961c", "Ubuntu's security notices, © Canonical Ltd., CC-BY-SA-4.0", nil},
	gentooDatabase:  {"70c42b4b33d357052a1b964d269567fd280ea30d", "Gentoo's advisories, © Gentoo Foundation, Inc., CC-BY-SA-2.5", nil},
	freeBSDDatabase: {"01ce5d01bc72e899d7d316b32b230da14bf574bc", "FreeBSD's VuXML, © Jacques Vidrine and contributors, a two-clause BSD licence", nil},
	prestaDatabase:  {"07ca3526039ac2f351cd09ff625016e6641c9719", "the advisories of Friends of Presta, CC-BY-SA-4.0", nil},
	botanDatabase:   {"081417e4eba70f27f946c115f3b555f63961c5f6", "Botan's advisories, BSD-2-Clause", nil},
	couchDBDatabase: {"25b49ffa8f699aed9ac133c3318509a10057fbea", "Apache CouchDB's advisories, Apache-2.0", nil},
}

// credit names the databases that were used.
func credit(names []string, out io.Writer) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		fmt.Fprintf(out, "Advisories from github.com/%s: %s.\n", name, databases[name].credit)
	}
}

// prose returns a case's advisory as a report.
func (s *store) prose(ctx context.Context, c testCase) (string, error) {
	d := databases[c.database]
	if c.database == goDatabase && s.database != "" {
		d.commit = s.database
	}
	r, err := s.open(ctx, c.database, d.commit)
	if err != nil {
		return "", err
	}
	data, err := r.git(ctx, "cat-file", "blob", d.commit+":"+c.file)
	if err != nil {
		return "", err
	}
	title, description, err := d.read(data)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", c.file, err)
	}
	return strings.TrimSpace(text.Squeeze(title)+"\n\n"+description) + "\n", nil
}

// readYAML reads several databases, which differ only in the names of the two fields.
func readYAML(data string) (title, description string, err error) {
	var a struct {
		Summary, Title, Description, Details string
		Notes                                []struct{ Text string }
	}
	// The Go database has notes too, which are remarks of its keepers and have no text field.
	var loose *yaml.TypeError
	if err := yaml.Unmarshal([]byte(data), &a); err != nil && !errors.As(err, &loose) {
		return "", "", err
	}
	description = a.Description + a.Details
	for _, note := range a.Notes {
		description += note.Text
	}
	return a.Summary + a.Title, description, nil
}

// readTitle reads a database whose only text is a title.
func readTitle(data string) (title, description string, err error) {
	description, _, err = readYAML(data)
	return "", description, err
}

func readRustSec(data string) (title, description string, err error) {
	_, markdown, _ := strings.Cut(data, "\n```\n") // the end of the metadata
	return readMarkdown(markdown)
}

func readMarkdown(data string) (title, description string, err error) {
	_, markdown, ok := strings.Cut("\n"+data, "\n# ")
	if !ok {
		return "", "", errors.New("it has no title")
	}
	title, description, _ = strings.Cut(markdown, "\n")
	return title, strings.TrimSpace(description), nil
}

func readJSON(data string) (title, description string, err error) {
	var a struct{ Title, Summary, Description, Overview, Details string }
	err = json.Unmarshal([]byte(data), &a)
	return a.Title + a.Summary, strings.TrimSpace(a.Description + a.Details + "\n\n" + a.Overview), err
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

func withoutTags(markup string) string {
	return html.UnescapeString(htmlTag.ReplaceAllString(markup, ""))
}

// readMozilla leaves out the references, which are the titles of bugs.
func readMozilla(data string) (title, description string, err error) {
	head, body, _ := strings.Cut(data, "\n---\n")
	body, _, _ = strings.Cut(body, "<h3>References")
	title, _, err = readYAML(head)
	return title, withoutTags(body), err
}

// readCVE reads versions 4 and 5 of the CVE list's format.
func readCVE(data string) (title, description string, err error) {
	var record struct {
		Description struct {
			Data []struct{ Value string } `json:"description_data"`
		}
		Containers struct {
			CNA struct {
				Title        string
				Descriptions []struct{ Value string }
			}
		}
	}
	if err := json.Unmarshal([]byte(data), &record); err != nil {
		return "", "", err
	}
	cna := record.Containers.CNA
	if cna.Descriptions = append(cna.Descriptions, record.Description.Data...); len(cna.Descriptions) == 0 {
		return "", "", errors.New("it has no description")
	}
	return cna.Title, cna.Descriptions[0].Value, nil
}
