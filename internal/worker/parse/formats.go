package parse

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"triagebox/internal/document"
	"triagebox/internal/report"
	"triagebox/internal/text"
)

// The formats that have no row in shapes. A document's or an archive's format is its kind.
const (
	formatText    report.Format = "text" // plain text or Markdown
	formatHTML    report.Format = "html"
	formatNative  report.Format = "triagebox"
	formatGitLab  report.Format = "gitlab"
	formatOSV     report.Format = "osv"
	formatJSON    report.Format = "json" // any other JSON
	formatEmail   report.Format = "email"
	formatOutlook report.Format = "outlook"
)

// finding reads one of a file's reports, once.
type finding func() (*report.Report, []report.File, error)

func only(r *report.Report, files ...report.File) []finding {
	return []finding{func() (*report.Report, []report.File, error) { return r, files, nil }}
}

// findingsOf returns at least one finding.
func findingsOf(raw report.Raw) ([]finding, error) {
	if len(raw.Data) > report.MaxRawSize {
		return nil, report.ErrTooLarge
	}
	findings, err := byFormat(raw)
	if err == nil && len(findings) == 0 {
		err = errNoFindings
	}
	return findings, err
}

// errNoFindings refuses a scan or an export that is well formed and empty.
var errNoFindings = errors.New("the file has no findings, so there is nothing to triage")

// byFormat picks the format. The content decides; the name only settles doubt.
func byFormat(raw report.Raw) ([]finding, error) {
	const advice = "save it as PDF, DOCX, Markdown, plain text or .eml"
	switch kind := document.KindOf(raw.Data); {
	case kind.IsDocument() || kind.IsArchive():
		return only(&report.Report{Format: report.Format(kind)}, report.File{Name: raw.Name, Data: raw.Data}), nil
	case kind == document.Compound:
		return []finding{func() (*report.Report, []report.File, error) { return parseOutlook(raw.Data) }}, nil
	case kind.IsImage():
		return nil, errors.New("the report is an image; attach it to a report that has words")
	case kind == document.RTF:
		return nil, errors.New("the report is an RTF document; " + advice)
	case kind.Problem() != "":
		return nil, fmt.Errorf("%s; %s", kind.Problem(), advice)
	}
	ext := strings.ToLower(path.Ext(raw.Name))
	if threads := emailThreads(raw.Data, ext, raw.AsArrived); threads != nil {
		return threads, nil
	}
	content, err := text.Decode(raw.Data)
	if err != nil {
		return nil, fmt.Errorf("the report is not readable text: %w", err)
	}
	return byText(raw, content, ext)
}

func byText(raw report.Raw, content, ext string) ([]finding, error) {
	var doc *node
	var err error
	source := scannerXML(content)
	export, separator := exportCSV(content, ext)
	switch {
	case source != "":
		doc, err = decodeXML(source)
	case separator != 0:
		doc, err = decodeCSV(export, separator)
	case isHTML(content, ext):
		return parseHTML(raw), nil
	default:
		doc, err = decodeJSON(unfenced(content))
	}
	if err == nil && raw.AsArrived {
		doc.forget()
	}
	switch table := source != "" || separator != 0; {
	case table && err != nil:
		return nil, fmt.Errorf("the export is damaged or too large: %w; export it again, or fewer findings of it", err)
	case table:
		findings, _ := shaped(doc)
		return findings, nil
	case err == nil:
		return parseJSON(doc, raw.Name), nil
	case (ext == ".json" || ext == ".sarif") && raw.ID == "" && strings.TrimSpace(content) != "":
		// A local file can be mended. A tracker's answer can't, and loses nothing as text.
		return nil, fmt.Errorf("the report is not valid JSON: %w; mend it, or name it .txt to read it as text", err)
	}
	return only(parseText(content)), nil
}

// unfenced removes a Markdown fence around the whole of content, and keeps its line numbers.
func unfenced(content string) string {
	inner, opened := strings.CutPrefix(strings.TrimSpace(content), "```")
	if inner, closed := strings.CutSuffix(inner, "```"); opened && closed {
		return strings.TrimPrefix(inner, "json")
	}
	return content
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
