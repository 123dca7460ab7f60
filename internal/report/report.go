// Package report holds a vulnerability report as plain data: Raw as it arrived, and Report as the sandbox
// reads it in report.json. It parses nothing; internal/worker/parse makes the one from the other.
package report

import (
	"strings"
	"time"
)

// Version is the version of report.json.
const Version = 1

// Raw is a report as a tracker or a file gave it.
type Raw struct {
	// ID, when set, wins over any id in the content.
	ID string `json:"id,omitempty"`
	// Name is a file name, which hints at the format.
	Name     string    `json:"name,omitempty"`
	Data     []byte    `json:"data"`
	Comments []Comment `json:"comments,omitempty"`
	Files    []File    `json:"files,omitempty"`
	Notices  []string  `json:"notices,omitempty"`
}

// Comment is a public reply to a report.
type Comment struct {
	Author string    `json:"author,omitempty"`
	Body   string    `json:"body"`
	Time   time.Time `json:"time,omitzero"`
}

// File is the content of an attachment.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

// Attachment describes a file in the attachments directory beside report.json.
type Attachment struct {
	Name   string `json:"name"`
	Size   int    `json:"size"`
	SHA256 string `json:"sha256"`
}

// Format is the form in which a report arrived.
type Format string

// The formats that are told apart.
const (
	FormatText   Format = "text" // plain text or Markdown
	FormatNative Format = "triagebox"
	FormatGitLab Format = "gitlab"
	FormatOSV    Format = "osv"
	FormatJSON   Format = "json" // any other JSON
	FormatEmail  Format = "email"
)

// Report is report.json.
type Report struct {
	Version     int          `json:"version"`
	ID          string       `json:"id"`
	Format      Format       `json:"format,omitempty"`
	Title       string       `json:"title"`
	Author      string       `json:"author,omitempty"`
	URL         string       `json:"url,omitempty"`
	Labels      []string     `json:"labels,omitempty"`
	Body        string       `json:"body"`
	Comments    []Comment    `json:"comments,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Notices are the host's remarks, such as text that a reader wouldn't see.
	Notices []string `json:"notices,omitempty"`
}

// Text returns what the reporter and commenters wrote: title, body, comments.
func (r *Report) Text() string {
	var parts []string
	if !strings.HasPrefix(strings.TrimLeft(r.Body, "# "), r.Title) {
		parts = append(parts, r.Title)
	}
	if r.Body != "" {
		parts = append(parts, r.Body)
	}
	for _, c := range r.Comments {
		parts = append(parts, c.Body)
	}
	return strings.Join(parts, "\n\n")
}
