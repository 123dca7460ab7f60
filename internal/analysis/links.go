package analysis

import (
	"path"
	"slices"
	"strings"
)

// cutScheme returns a link from its host on. Reports also write them without a scheme.
func cutScheme(token string) (link string, ok bool) {
	if _, link, ok = strings.Cut(token, "://"); ok {
		return link, true
	}
	link = strings.TrimPrefix(token, "//")
	host, _, ok := strings.Cut(link, "/")
	return link, ok && strings.Contains(strings.Trim(host, "."), ".") &&
		(link != token || strings.HasPrefix(host, "www.") || hasAnySuffix(host, ".com", ".org") && strings.HasSuffix(token, ".html"))
}

// addLink reads a link to a file in a repository, or a request to the application. Links to other sites say nothing.
func (e *extraction) addLink(link string, at place) string {
	host, rest, _ := strings.Cut(link, "/")
	if repository, inRepo, ok := cutRepository(host, rest); ok {
		_, file, _ := strings.Cut(inRepo, "/")
		file = strings.NewReplacer("%5B", "[", "%5D", "]", "%28", "(", "%29", ")", "%20", " ", "%40", "@", "%24", "$").Replace(file)
		name, line := cutLine(file)
		name, _, _ = strings.Cut(name, "?")
		if isPathLike(name) || isOddPath(name) {
			repository = path.Base(strings.TrimSuffix(repository, "/-"))
			e.linked = repository
			e.add(clue{kind: KindPath, text: file, path: name, line: line, repository: repository, stress: 1.5, guess: at.code}, at)
		}
		return ""
	}
	labels := strings.Split(strings.TrimPrefix(strings.ToLower(host), "www."), ".")
	has := func(list string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { return among(label, list) })
	}
	switch {
	case containsAny(strings.ToLower(host), "attacker|vps") || has("evil malicious burpcollaborator oastify ngrok docs doc wiki blog github gitlab forge") || isUpload("/"+rest):
	case strings.ContainsAny(host, ":${") || len(labels) == 1 || !hasLetter(host) || labels[0] == "example" || has("target victim local") || isMethod(at.previous),
		has("example") && containsAny(rest, ".php|.jsp|.aspx"):
		return e.addRoute("/"+rest, at.voice == voiceOwn && !strings.Contains(at.text, "curl "), at)
	case has("example app api") || at.follows(8, "curl") || strings.Contains(rest, "?"):
		e.addRoute("/"+rest, true, at)
	}
	return ""
}

// cutRepository splits a link to a file into the repository's path, and the revision with the file's.
func cutRepository(host, rest string) (repository, inRepo string, ok bool) {
	if parts := strings.SplitN(strings.Replace(rest, "/refs/heads/", "/", 1), "/", 3); host == "raw.githubusercontent.com" && len(parts) == 3 {
		return parts[1], parts[2], true
	}
	for _, view := range [...]string{"/blob/", "/blame/", "/tree/"} {
		repository, inRepo, ok = strings.Cut(rest, view)
		if name, _ := cutLine(inRepo); ok && (view == "/blob/" || isCodeExt(path.Ext(name))) {
			return repository, inRepo, true
		}
	}
	return "", "", false
}

// isUpload recognises GitLab's link to an attachment.
func isUpload(name string) bool {
	_, rest, _ := strings.Cut(name, "/uploads/")
	secret, _, _ := strings.Cut(rest, "/")
	return len(secret) == 32 && strings.Trim(secret, "0123456789abcdef") == ""
}
