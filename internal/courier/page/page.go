// Package page draws a dossier for people.
package page

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"triagebox/internal/audit"
	"triagebox/internal/dossier"
	"triagebox/internal/text"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string
)

// page is what page.html draws.
type page struct {
	*dossier.Page
	Timeline *timeline
}

type boundary struct {
	Name     audit.Boundary
	Question string
	Status   audit.Status
	Passed   int
	Checks   []audit.Check
}

var questions = map[audit.Boundary]string{
	audit.Execution:   "What ran the job, as whom, and within which limits?",
	audit.Files:       "What could it read and write?",
	audit.Network:     "What could it reach?",
	audit.Credentials: "Which secrets did it hold?",
	audit.Tools:       "Which tools could it call?",
	audit.Persistence: "What outlives it?",
	audit.Results:     "What could it hand back, and to whom?",
}

// Boundaries returns all seven, so that one without checks shows as not proved.
func (p page) Boundaries() []boundary {
	var all []boundary
	for _, name := range audit.Boundaries() {
		b := boundary{Name: name, Question: questions[name]}
		for _, c := range p.Checks {
			if c.Boundary == name {
				b.Checks = append(b.Checks, c)
			}
		}
		b.Status, b.Passed = dossier.Worst(b.Checks), dossier.CountPassed(b.Checks)
		all = append(all, b)
	}
	return all
}

// Counts gives the first checks apart, as the job log does.
func (p page) Counts() string {
	n := min(cmp.Or(p.FirstChecks, len(p.Checks)), len(p.Checks))
	counts := fmt.Sprintf("%d of %d checks passed on %s before anything was loaded", dossier.CountPassed(p.Checks[:n]), n, cmp.Or(p.Runtime, "this host"))
	if later := p.Checks[n:]; len(later) > 0 {
		counts += fmt.Sprintf(", and %d of %d later", dossier.CountPassed(later), len(later))
	}
	return counts
}

func (p page) Duration() time.Duration { return p.Ended.Sub(p.Started).Round(time.Millisecond) }
func (page) Style() template.CSS       { return template.CSS(pageStyle) }

// StyleHash lets the content security policy allow our style sheet and nothing else.
func (page) StyleHash() string {
	sum := sha256.Sum256([]byte(pageStyle))
	return base64.StdEncoding.EncodeToString(sum[:])
}

// Draw returns the page, with a timeline of the audit log.
func Draw(facts dossier.Page, auditLog io.Reader) ([]byte, error) {
	timeline, err := scanTimeline(auditLog)
	if err != nil {
		return nil, err
	}
	t, err := template.New(dossier.PageFile).Funcs(template.FuncMap{"clip": clip, "number": number, "words": words}).Parse(pageSource)
	if err != nil {
		return nil, err
	}
	var html bytes.Buffer
	if err := t.Execute(&html, page{&facts, timeline}); err != nil {
		return nil, err
	}
	return reveal(html.Bytes()), nil
}

// reveal spells out the characters that would hide or reorder the text around them. It takes the
// finished page, so that no field can be forgotten.
func reveal(html []byte) []byte {
	out := make([]byte, 0, len(html))
	for len(html) > 0 {
		r, size := utf8.DecodeRune(html)
		html = html[size:]
		if text.Hidden(r) {
			out = fmt.Appendf(out, "[U+%04X]", r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// clip bounds text that the job chose. The signed files have it whole.
func clip(limit int, s string) string { return text.Clip(s, limit) }

func number(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// words turns an identifier such as not_proved into words.
func words(id any) string { return strings.ReplaceAll(fmt.Sprint(id), "_", " ") }
