package parse

import (
	"html"
	"strings"
	"unicode"

	"triagebox/internal/text"
)

// htmlText reduces an email's HTML to its text, links and comments, and reports
// whether any element is styled to be invisible. Its output is only ever text, so
// it needs no exact parser, whose tables would slow every start of the binary.
func htmlText(source string) (content string, hides bool) {
	var out strings.Builder
	var skip, pre bool
	var link string
	for source != "" {
		var words, tag string
		words, tag, source = cutTag(source)
		if words = html.UnescapeString(words); !skip {
			writeHTMLText(&out, words, pre)
		}
		if strings.TrimSpace(words) == strings.TrimPrefix(link, "mailto:") {
			link = ""
		}
		if strings.HasPrefix(tag, "<!--") {
			out.WriteString(tag)
			continue
		}
		tag, closes := strings.CutPrefix(strings.Trim(tag, "<>"), "/")
		name, attributes, _ := strings.Cut(text.Squeeze(tag), " ")
		hides = hides || isInvisible(attributes)
		switch strings.ToLower(strings.TrimSuffix(name, "/")) {
		case "style", "title":
			skip = !closes
		case "a":
			if closes && link != "" {
				out.WriteString(" <" + link + ">")
			}
			link = hrefOf(attributes)
		case "pre":
			pre = !closes
			endLine(&out)
		case "br":
			out.WriteString("\n")
		case "td", "th":
			writeHTMLText(&out, " ", false)
		case "p", "div", "li", "tr", "blockquote", "hr", "h1", "h2", "h3", "h4", "h5", "h6":
			endLine(&out)
		}
	}
	return out.String(), hides
}

// cutTag splits source around its first tag or comment. One that never closes is text.
func cutTag(source string) (before, tag, after string) {
	for i := 0; i+1 < len(source); i++ {
		next := rune(source[i+1])
		if source[i] != '<' || !unicode.IsLetter(next) && next != '/' && next != '!' {
			continue
		}
		closer := ">"
		if strings.HasPrefix(source[i:], "<!--") {
			closer = "-->"
		}
		length := strings.Index(source[i:], closer)
		if length < 0 {
			break
		}
		end := i + length + len(closer)
		return source[:i], source[i:end], source[end:]
	}
	return source, "", ""
}

func hrefOf(attributes string) string {
	for attribute := range strings.FieldsSeq(attributes) {
		if key, value, _ := strings.Cut(attribute, "="); strings.EqualFold(key, "href") {
			return html.UnescapeString(strings.Trim(value, `"'`))
		}
	}
	return ""
}

// writeHTMLText collapses white space as a browser does.
func writeHTMLText(out *strings.Builder, s string, pre bool) {
	for _, r := range s {
		switch {
		case r == '\u00a0':
			out.WriteByte(' ')
		case pre || !unicode.IsSpace(r):
			out.WriteRune(r)
		case out.Len() > 0 && !strings.HasSuffix(out.String(), " ") && !strings.HasSuffix(out.String(), "\n"):
			out.WriteByte(' ')
		}
	}
}

func endLine(out *strings.Builder) {
	if out.Len() > 0 && !strings.HasSuffix(out.String(), "\n") {
		out.WriteByte('\n')
	}
}

func isInvisible(attributes string) bool {
	attributes = strings.ReplaceAll(strings.ReplaceAll(strings.ToLower(attributes), " :", ":"), ": ", ":")
	for rule := range strings.FieldsFuncSeq(attributes, func(r rune) bool { return strings.ContainsRune(` "';=!`, r) }) {
		switch rule {
		case "hidden", "display:none", "visibility:hidden", "opacity:0", "font-size:0", "font-size:0px", "font-size:0pt", "color:transparent":
			return true
		}
	}
	return false
}

// addsWords reports whether later has a word that earlier lacks.
func addsWords(earlier, later []string) bool {
	notInWord := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	known := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.Join(earlier, " "), notInWord) {
		known[word] = true
	}
	for word := range strings.FieldsFuncSeq(strings.Join(later, " "), notInWord) {
		if !known[word] {
			return true
		}
	}
	return false
}
