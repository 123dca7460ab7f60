package source

import (
	"net/url"
	"path"
	"strings"
)

// isProjectPath accepts GROUP/NAME at any depth, with nothing that a URL would read another way.
func isProjectPath(project string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.+"
	for part := range strings.SplitSeq(project, "/") {
		if strings.Trim(part, ".-") == "" || strings.Trim(part, allowed) != "" {
			return false
		}
	}
	return strings.Contains(project, "/")
}

// submoduleProject returns the project that a submodule's URL names on the GitLab at base. The URL is
// never fetched: only the project's path is taken from it.
func submoduleProject(base *url.URL, parent, address string) (project string, ok bool) {
	if strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../") {
		project = path.Join(parent, address)
	} else if project, ok = pathOnInstance(base, address); !ok {
		return "", false
	}
	project = strings.TrimSuffix(strings.Trim(project, "/"), ".git")
	return project, isProjectPath(project)
}

func pathOnInstance(base *url.URL, address string) (string, bool) {
	if !strings.Contains(address, "://") { // git@host:group/name.git
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	u, err := url.Parse(address)
	if err != nil || !strings.EqualFold(u.Hostname(), base.Hostname()) {
		return "", false
	}
	switch u.Scheme {
	case "ssh": // has its own port, and no prefix
		return u.Path, true
	case "http", "https":
		project, under := strings.CutPrefix(u.Path, base.Path+"/")
		return project, under && unusualPort(u) == unusualPort(base)
	}
	return "", false
}

func unusualPort(u *url.URL) string {
	if port := u.Port(); port != "80" && port != "443" {
		return port
	}
	return ""
}
