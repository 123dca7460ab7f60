package attachment

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/ledongthuc/pdf"
)

const (
	maxPages = 500
	maxDepth = 16 // of the tree of pages, and of drawings within drawings
)

// pdfReader follows the drawing of text, since a PDF has no words or lines, only glyphs in places. The library
// gives the file's objects.
type pdfReader struct {
	*page
	fonts map[string]*font
	state
	saved []state
	// line is where the current line of text starts, cursor where the next glyph goes, and last the end of the
	// glyph before it on the page.
	line, cursor, last matrix
	// Counts of pages, of those that are damaged or only pictures, and of glyphs.
	pages, damaged, scanned, glyphs, unknown int
}

// state is what the operators q and Q save and restore.
type state struct {
	transform                               matrix
	font                                    *font
	fontSize, leading, charSpace, wordSpace float64
	invisible                               bool
}

// matrix is a b c d e f, as in the PDF specification.
type matrix [6]float64

func (m matrix) times(n matrix) matrix {
	return matrix{
		m[0]*n[0] + m[1]*n[2], m[0]*n[1] + m[1]*n[3], m[2]*n[0] + m[3]*n[2], m[2]*n[1] + m[3]*n[3],
		m[4]*n[0] + m[5]*n[2] + n[4], m[4]*n[1] + m[5]*n[3] + n[5],
	}
}

func moved(x, y float64) matrix { return matrix{1, 0, 0, 1, x, y} }

// survives reports whether f returned. The library panics at whatever it can't read.
func survives(f func()) (ok bool) {
	defer func() { ok = recover() == nil }()
	f()
	return true
}

func (p *page) readPDF(data []byte) error {
	// The library refuses the header of PDF 2.0, and anything after the file's end.
	end := bytes.LastIndex(data, []byte("%%EOF"))
	if end < 16 {
		return errDamaged
	}
	data = append([]byte("%PDF-1.7\n"), data[9:end+5]...)
	file, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && bytes.Contains(data, []byte("/Encrypt")) {
		return errors.New("it is encrypted")
	}
	r := pdfReader{page: p, fonts: map[string]*font{}}
	var embeds bool
	whole := err == nil && survives(func() {
		root := file.Trailer().Key("Root")
		r.readPages(root.Key("Pages"), pdf.Value{}, 0)
		embedded := root.Key("Names").Key("EmbeddedFiles")
		embeds = embedded.Key("Names").Len()+embedded.Key("Kids").Len() > 0
	})
	p.moveLetterhead()
	switch {
	case p.full():
		return errLong()
	case !whole || r.pages == 0:
		return errDamaged
	case r.pages > maxPages:
		return fmt.Errorf("its text is cut after %d pages", maxPages)
	case r.damaged > 0:
		return fmt.Errorf("the text of %d of its %d pages can't be read to the end", r.damaged, r.pages)
	case r.scanned > 0:
		return fmt.Errorf("it has only pictures on %d of its %d pages", r.scanned, r.pages)
	case r.unknown > r.glyphs/10:
		return errors.New("its fonts don't say which letters they draw")
	case embeds:
		return errEmbedded
	}
	return nil
}

func (r *pdfReader) readPages(node, resources pdf.Value, depth int) {
	if own := node.Key("Resources"); !own.IsNull() {
		resources = own
	}
	if kids := node.Key("Kids"); !kids.IsNull() && depth < maxDepth {
		for i := 0; i < kids.Len() && r.pages <= maxPages && !r.full(); i++ {
			r.readPages(kids.Index(i), resources, depth+1)
		}
		return
	}
	if r.pages++; r.pages > maxPages {
		return
	}
	r.state, r.saved, r.last = state{transform: moved(0, 0)}, nil, matrix{}
	r.starts = append(r.starts, len(r.lines))
	glyphs, pictures := r.glyphs, r.Pictures
	if !survives(func() { r.draw(node.Key("Contents"), resources, 0); r.annotate(node.Key("Annots")) }) {
		r.damaged++
	} else if r.glyphs == glyphs && r.Pictures > pictures {
		r.scanned++
	}
	r.endLine()
}

// annotate adds a page's links and notes below its text.
func (r *pdfReader) annotate(notes pdf.Value) {
	previous := ""
	for i := range notes.Len() {
		note := notes.Index(i)
		words := note.Key("Contents").Text()
		if link := note.Key("A").Key("URI").RawString(); link != "" {
			words = "<" + link + ">"
		}
		if note.Key("Subtype").Name() == "FileAttachment" {
			r.Problem = errEmbedded.Error()
		}
		if words != "" && words != previous {
			r.endLine()
			r.write(strings.ToValidUTF8(words, ""), false)
		}
		previous = words
	}
}

