package analysis

import (
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	maxClues      = 60 // of each kind
	maxClueLength = 300
)

// clue is something in the report that can be looked up.
type clue struct {
	kind, text string
	// guess marks what may be plain prose. It counts if it exists, and is dropped if not.
	guess bool
	// bare marks a symbol that nothing but its spelling sets apart from prose.
	bare bool

	// path and line are set for paths and frames; depth is a frame's distance from the fault.
	path        string
	line, depth int
	// names are identifiers that a file must have. For a symbol or a frame, the
	// first is its own name, and a second is its class or package.
	names []string
	terms []termID
	// needles are the forms in which a route or a quotation may stand in source.
	needles []string
	// block numbers the block that a quoted line is from, starting at 1.
	block int
}

type extraction struct {
	clues []clue
	// prose is the report without its links, whose words would mislead.
	prose string
	// project is the owner and name in the first module path, which much of the code repeats.
	project string
	dropped bool

	seen   map[[2]string]int
	counts map[string]int
}

func extract(text string) *extraction {
	e := &extraction{seen: map[[2]string]int{}, counts: map[string]int{}}
	var prose strings.Builder
	var trace tracer
	fenced, blocks := false, 1
	for line := range strings.Lines(text) {
		text = text[len(line):]
		trimmed := strings.TrimSpace(strings.TrimLeft(line, "> "))
		if strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~") {
			fenced = !fenced
			blocks++
			continue
		}
		if function, ok := trace.read(trimmed); ok || opensFrame(trimmed, text) {
			prose.WriteString(function + "\n")
			continue
		}
		block := fenced || strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")
		if block {
			e.addCode(trimmed, blocks)
		} else if trimmed != "" {
			blocks++
		}
		// Odd pieces are between backticks.
		for i, piece := range strings.Split(trimmed, "`") {
			quoted := i%2 == 1 && !block
			if quoted {
				e.addCode(piece, 0)
			}
			fields := strings.FieldsFunc(piece, separatesTokens)
			for j, field := range fields {
				at := place{code: block || quoted && len(fields) > 1, quoted: quoted && len(fields) == 1}
				if j > 0 {
					at.previous = fields[j-1]
				}
				if j+1 < len(fields) {
					at.next = fields[j+1]
				}
				prose.WriteString(e.addToken(field, at) + " ")
			}
		}
		prose.WriteString("\n")
	}
	for _, frame := range trace.found {
		e.add(frame)
	}
	e.prose = prose.String()
	project := strings.ToLower(strings.Join(strings.FieldsFunc(e.project, notIdent), " "))
	e.clues = slices.DeleteFunc(e.clues, func(c clue) bool {
		isProject := c.bare && strings.Contains(" "+project+" ", " "+strings.ToLower(c.text)+" ")
		if isProject {
			e.project += " " + c.text
		}
		return isProject
	})
	return e
}

func separatesTokens(r rune) bool {
	return r <= ' ' || r > '~' || strings.ContainsRune(`"',;|[]`, r)
}

func (e *extraction) add(c clue) {
	key := [2]string{c.kind, c.text}
	if i, ok := e.seen[key]; ok {
		e.clues[i].guess = e.clues[i].guess && c.guess
		e.clues[i].bare = e.clues[i].bare && c.bare
		return
	}
	// Guesses have their own allowance, so that they can't crowd out the rest.
	allowance := c.kind + strconv.FormatBool(c.guess)
	if len(c.text) > maxClueLength {
		return
	}
	if e.counts[allowance] >= maxClues {
		e.dropped = e.dropped || !c.guess
		return
	}
	e.counts[allowance]++
	e.seen[key] = len(e.clues)
	e.clues = append(e.clues, c)
}

// place is where a token stands.
type place struct {
	previous, next string
	// code is set within a longer quotation, which may be the reporter's own program;
	// quoted when the token stands alone between backticks.
	code, quoted bool
}

