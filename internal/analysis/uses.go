package analysis

import "bytes"

// Use is a line that holds a name.
type Use struct {
	Line int
	Text []byte
	// Defines says that the line starts the name's definition. Within names the function or type that the line lies in.
	Defines bool
	Within  string
}

// Uses finds the lines of a file that hold name as a whole word, outside comments.
func Uses(data []byte, name string) []Use {
	if name == "" || !bytes.Contains(data, []byte(name)) {
		return nil
	}
	var uses []Use
	sections, offset, number := outline(data), 0, 0
	for line := range bytes.Lines(data) {
		for len(sections) > 1 && sections[1].start <= offset {
			sections = sections[1:]
		}
		offset, number = offset+len(line), number+1
		code := bytes.TrimSpace(line)
		// A macro or an annotation is code, though the outline takes it for a comment.
		directive := bytes.HasPrefix(code, []byte("#define")) || bytes.HasPrefix(code, []byte("@"))
		if !holdsWholeWord(code, name) || isComment(code) && !directive {
			continue
		}
		d, ok := define(code)
		macro := bytes.HasPrefix(code, []byte("#define "+name))
		uses = append(uses, Use{number, code, ok && d.name == name || macro, sections[0].String()})
	}
	return uses
}

func holdsWholeWord(line []byte, word string) bool {
	for from := 0; ; {
		i := bytes.Index(line[from:], []byte(word))
		if i < 0 {
			return false
		}
		start, end := from+i, from+i+len(word)
		if (start == 0 || !isIdent(line[start-1])) && (end == len(line) || !isIdent(line[end])) {
			return true
		}
		from = end
	}
}
