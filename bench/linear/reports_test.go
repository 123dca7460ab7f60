package linear

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	sample "triagebox/internal/document/documenttest"
	"triagebox/internal/guest/attachment"
	"triagebox/internal/report"
	"triagebox/internal/worker/parse"
)

// repeated is n copies of item, in each of which "@@" is its number.
func repeated(item string, n int) string {
	var out strings.Builder
	for i := range n {
		out.WriteString(strings.ReplaceAll(item, "@@", fmt.Sprint(i)))
	}
	return out.String()
}

// file is a row that parses a report, and lists its findings. What lies between « and » is repeated.
func file(name string, usual int, format report.Format, template string) row {
	return row{"report/" + name, usual, func(_ testing.TB, n int) func() error {
		return parsing(report.Raw{Name: name, Data: []byte(expand(template, n))}, format)
	}}
}

func expand(template string, n int) string {
	before, rest, found := strings.Cut(template, "«")
	if !found {
		return template
	}
	item, after, _ := strings.Cut(rest, "»")
	return before + repeated(item, n) + expand(after, n)
}

func parsing(raw report.Raw, format report.Format) func() error {
	return func() error {
		r, _, err := parse.Parse(raw)
		if err == nil && r.Format != format {
			err = fmt.Errorf("it was read as %s", r.Format)
		}
		_, listErr := parse.List(raw)
		return errors.Join(err, listErr)
	}
}

const mail = "From: a@example.org\nMessage-ID: <@@@example.org>\nSubject: s\n"

var reportRows = []row{
	file("prose.md", 10_000, "text", "«a flaw in `f`\n»"),
	file("hidden.md", 10_000, "text", "a«\u200b<!-- »"),
	file("tags.html", 2000, "html", "<html>«<p><a href=x><code>f</code></a><pre>x</pre>»"),
	file("unclosed.html", 10_000, "html", "<html>a«<a <!--»"),
	file("scripts.html", 5000, "html", "<html>a«<script>x</script><style>»"),
	file("members.json", 5000, "json", `{«"k@@": "v", »"title": "t"}`),
	file("comments.json", 90, "triagebox", `{"version": 1, "body": "b", "comments": [«{"body": "c", "author": "a"},»{}]}`),
	file("records.json", 500, "osv", `[«{"id": "A-@@", "modified": "m", "details": "d"},»{"id": "B", "modified": "m", "details": "d"}]`),
	file("hackerone.json", 500, "hackerone", `{"data": [«{"id": "@@", "attributes": {"title": "t", "vulnerability_information": "v"}},»{"id": "x", "attributes": {"title": "t"}}]}`),
	file("bugcrowd.json", 500, "bugcrowd", `{"data": [«{"type": "submission", "id": "@@", "attributes": {"title": "t"}, `+
		`"relationships": {"comments": {"data": [{"type": "comment", "id": "@@"}]}}},»{}], "included": [«{"type": "comment", "id": "@@", "attributes": {"body": "c"}},»{}]}`),
	file("hackerone.csv", 500, "hackerone", "id,title,severity_rating,substate\n«@@,t,low,new\n»"),
	file("github.json", 500, "github", `[«{"ghsa_id": "G-@@", "summary": "s"},»{}]`),
	file("cve.json", 2000, "cve", `{"cveMetadata": {"cveId": "C"}, "containers": {"cna": {"title": "t", "affected": [«{"versions": [{"version": "@@"}]},»{}]}}}`),
	file("scan.sarif", 500, "sarif", `{"version": "2.1.0", "runs": [{"tool": {"driver": {"rules": [«{"id": "r@@"},»{}]}}, "artifacts": [«{"location": {"uri": "f@@"}},»{}], `+
		`"results": [«{"ruleId": "r@@", "message": {"text": "m"}, "locations": [{"physicalLocation": {"artifactLocation": {"index": @@}}}]},»{}]}]}`),
	file("gitlab.json", 500, "gitlab-security", `{"scan": {"scanner": {}}, "vulnerabilities": [«{"name": "n", "location": {"file": "f"}},»{}]}`),
	file("trivy.json", 500, "trivy", `{"SchemaVersion": 2, "Results": [{"Target": "t", "Vulnerabilities": [«{"VulnerabilityID": "C-@@"},»{}]}]}`),
	file("burp.xml", 500, "burp", `<issues burpVersion="1">«<issue><name>n</name><issueDetail>d</issueDetail></issue>»</issues>`),
	file("zap.xml", 500, "zap", `<OWASPZAPReport generated="g"><site><alerts>«<alertitem><name>n</name></alertitem>»</alerts></site></OWASPZAPReport>`),
	file("threads.mbox", 200, "email", "«From a\n"+mail+"\nb\n\n»"),
	file("replies.mbox", 90, "email", "«From a\n"+mail+"References: <0@example.org>\n\nb\n\n»"),
	file("subject.eml", 2000, "email", "From: a@example.org\nSubject: «Re: »s\n\nb"),
	{"report/alternatives.eml", 19, func(_ testing.TB, n int) func() error {
		parts := repeated("--b\n\n"+repeated("w@@_ ", 1000)+"part@@\n", n)
		return parsing(report.Raw{Data: []byte(mail + "Content-Type: multipart/alternative; boundary=b\n\n" + parts + "--b--\n")}, "email")
	}},
	{"report/outlook.msg", 4, func(_ testing.TB, n int) func() error {
		return parsing(report.Raw{Data: sample.Outlook("s", repeated("a flaw ", 40*n), slices.Repeat([]string{"a.txt", "x"}, n)...)}, "outlook")
	}},
}

func opening(name string, usual int, build func(n int) []byte) row {
	return row{"attachment/" + name, usual, func(_ testing.TB, n int) func() error {
		data := build(n)
		return func() error {
			if o := attachment.Open(data); o.Problem != "" {
				return errors.New(o.Problem)
			}
			return nil
		}
	}}
}

var documentRows = []row{
	opening("lines.pdf", 2000, func(n int) []byte { return sample.PDF(slices.Repeat([]string{"a flaw"}, n)...) }),
	opening("pages.pdf", 45, func(n int) []byte { return sample.PDFOf("", slices.Repeat([]string{"BT /F 9 Tf (a) Tj ET"}, n)...) }),
	opening("one-line.pdf", 2000, func(n int) []byte { return sample.PDFOf("", repeated("/F 9 Tf (a) Tj /C 9 Tf (b) Tj ", n)) }),
	opening("paragraphs.docx", 2000, func(n int) []byte { return sample.DOCX(slices.Repeat([]string{"a flaw"}, n)...) }),
	opening("files.zip", 200, func(n int) []byte { return sample.Zip(slices.Repeat([]string{"a.md", "a flaw"}, n)...) }),
	opening("files.tar.gz", 500, func(n int) []byte { return sample.Gzip(sample.Tar(slices.Repeat([]string{"a/b.c", "x"}, n)...)) }),
}