// addToken files one token as a link, route, path or symbol, and returns the part that counts as prose.
func (e *extraction) addToken(field string, at place) string {
	token := strings.TrimRight(strings.TrimLeft(field, "(<*"), ".:!?)>*")
	if _, link, ok := strings.Cut(token, "://"); ok {
		return e.addLink(link)
	}
	token = strings.ReplaceAll(token, `\`, "/")
	name, line := cutLine(token)
	first, _, nested := strings.Cut(name, "/")
	switch {
	case isMethod(at.previous) && strings.HasPrefix(token, "/"):
		return e.addRoute(token, false)
	case isFileName(name) && !strings.Contains(name, "../") && !isSystemPath(name):
		// "Node.js" and "req.json" are file names only if there is such a file.
		guess := at.code || !nested && line == 0 && (isUpper(name[0]) && path.Ext(name) == ".js" || !isCodeExt(path.Ext(name)))
		e.add(clue{kind: KindPath, text: token, path: name, line: line, guess: guess})
		return strings.TrimSuffix(name, path.Ext(name))
	case nested && first == "" && !isSystemPath(name):
		return e.addRoute(token, at.code)
	case nested && isPathLike(name):
		// A package or a directory. Its host, owner and repository say nothing about where to look.
		e.add(clue{kind: KindPath, text: name, path: name, guess: true})
		e.addSymbols(path.Base(token), place{code: true})
		if strings.Contains(first, ".") {
			parts := strings.Split(name, "/")
			if e.project == "" {
				e.project = strings.Join(parts[1:min(3, len(parts))], " ")
			}
			return strings.Join(parts[min(3, len(parts)):], " ")
		}
	default:
		e.addSymbols(field, at)
	}
	return field
}

// addLink reads a link to a file in a repository, or a request to the application.
func (e *extraction) addLink(link string) string {
	host, rest, _ := strings.Cut(link, "/")
	if _, inRepo, ok := strings.Cut(rest, "/blob/"); ok {
		_, file, _ := strings.Cut(inRepo, "/")
		name, line := cutLine(file)
		name, _, _ = strings.Cut(name, "?")
		if isPathLike(name) {
			e.add(clue{kind: KindPath, text: file, path: name, line: line})
		}
		return ""
	}
	if strings.ContainsAny(host, ":$") || host == "localhost" || strings.Contains(host, "example") || strings.Contains(host, "target") {
		return e.addRoute("/"+rest, false)
	}
	e.addRoute("/"+rest, true)
	return ""
}

// cutLine splits "a.go:12:3" and "a.go#L12-L20" into the name and the first number.
func cutLine(token string) (string, int) {
	if len(token) > 2 && token[1] == ':' && token[2] == '/' { // a drive letter
		token = token[2:]
	}
	i := strings.IndexAny(token, ":#")
	if i < 0 {
		return token, 0
	}
	number := strings.TrimPrefix(token[i+1:], "L")
	if end := strings.IndexFunc(number, func(r rune) bool { return r < '0' || r > '9' }); end >= 0 {
		number = number[:end]
	}
	line, _ := strconv.Atoi(number)
	return token[:i], line
}

func isPathLike(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool { return notIdent(r) && !strings.ContainsRune("./-@+~", r) })
}

func isFileName(name string) bool {
	ext := path.Ext(name)
	return isPathLike(name) && stemOf(name) != "" && (isCodeExt(ext) || isDataExt(ext) || ext == ".md")
}

// isSystemPath recognises the files that proofs of concept read and write.
func isSystemPath(name string) bool {
	return slices.ContainsFunc([]string{"/etc/", "/tmp/", "/proc/", "/dev/", "/sys/", "/bin/", "/usr/", "/var/", "/root/"},
		func(prefix string) bool { return strings.HasPrefix(name+"/", prefix) })
}

func isMethod(word string) bool {
	return slices.Contains([]string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"}, word)
}
