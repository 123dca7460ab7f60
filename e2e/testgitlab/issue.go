package testgitlab

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Issue is a confidential issue that Server.Outsider opened.
type Issue struct {
	IID int64
	// ID is IID as text: the report's id.
	ID, WebURL string

	project            *Project
	title, description string
	labels             []string
	closed, public     bool
	created, updated   time.Time
	notes              []*Note
	actions            []string
}

// Issue opens an issue.
func (p *Project) Issue(title, description string, labels ...string) *Issue {
	p.server.mu.Lock()
	defer p.server.mu.Unlock()
	id := strconv.Itoa(len(p.issues) + 1)
	i := &Issue{
		IID: int64(len(p.issues) + 1), ID: id, WebURL: p.WebURL + "/-/issues/" + id,
		project: p, title: title, description: description, labels: labels, created: time.Now().UTC(), updated: time.Now().UTC(),
	}
	p.issues = append(p.issues, i)
	return i
}

// Upload stores a file, and returns the Markdown that links to it.
func (p *Project) Upload(name string, data []byte) string {
	secret := fmt.Sprintf("%x", rand.Text()[:16])
	p.server.locked(func() { p.uploads[secret+"/"+name] = data })
	return fmt.Sprintf("[%s](/uploads/%s/%s)", name, secret, url.PathEscape(name))
}

// Edit replaces the title and the description.
func (i *Issue) Edit(title, description string) {
	i.change(func() { i.title, i.description = title, description })
}

// SetLabels replaces the labels.
func (i *Issue) SetLabels(labels ...string) { i.change(func() { i.labels = labels }) }

// Close closes the issue.
func (i *Issue) Close() { i.change(func() { i.closed = true }) }

// SetPublic turns the issue's confidentiality off or on.
func (i *Issue) SetPublic(public bool) { i.change(func() { i.public = public }) }

func (i *Issue) change(f func()) {
	i.project.server.locked(func() { f(); i.updated = time.Now().UTC() })
}

// touch is what saving a note does: as in GitLab, it moves the issue's time at most once a minute.
func (i *Issue) touch() {
	if time.Since(i.updated) > time.Minute {
		i.updated = time.Now().UTC()
	}
}

// Age moves the times of the project's issues into the past.
func (p *Project) Age(by time.Duration) {
	p.server.locked(func() {
		for _, i := range p.issues {
			i.created, i.updated = i.created.Add(-by), i.updated.Add(-by)
		}
	})
}

// Labels returns the labels.
func (i *Issue) Labels() (labels []string) {
	i.project.server.locked(func() { labels = slices.Clone(i.labels) })
	return labels
}

// State is "opened" or "closed".
func (i *Issue) State() (state string) {
	i.project.server.locked(func() { state = i.state() })
	return state
}

func (i *Issue) state() string {
	if i.closed {
		return "closed"
	}
	return "opened"
}

func (i *Issue) json() object {
	return object{
		"id": i.project.ID*100_000 + i.IID, "iid": i.IID, "project_id": i.project.ID, "title": i.title, "description": i.description,
		"state": i.state(), "labels": append([]string{}, i.labels...), "confidential": !i.public, "web_url": i.WebURL,
		"author": i.project.server.Outsider.json(), "created_at": i.created, "updated_at": i.updated,
	}
}

// Event is the TRIGGER_PAYLOAD of an issue webhook, for an action such as "open", "update" or "close".
func (i *Issue) Event(action string) []byte {
	return i.payload(func(issue object) object {
		issue["action"] = action
		return object{"object_kind": "issue", "event_type": "confidential_issue", "object_attributes": issue}
	})
}

// NoteEvent is the TRIGGER_PAYLOAD of a comment webhook.
func (i *Issue) NoteEvent(n Note) []byte {
	return i.payload(func(issue object) object {
		return object{"object_kind": "note", "event_type": "confidential_note", "issue": issue, "object_attributes": object{
			"id": n.ID, "note": n.Body, parentType: "Issue", "author_id": n.Author.ID, "internal": n.Internal, "system": n.System,
		}}
	})
}

// payload adds the project, and the trigger URL's own parameters: its "id" is not the issue's.
func (i *Issue) payload(build func(issue object) object) []byte {
	p := i.project
	var event object
	p.server.locked(func() { event = build(i.json()) })
	event["project"] = object{"id": p.ID, "path_with_namespace": p.Path, "web_url": p.WebURL}
	event["id"], event["ref"], event["variables"] = "7", DefaultBranch, object{}
	data, err := json.Marshal(event)
	p.server.check(err)
	return data
}

func (s *Server) routeIssues() {
	s.api("GET", "/projects/{project}/issues/{iid}", func(c *call) { reply(c.w, http.StatusOK, c.issue.json()) })
	s.api("GET", "/projects/{project}/issues", func(c *call) {
		query := c.r.URL.Query()
		wanted := strings.FieldsFunc(query.Get("labels"), func(r rune) bool { return r == ',' })
		var items []object
		after, _ := time.Parse(time.RFC3339, query.Get("updated_after"))
		issues := slices.Clone(c.project.issues)
		if query.Get("order_by") == "updated_at" {
			slices.SortStableFunc(issues, func(a, b *Issue) int { return a.updated.Compare(b.updated) })
		}
		for _, i := range issues {
			lacksOne := slices.ContainsFunc(wanted, func(label string) bool { return !slices.Contains(i.labels, label) })
			if !lacksOne && !i.updated.Before(after) && slices.Contains([]string{"", "all", i.state()}, query.Get("state")) {
				items = append(items, i.json())
			}
		}
		c.page(c.sorted(items))
	})
	s.api("GET", "/projects/{project}/uploads/{secret}/{name}", func(c *call) {
		data, ok := c.project.uploads[c.r.PathValue("secret")+"/"+c.r.PathValue("name")]
		if !ok {
			refuse(c.w, http.StatusNotFound, "Not found")
			return
		}
		c.w.Header().Set("Content-Type", "application/octet-stream")
		_, _ = c.w.Write(data)
	})
}

// sorted puts the newest first unless the request says otherwise.
func (c *call) sorted(oldestFirst []object) []object {
	if c.r.URL.Query().Get("sort") != "asc" {
		slices.Reverse(oldestFirst)
	}
	return oldestFirst
}
