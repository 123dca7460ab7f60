// Package page draws a dossier for people.
package page

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"triagebox/internal/courier/markup"
	"triagebox/internal/dossier"
	"triagebox/internal/inert"
	"triagebox/internal/text"
)

//go:embed page.css
var pageStyle string

type page struct {
	*dossier.Page
	timeline *timeline
}

// Draw returns the page, with a timeline of the audit log.
func Draw(facts dossier.Page, auditLog io.Reader) ([]byte, error) {
	timeline, err := scanTimeline(auditLog)
	if err != nil {
		return nil, err
	}
	p := page{&facts, timeline}
	var html bytes.Buffer
	err = markup.Page("triagebox dossier: "+text.Clip(cmp.Or(p.Report.ID, p.Job), 80), pageStyle, p.header(), h.Main(
		p.alert(), h.Div(h.Class("cards"), p.verdict(), p.isolation()), p.boundaries(), p.tracks(), p.usage(), p.limits(), p.record(),
	)).Render(&html)
	return reveal(html.Bytes()), err
}

// reveal spells out the characters that would hide or reorder the text around them. It takes the
// finished page, so that no field can be forgotten.
func reveal(html []byte) []byte {
	out := make([]byte, 0, len(html))
	for len(html) > 0 {
		r, size := utf8.DecodeRune(html)
		html = html[size:]
		if inert.Hidden(r) {
			out = fmt.Appendf(out, "[U+%04X]", r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// clip, code and foreign bound text that the job chose. The signed files have it whole.
func clip(limit int, s string) g.Node    { return g.Text(text.Clip(s, limit)) }
func code(s string) g.Node               { return h.Code(clip(4000, s)) }
func foreign(limit int, s string) g.Node { return markup.Foreign(text.Clip(s, limit)) }

func heading(s string) g.Node      { return h.H2(g.Text(s)) }
func muted(parts ...g.Node) g.Node { return h.P(h.Class("muted"), g.Group(parts)) }

// term is an entry of a list of definitions.
func term(name string, value ...g.Node) g.Node { return g.Group{h.Dt(clip(200, name)), h.Dd(value...)} }

// spaced puts a space between two nodes.
func spaced(a, b g.Node) g.Node { return g.Group{a, g.Text(" "), b} }

func number(n int64) string {
	s := strconv.FormatInt(n, 10)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// words turns an identifier such as not_proved into words.
func words[T ~string](id T) string { return strings.ReplaceAll(string(id), "_", " ") }
