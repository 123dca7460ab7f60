package parse

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"time"

	"triagebox/internal/report"
)

var bodyKeys = []string{"body", "description", "details", "vulnerabilityinformation", "text", "content"}

// parseJSON recognises a document by its members.
func parseJSON(doc *node, name string) []finding {
	// Exports and API answers often wrap one report in a list or an envelope.
	for len(doc.children) == 1 && isEnvelope(doc) {
		doc = doc.children[0]
	}
	var findings []finding
	for _, n := range doc.each("") {
		if f := recordReader(n, name); f != nil {
			findings = append(findings, f)
		}
	}
	if len(findings) == len(doc.each("")) {
		return findings
	}
	if findings, ok := shaped(doc); ok {
		return findings
	}
	// The first line of an outline says nothing.
	wordless := !slices.ContainsFunc(bodyKeys, func(key string) bool { return doc.get(key).text() != "" })
	r := parseAny(doc, formatJSON)
	if wordless && r.Title == "" && r.Body != "" {
		r.Title = cmp.Or(baseName(name), "A report in JSON")
	}
	return only(r)
}

// recordReader knows the formats that need more than a row of shapes.
func recordReader(doc *node, name string) finding {
	switch {
	case doc.get("iid") != nil && (name == "issue.json" || doc.get("projectid") != nil && doc.get("weburl") != nil):
		return func() (*report.Report, []report.File, error) { return parseGitLab(doc), nil, nil }
	case doc.get("id") != nil && doc.get("modified", "schemaversion") != nil && doc.get("details", "affected") != nil:
		return func() (*report.Report, []report.File, error) { return parseOSV(doc), nil, nil }
	case doc.get("version").text() == "1" && doc.get("body") != nil:
		return func() (*report.Report, []report.File, error) { return parseNative(doc) }
	}
	return nil
}

func isEnvelope(doc *node) bool {
	inner := doc.children[0]
	if doc.kind == '[' {
		return inner.kind == '{'
	}
	return len(inner.children) > 0 && doc.get("data", "result", "report", "issue") == inner
}

// parseGitLab reads an issue from GitLab's API. The other members are the
// tracker's bookkeeping, which the reporter didn't write.
func parseGitLab(doc *node) *report.Report {
	r := &report.Report{
		Format: formatGitLab,
		ID:     doc.get("iid").text(),
		Title:  doc.get("title").text(),
		Body:   doc.get("description").text(),
		URL:    doc.get("weburl").text(),
		Author: nameOf(doc.get("servicedeskreplyto", "author")),
	}
	for _, label := range doc.get("labels").items() {
		r.Labels = append(r.Labels, nameOf(label))
	}
	for _, note := range doc.get("notes", "comments").items() {
		if !isPrivate(note) {
			r.Comments = append(r.Comments, report.Comment{
				Author: nameOf(note.get("author")),
				Body:   note.get("body", "note").text(),
				Time:   timeOf(note.get("createdat")),
			})
		}
	}
	return r
}

// parseOSV reads an Open Source Vulnerability record. Packages, symbols and
// references follow the prose.
func parseOSV(doc *node) *report.Report {
	doc.take("schemaversion")
	r := &report.Report{Format: formatOSV, ID: doc.take("id"), Title: doc.take("summary"), URL: doc.get("databasespecific").get("url").text()}
	r.Body = doc.after(doc.take("details"))
	return r
}

