package gitlab

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/retry"
)

const (
	maxRounds = 6
	// minSettle is added to the pause after a write that another job may be racing.
	minSettle = 10 * time.Millisecond
)

var errPublic = errors.New("GitLab would make the note public, so nothing of the advisory was sent: " +
	"give the user of tracker.token_file the Reporter role or higher in tracker.project")

// update brings our note to the state that change asks for, and returns the thread as it then is.
// change may run several times, and must leave alone a ledger that it has already changed.
//
// GitLab has no conditional write. The first note is settled by its id, which is exact. An edit that
// may have a rival is read back, after longer than a rival needs between its own read and write, and
// is judged afresh if it was lost.
func (t *Tracker) update(ctx context.Context, iid int64, change func(*ledger) error) (*thread, error) {
	for range maxRounds {
		start := time.Now()
		th, err := t.readThread(ctx, iid, 0)
		if err != nil {
			return nil, err
		}
		if len(th.strays) > 0 {
			if err := t.remove(ctx, iid, th.strays...); err != nil {
				return nil, err
			}
			continue
		}
		if err := change(th.ledger); err != nil {
			return nil, err
		}
		if th.note == nil {
			if err := t.create(ctx, iid, th.ledger.placeholder()); err != nil {
				return nil, err
			}
			continue
		}
		if th.holds(th.ledger) {
			return th, nil
		}
		if err := t.edit(ctx, iid, th.note.ID, th.ledger.body()); err != nil {
			return nil, err
		}
		if len(th.ledger.Runs) == 1 && th.ledger.Runs[0].running(time.Now()) && th.wasPlaceholder() {
			return th, nil // the claim was settled by the note's id
		}
		if err := retry.Pause(ctx, minSettle+2*time.Since(start)); err != nil {
			return nil, err
		}
	}
	return nil, &retry.Transient{Err: fmt.Errorf("other jobs keep changing the note on issue %d", iid)}
}

// create makes a note, and takes it back if GitLab ignored the request to make it internal.
func (t *Tracker) create(ctx context.Context, iid int64, placeholder string) error {
	// Service Receiver mails even a short-lived public note to the reporter, so don't try in vain.
	if role, err := t.role(ctx); err == nil && role <= api.GuestPermissions {
		return errPublic
	}
	options := &api.CreateIssueNoteOptions{Body: &placeholder, Internal: new(true)}
	note, _, err := t.client.Notes.CreateIssueNote(t.project, iid, options, api.WithContext(ctx))
	if err != nil {
		return explain(fmt.Sprintf("add a note to issue %d", iid), err)
	}
	if !isInternal(note) {
		_ = t.remove(ctx, iid, note.ID) // it says nothing, and the next job removes it otherwise
		return errPublic
	}
	return nil
}

// role is the token's role in the project. An administrator who is no member has none.
func (t *Tracker) role(ctx context.Context) (api.AccessLevelValue, error) {
	self, err := t.self(ctx)
	if err != nil {
		return 0, err
	}
	return t.roleOf(ctx, self.ID)
}

func (t *Tracker) roleOf(ctx context.Context, user int64) (api.AccessLevelValue, error) {
	member, _, err := t.client.ProjectMembers.GetInheritedProjectMember(t.project, user, api.WithContext(ctx))
	if err != nil {
		return 0, explain("read a member's role in "+t.project, err)
	}
	return member.AccessLevel, nil
}

func (t *Tracker) edit(ctx context.Context, iid, note int64, body string) error {
	_, _, err := t.client.Notes.UpdateIssueNote(t.project, iid, note, &api.UpdateIssueNoteOptions{Body: &body}, api.WithContext(ctx))
	if err = explain(fmt.Sprintf("edit the note on issue %d", iid), err); errors.Is(err, errNotFound) {
		return &retry.Transient{Err: err} // it lost a race, and another has taken its place
	}
	return err
}

func (t *Tracker) remove(ctx context.Context, iid int64, notes ...int64) error {
	for _, note := range notes {
		_, err := t.client.Notes.DeleteIssueNote(t.project, iid, note, api.WithContext(ctx))
		if err = explain(fmt.Sprintf("remove a spare note from issue %d", iid), err); err != nil && !errors.Is(err, errNotFound) {
			return err
		}
	}
	return nil
}

func (th *thread) wasPlaceholder() bool { return strings.HasSuffix(th.note.Body, placeholderText) }

// holds compares ledgers and not bodies, since GitLab may tidy a note's text.
func (th *thread) holds(l *ledger) bool {
	stored, err := parseLedger(th.note.Body)
	return err == nil && stored.marker() == l.marker()
}
