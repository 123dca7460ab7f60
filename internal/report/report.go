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
	// Unread lists the attachments that the tracker left out.
	Unread []Unread `json:"unread,omitempty"`
	// Finding picks one finding of a file that has many, counted from 1.
	Finding int `json:"finding,omitempty"`
	// AsArrived leaves out replies, and whatever else may tell how the report was judged.
	AsArrived bool `json:"as_arrived,omitempty"`
	// Images says that the model takes pictures.
	Images bool `json:"images,omitempty"`
	// Opened is the output of the sandbox that opened the report's documents. It is nil until that has run.
	Opened []byte `json:"opened,omitzero"`
}

// Unread is an attachment, or another part of a report, that went unread.
type Unread struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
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
	// Kind is what the content is, such as "text", "pdf", "zip" or "png".
	Kind string `json:"kind,omitempty"`
	// Text is a document's text.
	Text string `json:"text,omitempty"`
}

// Format is the form in which a report arrived. The parser names them.
type Format string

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
	// Review is set once a reviewer has asked for another look.
	Review *Review `json:"review,omitempty"`
	// Unread lists what no agent will be able to read.
	Unread []Unread `json:"unread,omitempty"`
}

// AttachmentNames returns the names of the files that came with the report.
func (r *Report) AttachmentNames() (names []string) {
	for _, a := range r.Attachments {
		names = append(names, a.Name)
	}
	return names
}

// Text returns what the reporter and commenters wrote: title, body, comments and attached documents.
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
	for _, a := range r.Attachments {
		if a.Text != "" {
			parts = append(parts, a.Text)
		}
	}
	return strings.Join(parts, "\n\n")
}