// parseNative reads report.json, whose attachments may carry their content.
func parseNative(doc *node) (*report.Report, []report.File, error) {
	doc.take("version")
	doc.take("format")
	// Notices are the host's words: a file can't supply them.
	doc.remove(doc.get("notices"))
	doc.remove(doc.get("unread"))

	var files []report.File
	var missing []report.Unread
	list := doc.get("attachments")
	for i, a := range list.items() {
		content := a.get("data")
		if content == nil {
			missing = append(missing, report.Unread{Name: cmp.Or(nameOf(a), "attachment"), Reason: reasonListed})
			continue
		}
		data, err := base64.StdEncoding.DecodeString(content.text())
		if err != nil {
			return nil, nil, fmt.Errorf("the report's attachments[%d].data must be base64: %w", i, err)
		}
		a.remove(content)
		files = append(files, report.File{Name: a.get("name").text(), Data: data})
	}
	if missing == nil && list != nil && list.kind == '[' {
		doc.remove(list)
	}
	r := parseAny(doc, formatNative)
	if r.Unread = missing; missing != nil {
		r.Notices = append(r.Notices, fmt.Sprintf("The report lists %s without content.", plural(len(missing), "attachment")))
	}
	return r, files, nil
}

// parseAny takes the members that it can name and appends the rest to the body.
func parseAny(doc *node, format report.Format) *report.Report {
	r := &report.Report{
		Format: format,
		ID:     doc.get("id", "reportid").text(),
		Title:  doc.take("title", "subject", "summary"),
		Author: doc.take("author", "reporter"),
		URL:    doc.take("url", "weburl", "htmlurl"),
	}
	// In an unknown shape the id may be another thing's, so the body keeps it.
	if format == formatNative {
		doc.take("id", "reportid")
	}
	if labels := doc.get("labels"); allItems(labels, func(l *node) bool { return l.text() != "" }) {
		for _, label := range labels.items() {
			r.Labels = append(r.Labels, label.text())
		}
		doc.remove(labels)
	}
	if comments := doc.get("comments", "notes"); allItems(comments, func(c *node) bool { return c.kind == '{' }) {
		for _, c := range comments.items() {
			if !isPrivate(c) {
				r.Comments = append(r.Comments, commentOf(c))
			}
		}
		if n := len(comments.items()) - len(r.Comments); n > 0 {
			r.Notices = append(r.Notices, fmt.Sprintf("Left out: %s.", plural(n, "internal or system comment")))
		}
		doc.remove(comments)
	}
	if body := doc.get("body"); body != nil && body.kind == '"' && body.value == "" {
		doc.remove(body)
	}
	r.Body = doc.after(doc.take(bodyKeys...))
	return r
}

func allItems(list *node, ok func(*node) bool) bool {
	return list != nil && list.kind == '[' && !slices.ContainsFunc(list.children, func(n *node) bool { return !ok(n) })
}

func commentOf(n *node) report.Comment {
	when := n.get("time", "createdat")
	c := report.Comment{Author: n.take("author"), Time: timeOf(when)}
	if !c.Time.IsZero() {
		n.remove(when)
	}
	c.Body = n.after(n.take("body", "text", "message"))
	return c
}

// isPrivate reports whether a note is the team's or the tracker's. Advisories are
// internal notes, so this also keeps one run from feeding the next.
func isPrivate(note *node) bool {
	// Bugcrowd names those who may read a comment.
	if scope := note.get("visibilityscope").text(); scope != "" && scope != "everyone" && !strings.Contains(scope, "researcher") {
		return true
	}
	return slices.ContainsFunc([]string{"internal", "isinternal", "private", "confidential", "system"}, func(key string) bool {
		flag := note.get(key)
		return flag != nil && strings.EqualFold(flag.value, "true")
	})
}

// nameOf reads a person or a label, given as a string or as an object.
func nameOf(n *node) string {
	if name := n.text(); name != "" {
		return name
	}
	return n.get("username", "name", "title").text()
}

// timeOf returns the zero time for what is not a time, with its zone, that JSON can hold.
func timeOf(n *node) time.Time {
	value := strings.Replace(strings.Replace(n.text(), " UTC", "Z", 1), " ", "T", 1)
	for _, layout := range [...]string{time.RFC3339, "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, value); err == nil {
			return storable(t)
		}
	}
	return time.Time{}
}

func storable(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Time{}
	}
	return t
}
