package gitlab

import (
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"slices"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/report"
)

// A thread is an issue's notes, sorted by whose they are.
type thread struct {
	// comments are the public ones that fit in a report, and omitted counts the rest.
	comments      []report.Comment
	size, omitted int
	// digest covers the comments that fit.
	digest hash.Hash

	// note is ours, or nil. ledger is its content, or empty.
	note   *api.Note
	ledger *ledger
	// strays are notes of ours that a race or a low role left over.
	strays []int64
	// commands are the internal notes of others that read as one, whoever wrote them.
	commands []command
	// replies holds the marker of each reply of ours.
	replies []string
	// inboxes are our internal notes that hold the queue.
	inboxes []*api.Note
}

// unreadable marks a fault of one issue's notes, and not of GitLab.
type unreadable struct{ error }

// readThread reads all notes. room is how many bytes of comments the report can take.
func (t *Tracker) readThread(ctx context.Context, iid int64, room int) (*thread, error) {
	self, err := t.self(ctx)
	if err != nil {
		return nil, err
	}
	th := &thread{digest: sha256.New(), ledger: &ledger{Version: ledgerVersion}}
	options := &api.ListIssueNotesOptions{ListOptions: api.ListOptions{PerPage: pageSize}, OrderBy: new("created_at"), Sort: new("asc")}
	for range maxPages {
		notes, response, err := t.client.Notes.ListIssueNotes(t.project, iid, options, api.WithContext(ctx))
		if err != nil {
			return nil, explain(fmt.Sprintf("read the notes of issue %d of %s", iid, t.project), err)
		}
		for _, n := range notes {
			if err := th.add(n, self, room); err != nil {
				return nil, unreadable{fmt.Errorf("issue %d: %w", iid, err)}
			}
		}
		if options.Page = response.NextPage; options.Page == 0 {
			return th, nil
		}
	}
	return nil, unreadable{fmt.Errorf("issue %d has more than %d notes, which is the most that a job reads: file the report as a new issue", iid, maxPages*pageSize)}
}

// isInternal also takes the flag's former name.
func isInternal(n *api.Note) bool {
	return n.Internal || n.Confidential //nolint:staticcheck // a note that is private under either name must never reach a job
}

// add trusts a marker only in a note by the token's own user: anyone can type one.
func (th *thread) add(n *api.Note, self *api.User, room int) error {
	mine := n.Author.ID == self.ID
	switch isLedger := mine && strings.HasPrefix(n.Body, ledgerPrefix); {
	case n.System:
	case isLedger && isInternal(n):
		return th.addLedger(n)
	case isLedger:
		th.strays = append(th.strays, n.ID)
	case mine && isInternal(n) && strings.HasPrefix(n.Body, inboxMarker):
		th.inboxes = append(th.inboxes, n)
	case mine && (self.Bot || strings.HasPrefix(n.Body, markerPrefix)):
		marker, _, _ := strings.Cut(n.Body, "\n")
		th.replies = append(th.replies, marker)
	case !isInternal(n):
		th.addComment(n, room)
	case !mine:
		th.addCommand(n)
	}
	return nil
}

// addLedger picks among several notes by a rule that every host applies alike: one with an advisory,
// and then the lowest id.
func (th *thread) addLedger(n *api.Note) error {
	l, err := parseLedger(n.Body)
	if err != nil {
		return err
	}
	if th.note != nil {
		has, had := len(l.kept) > 0, len(th.ledger.kept) > 0
		if wins := has && !had || has == had && n.ID < th.note.ID; !wins {
			n, l, th.note, th.ledger = th.note, th.ledger, n, l
		}
		// Offset paging can show a note twice.
		if th.note.ID != n.ID && !slices.Contains(th.strays, th.note.ID) {
			th.strays = append(th.strays, th.note.ID)
		}
	}
	th.note, th.ledger = n, l
	return nil
}

func (th *thread) addCommand(n *api.Note) {
	// Offset paging can show a note twice.
	if rest, ok := cutCommand(n.Body); ok && !slices.ContainsFunc(th.commands, func(c command) bool { return c.note == n.ID }) {
		c := parseCommand(rest)
		c.note, c.author = n.ID, n.Author
		th.commands = append(th.commands, c)
	}
}

func (th *thread) addComment(n *api.Note, room int) {
	if len(th.comments) == report.MaxComments || th.size+len(n.Body) > room {
		th.omitted++
		return
	}
	c := report.Comment{Author: n.Author.Username, Body: n.Body}
	if n.CreatedAt != nil {
		c.Time = *n.CreatedAt
	}
	th.comments, th.size = append(th.comments, c), th.size+len(n.Body)
	th.digest.Write(fmt.Appendf(nil, "%d %d %s", n.Author.ID, len(n.Body), n.Body))
}