func (r *pdfReader) draw(content, resources pdf.Value, depth int) {
	if content.IsNull() || depth > maxDepth {
		return
	}
	fonts := map[string]*font{}
	pdf.Interpret(content, func(stack *pdf.Stack, operator string) {
		if r.full() {
			panic(errLong()) // the only way to stop the library
		}
		var operands [6]pdf.Value
		var numbers matrix
		for i := stack.Len() - 1; i >= 0; i-- {
			if operand := stack.Pop(); i < len(operands) {
				operands[i], numbers[i] = operand, operand.Float64()
			}
		}
		switch name := operands[0].Name(); operator {
		case "Tf":
			if fonts[name] == nil {
				fonts[name] = r.loadFont(resources.Key("Font").Key(name))
			}
			r.font, r.fontSize = fonts[name], numbers[1]
		case "Do":
			r.drawObject(resources.Key("XObject").Key(name), resources, depth)
		case "Tj", "TJ":
			r.show(operands[0])
		case "'":
			r.move("T*", numbers)
			r.show(operands[0])
		case `"`:
			r.move("T*", numbers)
			r.show(operands[2])
		default:
			r.move(operator, numbers)
		}
	})
}

func (r *pdfReader) drawObject(object, resources pdf.Value, depth int) {
	if object.Key("Subtype").Name() != "Form" {
		r.Pictures++
		return
	}
	outer := r.state
	if m := object.Key("Matrix"); m.Len() == 6 {
		var own matrix
		for i := range own {
			own[i] = m.Index(i).Float64()
		}
		r.transform = own.times(r.transform)
	}
	if own := object.Key("Resources"); !own.IsNull() {
		resources = own
	}
	r.draw(object, resources, depth+1)
	r.state = outer
}

// move carries out the operators that take only numbers.
func (r *pdfReader) move(operator string, n matrix) {
	startLine := func(at matrix) { r.line, r.cursor = at, at }
	switch operator {
	case "q":
		r.saved = append(r.saved, r.state)
	case "Q":
		if top := len(r.saved) - 1; top >= 0 {
			r.state, r.saved = r.saved[top], r.saved[:top]
		}
	case "cm":
		r.transform = n.times(r.transform)
	case "BT":
		startLine(moved(0, 0))
	case "Tm":
		startLine(n)
	case "TD":
		r.leading = -n[1]
		fallthrough
	case "Td":
		startLine(moved(n[0], n[1]).times(r.line))
	case "T*":
		startLine(moved(0, -r.leading).times(r.line))
	case "TL":
		r.leading = n[0]
	case "Tc":
		r.charSpace = n[0]
	case "Tw":
		r.wordSpace = n[0]
	case "Tr":
		r.invisible = n[0] == 3
	case "BI":
		r.Pictures++
	}
}

// show draws a string, or a list of strings and the distances between them.
func (r *pdfReader) show(v pdf.Value) {
	for i := range v.Len() {
		item := v.Index(i)
		r.cursor = moved(-item.Float64()/1000*r.fontSize, 0).times(r.cursor)
		r.show(item)
	}
	if r.font == nil {
		return
	}
	for code := range r.font.codes(v.RawString()) {
		letters, known := r.font.letters(code)
		if r.glyphs++; !known {
			r.unknown++
		}
		r.separate(letters == " ")
		r.write(letters, r.font.code)
		r.Hidden = r.Hidden || r.invisible
		advance := r.font.width(code)*r.fontSize + r.charSpace
		if code == ' ' && !r.font.wide {
			advance += r.wordSpace
		}
		r.cursor = moved(advance, 0).times(r.cursor)
		r.last = r.cursor.times(r.transform)
	}
}

// separate turns the way from the last glyph to the next into a space or a new line.
func (r *pdfReader) separate(isSpace bool) {
	here := r.cursor.times(r.transform)
	// Both distances are in units of the font's size.
	scale := (here[0]*here[0] + here[1]*here[1]) * r.fontSize
	x, y := here[4]-r.last[4], here[5]-r.last[5]
	along, across := (x*here[0]+y*here[1])/scale, math.Abs((y*here[0]-x*here[1])/scale)
	switch {
	case across > 2:
		r.endLine()
		r.endLine()
	case across > 0.7 || r.last == matrix{}:
		r.endLine()
	case (along > 0.15 || along < -3) && !isSpace && !r.endsInSpace():
		r.write(" ", r.font.code)
	}
}
