// Package markup has what the dossier's and the inbox's pages share. They are built as trees of nodes, whose
// text is escaped. A template would make the linker keep every method of every library, 30 MB in all.
package markup

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// Page is a document that loads nothing, runs no script, and allows no style but the given sheet.
func Page(title, style string, body ...g.Node) g.Node {
	sum := sha256.Sum256([]byte(style))
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'; base-uri 'none'; form-action 'none'"
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")),
			g.Raw(`<meta http-equiv="Content-Security-Policy" content="`+policy+`">`),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Meta(h.Name("color-scheme"), h.Content("light dark")),
			h.Meta(h.Name("referrer"), h.Content("no-referrer")),
			h.TitleEl(g.Text(title)), h.StyleEl(g.Raw(style)),
		),
		h.Body(body...),
	))
}

// Link is plain text unless the address is one of the web's.
func Link(address, text string) g.Node {
	if !strings.HasPrefix(address, "https://") && !strings.HasPrefix(address, "http://") {
		return g.Text(text)
	}
	return h.A(h.Href(address), g.Text(text))
}

// Foreign keeps a stranger's text from changing the direction of the text around it.
func Foreign(text string) g.Node { return g.El("bdi", g.Text(text)) }
