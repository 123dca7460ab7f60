package analysis

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	// systemHeaders come with the compiler.
	systemHeaders = "assert ctype errno fcntl inttypes limits malloc math netdb pthread signal stdarg stdbool stddef stdint stdio stdlib string strings time unistd windows"
	// ownWords are those by which reporters name their files.
	ownWords = "poc exploit exp repro reproducer reproduce trigger payload evil malicious attack attacker harness crash pwn shell webshell backdoor foo demo fake"
)

// addToken files one token as a link, route, path or symbol, and returns the part that counts as prose.
func (e *extraction) addToken(field string, at place) string {
	token := trimToken(field)
	if _, link, ok := strings.Cut(token, "://"); ok {
		return e.addLink(link, at)
	}
	// A backslash parts directories only on the way to a file. Elsewhere it is PHP's namespace, or TeX's command.
	if name, _ := cutLine(strings.ReplaceAll(token, `\`, "/")); isFileName(name) {
		token = strings.ReplaceAll(token, `\`, "/")
	}
	name, line := cutLine(token)
	name, _, asks := strings.Cut(name, "?")
	first, _, nested := strings.Cut(name, "/")
	switch {
	case isMethod(at.previous) && strings.HasPrefix(token, "/"):
		return e.addRoute(token, false, at)
	case isSystemPath(name) && line == 0 && !isCodeExt(path.Ext(name)), isUpload(name), strings.Contains(token, ":/") && !isFileName(name):
	case isFileName(name) && asks:
		return e.addRoute(token, at.code, at)
	case isFileName(name) || isOddPath(name):
		at.code = at.code || strings.HasPrefix(field, "<")
		return e.addFile(token, at)
	case nested && first == "":
		return e.addRoute(token, at.code, at)
	case nested && isPathLike(name):
		return e.addDirectory(token, name, at)
	case strings.Contains(strings.TrimLeft(token, "@"), "@") || strings.HasPrefix(token, "@") && !at.quoted && !at.code:
		return "" // a person
	default:
		e.addSymbols(field, at)
	}
	return field
}

// addDirectory files a package or a directory, and returns its words. A host, an owner and a repository say nothing about where to look.
func (e *extraction) addDirectory(token, name string, at place) string {
	e.add(clue{kind: KindPath, text: name, path: name, guess: true}, at)
	parts := strings.Split(name, "/")
	hosted := strings.Contains(parts[0], ".")
	if at.code || hosted || !isCompound(parts[0]) {
		e.addSymbols(path.Base(token), place{code: true})
	} else { // "read_a/read_b" names two functions
		e.addSymbols(token, at)
	}
	if hosted {
		return strings.Join(parts[min(3, len(parts)):], " ")
	}
	return token
}

// addFile files a path, and returns its words.
func (e *extraction) addFile(token string, at place) string {
	name, line := cutLine(token)
	base, ext := path.Base(name), path.Ext(name)
	nested := strings.Contains(strings.TrimPrefix(name, "./"), "/")
	c := clue{kind: KindPath, text: token, path: name, line: line, stress: 1.5}
	if !nested && line == 0 && namesOwnFile(at) {
		e.own[base] = true
	}
	header := ext == ".h" && (among(stemOf(name), systemHeaders) && !nested || among(path.Dir(name), "sys arpa netinet linux"))
	// "Node.js" and "req.json" are file names only if there is such a file.
	word := !nested && (isUpper(name[0]) && ext == ".js" || !isCodeExt(ext))
	climbs := strings.Contains(strings.TrimPrefix(name, ".../"), "../")
	system := isSystemPath(name) && !strings.HasPrefix(name, "/var/www/") && !strings.HasPrefix(name, "/home/")
	c.guess = at.code || isOwnFile(name) || line == 0 && (header || word || climbs || system)
	if !isCodeExt(ext) && line == 0 {
		c.doubt = "it may be a file of an installation"
	} else if !nested && line == 0 && foreign().made.MatchString(at.text) {
		c.doubt = "it may be the reporter's own file"
	}
	e.add(c, at)
	return strings.TrimSuffix(name, ext)
}

// namesOwnFile says whether the words before a file's name make it the reporter's.
func namesOwnFile(at place) bool {
	made := at.follows(6, "save saved create attached attach attaching attachment upload") && !at.follows(1, "in via")
	return made || at.follows(2, "my our") || at.follows(1, "run running compile") || at.voice == voiceOwn && !isComment([]byte(at.text))
}

// isOwnFile recognises poc.py and /tmp/x/exploit_2.c, but not src/shell.c.
func isOwnFile(name string) bool {
	dir := path.Dir(name)
	if dir != "." && dir != "/" && !isSystemPath(name) || strings.Count(dir, "/") > 3 {
		return false
	}
	for word := range words(stemOf(name)) {
		return among(word, ownWords) || word == "test" || hasAnySuffix(strings.ToLower(stemOf(name)), "poc", "exploit")
	}
	return false
}

// addLink reads a link to a file in a repository, or a request to the application. Links to other sites say nothing.
func (e *extraction) addLink(link string, at place) string {
	host, rest, _ := strings.Cut(link, "/")
	if repository, inRepo, ok := strings.Cut(rest, "/blob/"); ok {
		_, file, _ := strings.Cut(inRepo, "/")
		name, line := cutLine(file)
		name, _, _ = strings.Cut(name, "?")
		if isPathLike(name) || isOddPath(name) {
			repository = path.Base(strings.TrimSuffix(repository, "/-"))
			e.add(clue{kind: KindPath, text: file, path: name, line: line, repository: repository, stress: 1.5, guess: at.code}, at)
		}
		return ""
	}
	labels := strings.Split(strings.TrimPrefix(strings.ToLower(host), "www."), ".")
	has := func(list string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { return among(label, list) })
	}
	switch {
	case strings.Contains(host, "attacker") || has("evil malicious docs doc wiki blog github gitlab forge") || isUpload("/"+rest):
	case strings.ContainsAny(host, ":${") || len(labels) == 1 || !hasLetter(host) || labels[0] == "example" || has("target victim local") || isMethod(at.previous):
		return e.addRoute("/"+rest, at.voice == voiceOwn && !strings.Contains(at.text, "curl "), at)
	case has("example app api") || at.follows(8, "curl") || strings.Contains(rest, "?"):
		e.addRoute("/"+rest, true, at)
	}
	return ""
}

// isUpload recognises GitLab's link to an attachment.
func isUpload(name string) bool {
	_, rest, _ := strings.Cut(name, "/uploads/")
	secret, _, _ := strings.Cut(rest, "/")
	return len(secret) == 32 && strings.Trim(secret, "0123456789abcdef") == ""
}

// cutLine splits "a.go:12:3", "a.php(12" and "a.go#L12-L20" into the name and the first number.
func cutLine(token string) (string, int) {
	if len(token) > 2 && token[1] == ':' && token[2] == '/' { // a drive letter
		token = token[2:]
	}
	i := strings.IndexAny(token, ":#")
	if open := strings.LastIndexByte(token, '('); i < 0 && open > 0 && isCodeExt(path.Ext(token[:open])) {
		i = open
	}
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

func hasKnownExt(name string) bool {
	ext := path.Ext(name)
	return stemOf(name) != "" && (isCodeExt(ext) || isDataExt(ext) || ext == ".md")
}

func isFileName(name string) bool { return isPathLike(name) && hasKnownExt(name) }

// isOddPath recognises a file's path with brackets, spaces or the letters of other languages, such as app/(shop)/[id]/page.tsx.
func isOddPath(name string) bool {
	odd := func(r rune) bool {
		return notIdent(r) && !unicode.IsLetter(r) && !strings.ContainsRune("./-@+~()[]$ ", r)
	}
	opens := strings.IndexByte(name, '(')
	return !isPathLike(name) && hasKnownExt(name) && (strings.Contains(name, "/") || name[0] == '[') && !strings.ContainsFunc(name, odd) &&
		strings.Count(name, "(") == strings.Count(name, ")") && strings.Count(name, "[") == strings.Count(name, "]") &&
		(opens <= 0 || name[opens-1] == '/') && name[0] != '$'
}

// isSystemPath recognises the files that proofs of concept read and write.
func isSystemPath(name string) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimLeft(name, ".~"), "/"), "/")
	return strings.HasPrefix(strings.TrimLeft(name, ".~"), "/") && among(first, "etc tmp proc dev sys bin usr var root home opt mnt run srv Users Windows path")
}

func isMethod(word string) bool { return among(word, "GET POST PUT PATCH DELETE HEAD OPTIONS") }
