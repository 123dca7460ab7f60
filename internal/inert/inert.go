// Package inert is all that stands between hostile text and GitLab's Markdown.
//
// Backslashes are not enough, because GitLab looks for mentions, references, emoji and addresses in the
// rendered text. Its filters do skip code. So a word stays bare only if it is made of letters and
// digits, and any other becomes a code span. Quick actions are found in the source, by a slash at the
// start of a line, and some versions misread long fences. So no line starts with outside text at all.
package inert

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"triagebox/internal/text"
)

// Hidden says whether a reader would not see r, though a program or a model does. The two selectors that
// choose an emoji's style are too common to count.
func Hidden(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsControl(r) && r != '\n' && r != '\t'
	}
	return r != 0xfe0e && r != 0xfe0f &&
		unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// visible spells out the characters that could hide text, reorder it or start a line.
func visible(s string) string {
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) && !Hidden(r) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "<U+%04X>", r)
		}
	}
	return out.String()
}

// Code returns s as a code span on one line.
func Code(s string) string {
	s = text.Squeeze(visible(s))
	if s == "" {
		return "(empty)"
	}
	if strings.Contains(s, "`") {
		s = " " + s + " "
	}
	ticks := fence(s, 1)
	return ticks + s + ticks
}

// Block returns s as a fenced block, indented by one space, which a renderer takes off again.
// language must be one of ours: GitLab draws some, and runs others.
func Block(language, s string) string {
	s = strings.TrimRight(visible(s), "\n")
	ticks := fence(s, 3)
	return " " + strings.ReplaceAll(ticks+language+"\n"+s+"\n"+ticks, "\n", "\n ")
}

// Diff returns a unified diff as a block that is not indented, so that git apply takes the raw Markdown
// too. Each of a diff's lines starts with a sign of its own; anything else gets an ordinary block.
func Diff(s string) string {
	shown := strings.TrimSuffix(visible(s), "\n")
	for line := range strings.SplitSeq(shown, "\n") {
		if !text.HasPrefix(line, " ", "+", "-", "@@ ", `\ `, "diff --git ", "new file mode ") {
			return Block("diff", s)
		}
	}
	ticks := fence(shown, 3)
	return ticks + "diff\n" + shown + "\n" + ticks
}

// fence returns more backticks than s has in a row.
func fence(s string, least int) string {
	run := 0
	for i := range len(s) {
		if run++; s[i] != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// Words returns s as running text on one line.
func Words(s string) string {
	var out []string
	for i, token := range tokens(visible(s)) {
		core := strings.TrimLeft(token, `("'“‘«`)
		lead := token[:len(token)-len(core)]
		core = strings.TrimRight(core, `)"'”’».,;:!?`)
		if strings.Count(core, "(") > strings.Count(core, ")") && strings.HasPrefix(token[len(lead)+len(core):], ")") {
			core += ")"
		}
		trail := token[len(lead)+len(core):]
		switch inner := strings.Trim(core, "`"); {
		case i == 0 && (token == "-" || token == "*"):
			token = "•"
		case i > 0 && token == "-":
		case i == 0 && bare(core) && strings.Trim(core, "0123456789") == "" && text.HasPrefix(trail, ".", ")"):
			token = lead + core + `\` + trail // not the start of a list
		case bare(core):
		case core == "":
			token = Code(token)
		case len(core) == len(inner)+2 && core[0] == '`' && core[len(core)-1] == '`' && strings.TrimSpace(inner) != "":
			token = lead + Code(inner) + trail
		default:
			token = lead + Code(core) + trail
		}
		out = append(out, token)
	}
	return strings.Join(out, " ")
}

// tokens splits s at spaces, except those that the writer put between a pair of backticks.
func tokens(s string) []string {
	fields := strings.Fields(s)
	var out []string
	for i := 0; i < len(fields); i++ {
		end := i
		if strings.Count(fields[i], "`") == 1 {
			for j := i + 1; j < min(len(fields), i+12) && end == i; j++ {
				if strings.Contains(fields[j], "`") {
					end = j
				}
			}
		}
		out = append(out, strings.Join(fields[i:end+1], " "))
		i = end
	}
	return out
}

// bare says whether a word means nothing to Markdown or GitLab. Besides punctuation, that rules out
// what could be a commit's hash or an outside tracker's key, such as ABC-12.
func bare(word string) bool {
	if word == "e.g" || word == "i.e" || len(word) < 7 && word != "" && strings.Trim(word, "0123456789.,") == "" {
		return true
	}
	hexRun := 0
	for i, r := range word {
		if hexRun++; !unicode.Is(unicode.ASCII_Hex_Digit, r) {
			hexRun = 0
		}
		switch {
		case hexRun >= 7:
			return false
		case r == '-':
			if i == 0 || i == len(word)-1 || unicode.IsDigit(rune(word[i+1])) {
				return false
			}
		case !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("'’—–…、。，；：？！（）「」", r):
			return false
		}
	}
	return word != ""
}

// Quoted returns s as a quotation, a paragraph for each line.
func Quoted(s string) string {
	var paragraphs []string
	for line := range strings.Lines(s) {
		if line = Words(line); line != "" {
			paragraphs = append(paragraphs, "> "+line)
		}
	}
	return strings.Join(paragraphs, "\n>\n")
}

// Link returns label, which must be inert already, as a link under base, an address that the host
// knows. Without a usable base it returns the label alone.
func Link(label, base, path, fragment string) string {
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || strings.Contains(path, "%{") { // GitLab expands %{name}
		return label
	}
	target := url.URL{Scheme: u.Scheme, Host: u.Host, Path: strings.TrimSuffix(u.Path, "/") + path, Fragment: fragment}
	return "[" + label + "](" + strings.NewReplacer("(", "%28", ")", "%29", "&", "%26", "$", "%24", "@", "%40").Replace(target.String()) + ")"
}
