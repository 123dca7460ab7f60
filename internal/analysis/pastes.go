package analysis

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

const (
	pastingEndings = ".c .h .cc .cpp .cxx .hh .hpp .inc .rs .rb"
	// maxPastes bounds the files that are remembered for one paste.
	maxPastes = 16
)

var (
	// rustPaste is paste!'s [<get_ $field>], and rubyPaste a method that is defined by "#{name}_url".
	rustPaste = &pattern{source: `\[<\s*(\w*)\s*\$\w+(?::\w+)*\s*(\w*)\s*>\]`}
	rubyPaste = &pattern{source: `(?:def (?:self\.)?|define_(?:singleton_)?method[( ]:?")(\w*)#\{[^}]*\}(\w*)`}
)

// readPastes notes a file's macros that put names together, and what macros are called with. A paste alone proves
// nothing: lib_##name would explain every invented name of that library.
func (m *makings) readPastes(f *file, data []byte) {
	switch ext := path.Ext(f.path); {
	case ext == ".rs" && bytes.Contains(data, []byte("[<")):
		m.readLocalPastes(f, data, rustPaste)
	case ext == ".rb" && bytes.Contains(data, []byte("#{")):
		m.readLocalPastes(f, data, rubyPaste)
	case ext != ".rs" && ext != ".rb":
		m.readMacroCalls(data)
		if bytes.Contains(data, []byte("##")) {
			m.readMacros(f, data)
		}
	}
}

// readLocalPastes is for the languages whose pastes mostly take their arguments from the same file.
func (m *makings) readLocalPastes(f *file, data []byte, p *pattern) {
	number, done := 0, map[paste]bool{}
	var present map[string]bool
	for line := range bytes.Lines(data) {
		number++
		if !bytes.Contains(line, []byte("[<")) && (!bytes.Contains(line, []byte("#{")) || !bytes.Contains(line, []byte("def"))) {
			continue
		}
		for _, match := range p.get().FindAllSubmatch(line[:min(len(line), maxHeading)], -1) {
			key := paste{string(match[1]), string(match[2])}
			if done[key] || m.pastes[key] == nil {
				continue
			}
			if done[key] = true; present == nil {
				present = m.argumentsIn(data)
			}
			m.note(slices.DeleteFunc(slices.Clone(m.pastes[key]), func(found *finding) bool { return !present[key.argument(found)] }), holder{file: f, line: number})
		}
	}
}

func (m *makings) argumentsIn(data []byte) map[string]bool {
	present := map[string]bool{}
	for word := range bytes.FieldsFuncSeq(data, notIdent) {
		if m.arguments[string(word)] {
			present[string(word)] = true
		}
	}
	return present
}

func (p paste) argument(f *finding) string {
	name := f.clue.names[0]
	return name[len(p.start) : len(name)-len(p.end)]
}

// readMacroCalls notes the arguments of NAME(a, b) that are part of a missing name.
func (m *makings) readMacroCalls(data []byte) {
	for open := 0; open < len(data); open++ {
		n := bytes.IndexByte(data[open:], '(')
		if n < 0 {
			return
		}
		open += n
		start := open
		for start > 0 && isIdent(data[start-1]) && !isLower(data[start-1]) {
			start--
		}
		if start == open || start > 0 && isLower(data[start-1]) {
			continue
		}
		list := data[open+1 : min(len(data), open+maxHeading)]
		if end := bytes.IndexAny(list, "()"); end >= 0 {
			list = list[:end]
		}
		for argument := range bytes.SplitSeq(list, []byte(",")) {
			if argument = bytes.TrimSpace(argument); m.arguments[string(argument)] {
				m.mu.Lock()
				m.called[macroUse{string(data[start:open]), string(argument)}] = true
				m.mu.Unlock()
			}
		}
	}
}

// readMacros notes the pastes of a C file. Its macros call each other, so a call of any of them may reach one.
func (m *makings) readMacros(f *file, data []byte) {
	var macros, parameters []string
	found, number := map[paste]int{}, 0
	for raw := range bytes.Lines(data) {
		number++
		if bytes.IndexByte(raw, '#') < 0 {
			continue
		}
		line := string(raw[:min(len(raw), maxHeading)])
		if _, rest, ok := strings.Cut(line, "define "); ok {
			name, rest := cutIdent(strings.TrimSpace(rest))
			list, _, _ := strings.Cut(rest, ")")
			macros, parameters = append(macros, name), strings.FieldsFunc(list, notIdent)
		}
		line = strings.ReplaceAll(strings.ReplaceAll(line, " ##", "##"), "## ", "##")
		for chain := range strings.FieldsFuncSeq(line, func(r rune) bool { return notIdent(r) && r != '#' }) {
			parts := strings.Split(chain, "##")
			if i := slices.IndexFunc(parts, func(part string) bool { return slices.Contains(parameters, part) }); i >= 0 {
				if p := (paste{strings.Join(parts[:i], ""), strings.Join(parts[i+1:], "")}); m.pastes[p] != nil && found[p] == 0 {
					found[p] = number
				}
			}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for p, line := range found {
		all := slices.Insert(m.pasted[p], 0, holder{file: f, line: line})
		slices.SortFunc(all, func(a, b holder) int { return strings.Compare(a.path, b.path) })
		m.pasted[p], m.defined[f.path] = all[:min(len(all), maxPastes)], macros
	}
}

func (m *makings) applyPastes() {
	for p, holders := range m.pasted {
		for _, h := range holders {
			for _, f := range m.pastes[p] {
				if slices.ContainsFunc(m.defined[h.path], func(macro string) bool { return m.called[macroUse{macro, p.argument(f)}] }) {
					m.note([]*finding{f}, h)
				}
			}
		}
	}
}
