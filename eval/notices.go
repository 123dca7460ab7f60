package main

import (
	"html"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// layout says where a database keeps each part of its notices.
type layout struct {
	// name is the project, in a database that has only one.
	name, files string
	// start divides a file that has several notices.
	start string
	// The groups of these patterns match a notice's project, its list of CVEs, and its title and description.
	project, cves, text string
}

var (
	ubuntuNotices = layout{files: "_posts/*-1.md", project: `\n### ([\w.+-]+)`,
		cves: `(?s)### References(.*)`, text: `(?s)### Details(.*?)###`}
	gentooNotices = layout{files: "metadata/glsa/glsa-*.xml", project: `<package name="[^/]+/([^"]+)`,
		cves: `(?s)<references>(.*)`, text: `(?s)(<title>.*</title>).*(<description>.*</impact>)`}
	freeBSDNotices = layout{files: "security/vuxml/vuln/*.xml", start: `<vuln `, project: `<topic>\s*(.+?)\s+--`,
		cves: `(?s)<references>(.*)`, text: `(?s)(<topic>.*</topic>).*(<description>.*</description>)`}
	prestaNotices = layout{files: "_posts/*.md", project: `\*\*Product\*\*: (.+)`,
		cves: `\*\*CVE ID\*\*(.*)`, text: `(?s)\ntitle: "([^\n]*)".*?\n---\n(.*?)## Summary.*?## Description(.*?)\n## `}
	botanNotices = layout{name: "botan", files: "doc/security.rst", start: `\n\* `,
		cves: `\A\S+ \((.*?)\)`, text: `\):? (.*\n(?:(?: .*)?\n)*)`}
	couchDBNotices = layout{name: "couchdb", files: "src/cve/2*.rst",
		cves: `(?m)^(CVE-\S+):`, text: `(?s)\nCVE-\S+ ([^\n]*).*?\nDescription\n=+\n(.*?)\n[^\n]+\n===`}
)

var (
	cveNumber = regexp.MustCompile(`\b(?:19|20)\d\d-\d{4,}\b`)
	// markup is a tag, or the target of a link in Markdown.
	markup = regexp.MustCompile(`</?[a-z]+(?:\s[^<>]*)?/?>|\]\(http[^)\s]*\)`)
	// itemBreak is where a paragraph or an item of a list starts or ends.
	itemBreak = regexp.MustCompile(`</?(?:p|li|ul|ol|h\d)>|\n\n`)
	// labelled matches an item that starts or ends with a CVE. In the middle, it may be that of another flaw.
	labelled = regexp.MustCompile(`\A\W*(?:CVE|CAN)-\d+-\d+|[(\[](?:CVE|CAN)-\d+-\d+\W*\z`)
	// linkedLabel ends a flaw's text in Ubuntu's notices, which may go on to a flaw that has no CVE.
	linkedLabel = regexp.MustCompile(`\(\[CVE-[\d-]+\]\(\S+\)\)`)
	// noticeIDs are the ids of flaws and notices, also where they are mistyped.
	noticeIDs = regexp.MustCompile(`(?i)\b(?:CVE|CAN|USN|GLSA|DSA|XSA|MFSA|\w+-SA)[- ]?\d[\w:-]*|\bcve/[\d-]+`)
	// seeCVE marks a notice that leaves the description to the CVE list.
	seeCVE = regexp.MustCompile(`(?i)(?:review|consult)\s+the\s+(?:referenced\s+)?CVE`)
)

// read reads a notice about one CVE whole, and of any other the items that are labelled with one.
func (l layout) read(tree fs.FS, add func(project string, e entry)) error {
	start, project, listed, text := regexp.MustCompile(l.start), regexp.MustCompile(l.project), regexp.MustCompile(l.cves), regexp.MustCompile(l.text)
	return eachFile(tree, l.files, func(_ string, data []byte) error {
		notices := []string{string(data)}
		if l.start != "" {
			notices = start.Split(notices[0], -1)
		}
		for _, notice := range notices {
			name := withoutVersion(l.name + groups(project, notice))
			for _, e := range flaws(cvesIn(groups(listed, notice)), groups(text, notice)) {
				e.text = noticeIDs.ReplaceAllString(e.text, "")
				if name != "" && strings.ContainsFunc(e.text, unicode.IsLetter) && !seeCVE.MatchString(e.text) {
					add(name, e)
				}
			}
		}
		return nil
	})
}

// flaws divides a notice's text among the CVEs that it lists.
func flaws(cves []string, text string) (found []entry) {
	if len(cves) == 1 {
		return []entry{{cves[0], plainText(linkedLabel.Split(text, 2)[0])}}
	}
	for _, item := range itemBreak.Split(text, -1) {
		item = plainText(item)
		if named := cvesIn(item); len(named) == 1 && slices.Contains(cves, named[0]) && labelled.MatchString(item) {
			found = append(found, entry{named[0], item})
		}
	}
	return found
}

func groups(pattern *regexp.Regexp, text string) string {
	if m := pattern.FindStringSubmatch(text); m != nil {
		return strings.Join(m[1:], "\n\n")
	}
	return ""
}

func cvesIn(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(cveNumber.FindAllString(text, -1))))
}

// plainText keeps what only looks like a tag, as in "< 1.2 and > 1.0".
func plainText(text string) string {
	return strings.TrimSpace(html.UnescapeString(markup.ReplaceAllString(text, "")))
}
