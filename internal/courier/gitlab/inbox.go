package gitlab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/retry"
)

const inboxMarker = markerPrefix + "inbox" + markerSuffix

// KeepInbox makes markdown the content of our one note on tracker.inbox_issue, and returns that issue's address.
func (t *Tracker) KeepInbox(ctx context.Context, markdown string, log func(string)) (string, error) {
	iid := t.policy.Tracker.InboxIssue
	return retrying(ctx, t.policy, log, func() (string, error) {
		issue, err := t.issue(ctx, iid)
		switch {
		case errors.Is(err, errNotFound):
			return "", fmt.Errorf("%s has no issue %d that the token can see: correct tracker.inbox_issue", t.project, iid)
		case err != nil:
			return "", err
		case !issue.Confidential:
			return "", fmt.Errorf("issue %d is not confidential, so the inbox was not posted: turn on its confidentiality, or correct tracker.inbox_issue", iid)
		}
		return issue.WebURL, t.keepInbox(ctx, iid, inboxMarker+"\n\n"+markdown)
	})
}

// keepInbox writes only to a note that GitLab has shown to be internal. Where hosts race, the first note stays.
func (t *Tracker) keepInbox(ctx context.Context, iid int64, body string) error {
	for range maxRounds {
		th, err := t.readThread(ctx, iid, 0)
		switch {
		case err != nil:
			return err
		case len(th.inboxes) == 0:
			err = t.create(ctx, iid, inboxMarker+"\n\n"+placeholderText)
		case len(th.inboxes) > 1:
			err = t.remove(ctx, iid, slices.MaxFunc(th.inboxes, func(a, b *api.Note) int { return int(a.ID - b.ID) }).ID)
		case strings.ReplaceAll(th.inboxes[0].Body, "\r", "") == body: // an edit would fire a webhook
			return nil
		default:
			return t.edit(ctx, iid, th.inboxes[0].ID, body)
		}
		if err != nil {
			return err
		}
	}
	return &retry.Transient{Err: fmt.Errorf("other hosts keep changing the note on issue %d", iid)}
}
