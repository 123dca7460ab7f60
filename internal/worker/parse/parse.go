// Package parse turns a vulnerability report, in whatever form it arrived, into the one shape that the
// sandbox reads as report.json. A stranger wrote its input, so it runs only without rights.
package parse

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"triagebox/internal/report"
	"triagebox/internal/text"
)

// Parse reads a report in any supported format. The files it returns are the
// report's attachments, under unique names that are safe to create in a directory.
func Parse(raw report.Raw) (*report.Report, []report.File, error) {
	if len(raw.Data) > report.MaxRawSize {
		return nil, nil, report.ErrTooLarge
	}
	r, files, err := parseData(raw)
	if err != nil {
		return nil, nil, err
	}
	r.Version = report.Version
	r.Comments = append(r.Comments, raw.Comments...)
	files = append(files, raw.Files...)
	if err := errors.Join(checkText(r), checkFiles(files)); err != nil {
		return nil, nil, err
	}

	tidy(r)
	// Before setTitle, which cleans the title.
	r.Notices = slices.Concat(raw.Notices, r.Notices, hiddenNotices(r))
	if err := setTitle(r, files); err != nil {
		return nil, nil, err
	}
	if r.ID, err = chooseID(raw, r); err != nil {
		return nil, nil, err
	}
	files = nameSafely(files)
	for _, f := range files {
		sum := sha256.Sum256(f.Data)
		r.Attachments = append(r.Attachments, report.Attachment{Name: f.Name, Size: len(f.Data), SHA256: hex.EncodeToString(sum[:])})
	}
	if err := checkText(r); err != nil {
		return nil, nil, err
	}
	return r, files, nil
}

// parseData picks the format. The content decides; the name only settles doubt.
func parseData(raw report.Raw) (*report.Report, []report.File, error) {
	if kind := binaryKind(raw.Data); kind != "" {
		return nil, nil, fmt.Errorf("the report is %s; save it as Markdown, plain text, JSON or .eml", kind)
	}
	ext := strings.ToLower(path.Ext(raw.Name))
	if message, ok := asEmail(raw.Data, ext); ok {
		return parseEmail(message)
	}
	content, err := text.Decode(raw.Data)
	if err != nil {
		return nil, nil, fmt.Errorf("the report is not readable text: %w", err)
	}
	doc, err := decodeJSON(unfenced(content))
	switch {
	case err == nil:
		return parseJSON(doc, raw.Name)
	case ext == ".json" && raw.ID == "" && strings.TrimSpace(content) != "":
		// A local file can be mended. A tracker's answer can't, and loses nothing as text.
		return nil, nil, fmt.Errorf("the report is not valid JSON: %w; mend it, or name it .txt to read it as text", err)
	}
	return parseText(content), nil, nil
}

// unfenced removes a Markdown fence around the whole of content, and keeps its line numbers.
func unfenced(content string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(content), "```")
	if inner, closed := strings.CutSuffix(inner, "```"); opened && closed {
		return strings.TrimPrefix(inner, "json")
	}
	return content
}

// binaryKind names the documents that people mistake for a supported format.
func binaryKind(data []byte) string {
	for _, k := range [...]struct{ magic, kind string }{
		{"%PDF-", "a PDF"},
		{"PK\x03\x04", "a zip archive or an Office document"},
		{"\xd0\xcf\x11\xe0", "an Outlook .msg or an old Office document"},
		{"{\\rtf", "an RTF document"},
		{"\x1f\x8b", "a gzip archive"},
		{"\x89PNG", "an image"},
		{"\xff\xd8\xff", "an image"},
	} {
		if bytes.HasPrefix(data, []byte(k.magic)) {
			return k.kind
		}
	}
	return ""
}

// parseText reads Markdown or plain text. The body keeps every line.
func parseText(content string) *report.Report {
	r := &report.Report{Format: formatText, Body: content}
	rest, opened := strings.CutPrefix(strings.TrimSpace(content), "---\n")
	front, rest, closed := strings.Cut(rest, "\n---")
	if !opened || !closed {
		return r
	}
	r.Title = firstLine(rest)
	for line := range strings.Lines(front) {
		key, value, _ := strings.Cut(line, ":")
		switch value = strings.Trim(value, " \t\n\"'"); strings.ToLower(key) {
		case "id":
			r.ID = value
		case "title":
			r.Title = value
		}
	}
	return r
}

// tidy removes the differences that come from editors and transports.
func tidy(r *report.Report) {
	r.Title = strings.TrimSpace(cleanText(r.Title))
	r.Body = cleanText(r.Body)
	r.Author = text.Line(r.Author, maxTitle)
	r.URL = text.Line(r.URL, 2048)
	for i, label := range r.Labels {
		r.Labels[i] = text.Line(label, maxTitle)
	}
	var comments []report.Comment
	for _, c := range r.Comments {
		c = report.Comment{Author: text.Line(c.Author, maxTitle), Body: cleanText(c.Body), Time: c.Time.UTC()}
		if c.Body != "" {
			comments = append(comments, c)
		}
	}
	r.Comments = comments
}

func cleanText(s string) string {
	s = strings.ToValidUTF8(s, "\ufffd")
	s = strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\r", "\n")
	s = strings.TrimRight(s, " \t\n")
	// Blank lines go, but the first line keeps its indentation: it may be code.
	blank := len(s) - len(strings.TrimLeft(s, " \t\n"))
	return s[strings.LastIndexByte(s[:blank], '\n')+1:]
}

// setTitle makes the title one short line, and moves a longer one into the body.
func setTitle(r *report.Report, files []report.File) error {
	if r.Title == "" && r.Body == "" && len(r.Comments) == 0 && len(files) == 0 {
		return errors.New("the report is empty; it needs a title, text or an attachment")
	}
	if len(r.Title) > maxTitle || strings.Contains(r.Title, "\n") {
		r.Body = cleanText(r.Title + "\n\n" + r.Body)
		r.Title = ""
	}
	if r.Title == "" {
		r.Title = firstLine(r.Body)
	}
	if r.Title = text.Line(r.Title, maxTitle); r.Title == "" {
		r.Title = "Untitled report"
	}
	return nil
}

// firstLine returns the first line that has words, without Markdown's heading marks.
func firstLine(s string) string {
	for line := range strings.Lines(s) {
		if line = strings.TrimSpace(line); strings.Trim(line, "#=-*_`~ ") != "" && !strings.HasPrefix(line, "<!--") {
			return strings.TrimSpace(strings.TrimLeft(line, "#"))
		}
	}
	return ""
}

// chooseID prefers the host's id, then the content's, then the file's name, then a digest.
func chooseID(raw report.Raw, r *report.Report) (string, error) {
	if raw.ID != "" {
		return raw.ID, report.CheckID(raw.ID)
	}
	name := baseName(raw.Name)
	for _, candidate := range []string{r.ID, strings.TrimSuffix(name, path.Ext(name))} {
		id := strings.TrimLeft(strings.Join(strings.FieldsFunc(candidate, report.NotInID), "-"), "._-")
		if report.CheckID(id) == nil {
			return id, nil
		}
	}
	sum := sha256.Sum256([]byte(r.Text()))
	return "report-" + hex.EncodeToString(sum[:6]), nil
}

// The formats that have no row in shapes.
const (
	formatText   report.Format = "text" // plain text or Markdown
	formatNative report.Format = "triagebox"
	formatGitLab report.Format = "gitlab"
	formatOSV    report.Format = "osv"
	formatJSON   report.Format = "json" // any other JSON
	formatEmail  report.Format = "email"
)
