package analysis

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
	"sync"
)

// maker is a way in which a build or a framework makes names from those that the source declares.
type maker struct {
	// A file has one of the endings, and the mark. A line that declares a name has one of the cues as a word.
	endings, mark, cues string
	// forms are what is made of a name, which * stands for. Case and underscores don't count.
	forms    string
	declares func(line string) []string
}

var makers = [...]maker{
	{".java", "lombok", "private protected class", "get* set* is* with* *builder", lastDeclared},
	{".kt .scala .groovy", "", "val var", "get* set* is*", lastDeclared},
	{".m .mm .h", "@property", "property", "set*", lastDeclared},
	{".rs", "derive(", "pub struct", "get* set* with* *mut *builder", lastDeclared},
	{".py", "models.", "models", "get*display get*url *id", lastDeclared},
	{".proto .thrift .fbs", "", "", "* get* set* has* clear* add* mutable* *list *count *builder *client *server *stub *servicer *grpc " +
		"new*client register*server unimplemented*server", lastDeclared},
	{".rb", "", "attr_accessor attr_reader attr_writer attribute belongs_to has_one has_many resource resources t",
		"findby* build* create* *id *ids *changed *was *path *url new*path edit*path", namedBySymbols},
}

// lastDeclared returns the name in "private int count = 0;", "val count: Int", "message Count {" and "rpc Count(".
func lastDeclared(line string) []string {
	end := strings.IndexAny(line, "=;:({")
	if end < 0 || line[end] == '(' && !strings.HasPrefix(line, "rpc ") && !strings.Contains(line, "class ") {
		return nil
	}
	return []string{lastIdent(line[:end])}
}

// namedBySymbols returns the names in `has_many :parts` and `t.string "title"`.
func namedBySymbols(line string) (names []string) {
	for field := range strings.FieldsSeq(line) {
		if name, _ := cutIdent(field[1:]); field[0] == ':' || field[0] == '"' {
			names = append(names, name, strings.TrimSuffix(name, "s"))
		}
	}
	return names
}

// paste is a name that a macro puts together: the start and the end are fixed, and an argument stands between.
type paste struct{ start, end string }

// macroUse is a macro with one argument that it is called with.
type macroUse struct{ macro, with string }

// makings is the state of the search for what makes the missing names.
type makings struct {
	// bases holds, for each maker, the findings by the squashed name that it would make them from.
	bases [len(makers)]map[string][]*finding
	// pastes holds every way to cut a missing name into a paste and an argument.
	pastes    map[paste][]*finding
	arguments map[string]bool
	files     map[string][]*finding

	mu sync.Mutex
	// made holds the place that makes each finding's name: the first by path, so that the order of the workers doesn't show.
	made map[*finding]holder
	// pasted holds the files that have each paste, defined the macros of those files, and called each macro's arguments.
	pasted  map[paste][]holder
	defined map[string][]string
	called  map[macroUse]bool
}

// doubtGenerated turns a missing name into an unclear one if the source has what a build would make it from.
// It reads the files again, so it runs only for a report with such a name.
func (x *index) doubtGenerated(ctx context.Context, open []*finding) error {
	m := newMakings(open)
	if len(m.arguments)+len(m.files) == 0 {
		return nil
	}
	err := inParallel(ctx, len(x.files), func() func(int) {
		r := reader{tree: x.tree}
		return func(i int) { m.read(&r, &x.files[i]) }
	})
	m.applyPastes()
	for f, h := range m.made {
		f.Status, f.Where, f.Note = Unclear, h.where(), "not in the source, but a build or a macro may make it"
	}
	return err
}

func newMakings(open []*finding) *makings {
	m := &makings{
		pastes: map[paste][]*finding{}, arguments: map[string]bool{}, files: map[string][]*finding{},
		made: map[*finding]holder{}, pasted: map[paste][]holder{}, defined: map[string][]string{}, called: map[macroUse]bool{},
	}
	for i := range m.bases {
		m.bases[i] = map[string][]*finding{}
	}
	for _, f := range open {
		switch c := f.clue; {
		case f.Status != Missing:
		case c.kind == KindSymbol || c.kind == KindFrame && f.Where != "":
			m.addName(c.names[0], f)
		case c.kind == KindPath || c.kind == KindFrame:
			m.files[path.Base(c.path)] = append(m.files[path.Base(c.path)], f)
		}
	}
	return m
}

