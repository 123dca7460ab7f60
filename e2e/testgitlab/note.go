package testgitlab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// maxNoteLength is the most characters that a note holds.
const maxNoteLength = 1_000_000

const parentType = "noteable_type" //nolint:misspell // GitLab's spelling

// Note is a comment on an issue.
type Note struct {
	ID               int64
	Author           *User
	Body             string
	Internal, System bool
	// ReplyTo is the id of the thread's first note, or 0 if this is it.
	ReplyTo int64
	// Edits counts the requests that edited it.
	Edits   int
	Created time.Time
}

// Comment adds a public note by Server.Outsider.
func (i *Issue) Comment(body string) Note {
	return i.AddNote(Note{Author: i.project.server.Outsider, Body: body})
}

// AddNote stores a note as it is given, and runs no quick actions.
func (i *Issue) AddNote(n Note) Note {
	i.project.server.locked(func() { i.store(&n) })
	return n
}

func (i *Issue) store(n *Note) {
	n.ID, n.Created = i.project.server.nextID(), time.Now().UTC()
	i.notes = append(i.notes, n)
	i.touch()
}

// Notes returns every note, oldest first.
func (i *Issue) Notes() (notes []Note) {
	i.project.server.locked(func() {
		for _, n := range i.notes {
			notes = append(notes, *n)
		}
	})
	return notes
}

// NotesBy returns one user's notes, oldest first.
func (i *Issue) NotesBy(u *User) []Note {
	return slices.DeleteFunc(i.Notes(), func(n Note) bool { return n.Author != u })
}

// DeleteNote removes a note.
func (i *Issue) DeleteNote(id int64) { i.project.server.locked(func() { i.remove(id) }) }

func (i *Issue) remove(id int64) {
	i.notes = slices.DeleteFunc(i.notes, func(n *Note) bool { return n.ID == id })
}

func (n *Note) json() object {
	return object{
		"id": n.ID, "body": n.Body, "author": n.Author.json(), "created_at": n.Created, "system": n.System,
		"internal": n.Internal, "confidential": n.Internal, parentType: "Issue",
	}
}

func (n *Note) discussion() string {
	if n.ReplyTo != 0 {
		return fmt.Sprintf("%040x", n.ReplyTo)
	}
	return fmt.Sprintf("%040x", n.ID)
}

func (s *Server) routeNotes() {
	const issue = "/projects/{project}/issues/{iid}"
	s.api("GET", issue+"/notes", func(c *call) {
		var items []object
		for _, n := range c.visibleNotes() {
			items = append(items, n.json())
		}
		c.page(c.sorted(items))
	})
	s.api("POST", issue+"/notes", func(c *call) { c.createNote(nil) })
	s.api("GET", issue+"/notes/{note}", withNote(func(c *call, n *Note) { reply(c.w, http.StatusOK, n.json()) }))
	s.api("PUT", issue+"/notes/{note}", withNote(func(c *call, n *Note) {
		if form, ok := c.noteForm(); ok {
			n.Body = c.issue.runQuickActions(form.Body)
			n.Edits++
			c.issue.touch()
			reply(c.w, http.StatusOK, n.json())
		}
	}))
	s.api("DELETE", issue+"/notes/{note}", withNote(func(c *call, n *Note) {
		c.issue.remove(n.ID)
		c.w.WriteHeader(http.StatusNoContent)
	}))
	s.api("GET", issue+"/discussions", (*call).listDiscussions)
	s.api("POST", issue+"/discussions/{discussion}/notes", func(c *call) {
		for _, n := range c.visibleNotes() {
			if n.discussion() == c.r.PathValue("discussion") {
				c.createNote(n)
				return
			}
		}
		refuse(c.w, http.StatusNotFound, "Discussion Not Found")
	})
}

func (c *call) visibleNotes() []*Note {
	return slices.DeleteFunc(slices.Clone(c.issue.notes), func(n *Note) bool { return n.Internal && c.user.role < Reporter })
}

func withNote(handler func(*call, *Note)) func(*call) {
	return func(c *call) {
		notes := c.visibleNotes()
		switch at := slices.IndexFunc(notes, func(n *Note) bool { return n.ID == c.number("note") }); {
		case at < 0:
			refuse(c.w, http.StatusNotFound, "Not found")
		case c.r.Method != http.MethodGet && notes[at].Author != c.user && c.user.role < Maintainer:
			refuse(c.w, http.StatusForbidden, "Forbidden")
		default:
			handler(c, notes[at])
		}
	}
}

func (c *call) listDiscussions() {
	var items []object
	threads := map[string][]object{}
	for _, n := range c.visibleNotes() {
		threads[n.discussion()] = append(threads[n.discussion()], n.json())
	}
	for _, n := range c.visibleNotes() {
		if thread := threads[n.discussion()]; n.ReplyTo == 0 {
			items = append(items, object{"id": n.discussion(), "individual_note": len(thread) == 1, "notes": thread})
		}
	}
	c.page(items)
}

type noteForm struct {
	Body     string `json:"body"`
	Internal bool   `json:"internal"`
}

func (c *call) noteForm() (form noteForm, ok bool) {
	switch err := json.NewDecoder(c.r.Body).Decode(&form); {
	case err != nil || strings.TrimSpace(form.Body) == "":
		refuse(c.w, http.StatusBadRequest, "Bad request - Note can't be blank")
	case utf8.RuneCountInString(form.Body) > maxNoteLength:
		refuse(c.w, http.StatusBadRequest, "Bad request - Note is too long (maximum is 1000000 characters)")
	default:
		ok = true
	}
	return form, ok
}

// createNote starts a thread, or replies in that of first and takes its visibility.
func (c *call) createNote(first *Note) {
	form, ok := c.noteForm()
	if !ok {
		return
	}
	n := &Note{Author: c.user, Body: c.issue.runQuickActions(form.Body), Internal: form.Internal && c.user.role >= Reporter}
	if first != nil {
		n.ReplyTo, n.Internal = first.ID, first.Internal
	}
	if n.Body == "" {
		reply(c.w, http.StatusAccepted, object{"commands_changes": object{}})
		return
	}
	c.issue.store(n)
	reply(c.w, http.StatusCreated, n.json())
}
