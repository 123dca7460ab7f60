package testgitlab

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// object is a JSON object in a reply. Replies are spelled out here, not built from the client
// library's types, so that a wrong field name on either side shows.
type object = map[string]any

// A call is an authenticated API request, with what its path names.
type call struct {
	w       http.ResponseWriter
	r       *http.Request
	user    *User
	project *Project
	issue   *Issue
}

// api adds a route that needs an access token. The handler runs under the server's lock.
func (s *Server) api(method, path string, handler func(*call)) {
	s.routes.HandleFunc(method+" "+prefix+"/api/v4"+path, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		token := cmp.Or(r.Header.Get("Private-Token"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		c := &call{w: w, r: r, user: s.users[token], project: s.project(r.PathValue("project"))}
		if iid := c.number("iid"); c.project != nil && iid > 0 && iid <= int64(len(c.project.issues)) {
			c.issue = c.project.issues[iid-1]
		}
		switch {
		case c.user == nil:
			refuse(w, http.StatusUnauthorized, "Unauthorized")
		case method != http.MethodGet && !slices.Contains(c.user.scopes, "api"):
			reply(w, http.StatusForbidden, object{"error": "insufficient_scope"})
		case r.PathValue("project") != "" && c.project == nil:
			refuse(w, http.StatusNotFound, "Project Not Found")
		case r.PathValue("iid") != "" && c.issue == nil:
			refuse(w, http.StatusNotFound, "Not found")
		default:
			handler(c)
		}
	})
}

func (c *call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.r.PathValue(name), 10, 64)
	return n
}

// page replies with one page of a list: 20 items unless asked, and at most 100.
func (c *call) page(items []object) {
	page, _ := strconv.Atoi(c.r.URL.Query().Get("page"))
	size, _ := strconv.Atoi(c.r.URL.Query().Get("per_page"))
	page, size = max(page, 1), min(cmp.Or(max(size, 0), 20), 100)
	header := c.w.Header()
	header.Set("X-Page", strconv.Itoa(page))
	header.Set("X-Per-Page", strconv.Itoa(size))
	header.Set("X-Total", strconv.Itoa(len(items)))
	if page*size < len(items) {
		header.Set("X-Next-Page", strconv.Itoa(page+1))
	}
	reply(c.w, http.StatusOK, append([]object{}, items[min((page-1)*size, len(items)):min(page*size, len(items))]...))
}

func reply[T object | []object](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, object{"message": fmt.Sprintf("%d %s", status, message)})
}

func (u *User) json() object {
	return object{"id": u.ID, "username": u.Username, "name": u.Username, "bot": strings.HasSuffix(u.Username, "-bot")}
}

func (s *Server) routeAccounts() {
	s.api("GET", "/user", func(c *call) { reply(c.w, http.StatusOK, c.user.json()) })
	s.api("GET", "/personal_access_tokens/self", func(c *call) {
		reply(c.w, http.StatusOK, object{"user_id": c.user.ID, "active": true, "scopes": c.user.scopes, "expires_at": "2099-01-01"})
	})
	s.api("GET", "/projects/{project}", func(c *call) {
		p := c.project
		reply(c.w, http.StatusOK, object{
			"id": p.ID, "path_with_namespace": p.Path, "web_url": p.WebURL, "default_branch": DefaultBranch,
			"visibility": p.settings.Visibility, "public_jobs": p.settings.PublicJobs, "builds_access_level": p.settings.BuildsAccessLevel,
			"ci_pipeline_variables_minimum_override_role": map[bool]string{true: "no_one_allowed", false: "developer"}[p.settings.NoVariables],
		})
	})
	s.api("GET", "/projects/{project}/members/all/{user}", func(c *call) {
		for _, u := range s.users {
			if u.ID == c.number("user") {
				reply(c.w, http.StatusOK, object{"id": u.ID, "username": u.Username, "access_level": u.role})
				return
			}
		}
		refuse(c.w, http.StatusNotFound, "Not found")
	})
}