func (m *makings) addName(name string, f *finding) {
	squashed := squash(name)
	for i := range makers {
		for form := range strings.FieldsSeq(makers[i].forms) {
			start, end, _ := strings.Cut(form, "*")
			rest, starts := strings.CutPrefix(squashed, start)
			if base, ends := strings.CutSuffix(rest, end); starts && ends && base != "" {
				m.bases[i][base] = append(m.bases[i][base], f)
			}
		}
	}
	cuts := []int{0}
	for i := 1; i < len(name) && len(cuts) < 2*maxSegments; i++ {
		if name[i] == '_' || name[i-1] == '_' || isUpper(name[i]) && !isUpper(name[i-1]) || isDigit(name[i]) && !isDigit(name[i-1]) {
			cuts = append(cuts, i)
		}
	}
	cuts = append(cuts, len(name))
	for i, from := range cuts {
		for _, to := range cuts[i+1:] {
			if p := (paste{name[:from], name[to:]}); hasLetter(p.start + p.end) {
				m.pastes[p] = append(m.pastes[p], f)
			}
			m.arguments[name[from:to]] = true
		}
	}
}

func (m *makings) read(r *reader, f *file) {
	ext := path.Ext(f.path)
	var apt []int
	for i := range makers {
		if len(m.bases[i]) > 0 && among(ext, makers[i].endings) {
			apt = append(apt, i)
		}
	}
	pastes, builds := len(m.pastes) > 0 && among(ext, pastingEndings), len(m.files) > 0 && isBuildFile(path.Base(f.path))
	if !f.isText || len(apt) == 0 && !pastes && !builds {
		return
	}
	data, _ := r.read(f.path)
	for _, i := range apt {
		if bytes.Contains(data, []byte(makers[i].mark)) {
			m.readDeclarations(i, f, data)
		}
	}
	if pastes {
		m.readPastes(f, data)
	}
	if builds {
		for name := range bytes.FieldsFuncSeq(data, func(r rune) bool { return notIdent(r) && r != '.' && r != '-' }) {
			m.note(m.files[string(name)], holder{file: f})
		}
	}
}

func isBuildFile(base string) bool {
	return hasAnySuffix(base, "akefile", ".am", ".mk", ".cmake", ".gitignore", ".rake", ".gradle") ||
		among(base, "Makefile.in CMakeLists.txt configure.ac meson.build build.rs BUILD.bazel")
}

func (m *makings) readDeclarations(i int, f *file, data []byte) {
	cues, number := bytes.Fields([]byte(makers[i].cues)), 0
	for line := range bytes.Lines(data) {
		number++
		line = bytes.TrimSpace(line[:min(len(line), maxHeading)])
		if len(cues) > 0 && !slices.ContainsFunc(cues, func(cue []byte) bool { return holdsWholeWord(line, string(cue)) }) || isComment(bytes.TrimPrefix(line, []byte("@"))) {
			continue
		}
		for _, name := range makers[i].declares(withoutAnnotations(string(line))) {
			m.note(m.bases[i][squash(name)], holder{file: f, line: number})
		}
	}
}

// withoutAnnotations drops what stands before a declaration in brackets: @Size(max = 9), @property (copy), pub(crate).
func withoutAnnotations(line string) string {
	if _, rest, ok := strings.Cut(line, ") "); ok && (line[0] == '@' || strings.HasPrefix(line, "pub(")) {
		return rest
	}
	return line
}

func (m *makings) note(findings []*finding, h holder) {
	if len(findings) == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range findings {
		if old, ok := m.made[f]; !ok || h.path < old.path || h.path == old.path && h.line < old.line {
			m.made[f] = h
		}
	}
}
