package gitlab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	api "gitlab.com/gitlab-org/api/client-go/v2"

	"triagebox/internal/courier/queue"
	"triagebox/internal/similar"
	"triagebox/internal/text"
	"triagebox/internal/tracker"
)

const (
	// unsettled is how long after an issue's updated_at its notes may change and leave that as it is. GitLab
	// moves it at most once a minute.
	unsettled = 2 * time.Minute
	// maxUnsettled bounds how many such issues a comparison reads again, newest first.
	maxUnsettled = 10
)

// Cache is what a host remembers of the issues, so that a job reads only those that changed.
type Cache struct {
	// Scope is the version of this format and what the issues were read with. Any other starts afresh.
	Scope string `json:"scope"`
	// Listed is GitLab's time at the last listing whose issues were all read.
	Listed time.Time        `json:"listed"`
	Issues map[int64]cached `json:"issues"`
}

type cached struct {
	queue.Item
	Updated time.Time `json:"updated"`
	// Settled says that any later change moves Updated.
	Settled bool `json:"settled,omitzero"`
}

// OpenCache starts afresh where data is of no use, since GitLab has it all.
func (t *Tracker) OpenCache(data []byte) *Cache {
	scope := "2 " + t.policy.GitLab.URL + "/" + t.project + " " + t.policy.Tracker.RequireLabel
	var c Cache
	if json.Unmarshal(data, &c) != nil || c.Scope != scope || c.Issues == nil {
		c = Cache{Scope: scope, Issues: map[int64]cached{}}
	}
	delete(c.Issues, t.policy.Tracker.InboxIssue)
	return &c
}

// Bytes is nil if a note held what can't be written, such as a year of five digits.
func (c *Cache) Bytes() []byte {
	data, _ := json.Marshal(c)
	return data
}

// Items are in order of arrival.
func (c *Cache) Items() (items []queue.Item) {
	for _, iid := range slices.Sorted(maps.Keys(c.Issues)) {
		items = append(items, c.Issues[iid].Item)
	}
	return items
}

// Refresh reads what has changed. For a report's comparison it lists only the issues that were updated.
// For the inbox, whose report is "", it lists all, as nothing else shows that one was deleted.
func (t *Tracker) Refresh(ctx context.Context, c *Cache, report string, log func(string)) error {
	options := &api.ListProjectIssuesOptions{OrderBy: new("updated_at"), Sort: new("desc")}
	whole := report == "" || c.Listed.IsZero()
	if !whole { // and with any label, to see one taken off
		options.UpdatedAfter = new(c.Listed.Add(-unsettled))
	} else if label := t.policy.Tracker.RequireLabel; label != "" {
		options.Labels = &api.LabelOptions{label}
	}
	issues, now, err := t.listIssues(ctx, options, log)
	if err != nil {
		return err
	}
	listed, again := map[int64]bool{}, 0
	for _, issue := range issues {
		if listed[issue.IID] = true; t.leaveAlone(issue) != "" {
			delete(c.Issues, issue.IID)
			continue
		}
		old, known := c.Issues[issue.IID]
		settled := issue.UpdatedAt != nil && now.Sub(*issue.UpdatedAt) > unsettled
		same := known && issue.UpdatedAt != nil && old.Updated.Equal(*issue.UpdatedAt)
		if same && !old.Settled && !settled && report != "" {
			again++
		}
		if same && (old.Settled && old.Verdict != queue.InProgress || again > maxUnsettled && !settled && old.Verdict != queue.InProgress) {
			continue
		}
		if _, err := t.remember(ctx, c, issue, settled, log); err != nil {
			return err
		}
	}
	if whole {
		maps.DeleteFunc(c.Issues, func(iid int64, _ cached) bool { return !listed[iid] })
	}
	c.Listed = now
	return nil
}

// Flaws reads a report afresh. It returns none for one without advisory.json, and false for one that is
// gone or has lost its label.
func (t *Tracker) Flaws(ctx context.Context, c *Cache, id string, log func(string)) (queue.Flaws, bool, error) {
	iid, _ := tracker.IssueNumber(id)
	issue, err := retrying(ctx, t.policy, log, func() (*api.Issue, error) { return t.issue(ctx, iid) })
	if errors.Is(err, errNotFound) || err == nil && t.leaveAlone(issue) != "" {
		delete(c.Issues, iid)
		return nil, false, nil
	} else if err != nil {
		return nil, false, err
	}
	old := c.Issues[iid]
	flaws, err := t.remember(ctx, c, issue, old.Settled && issue.UpdatedAt != nil && old.Updated.Equal(*issue.UpdatedAt), log)
	return flaws, true, err
}

// remember reads an issue's notes into the cache. One whose notes are damaged or too many spoils only itself.
func (t *Tracker) remember(ctx context.Context, c *Cache, issue *api.Issue, settled bool, log func(string)) (flaws queue.Flaws, err error) {
	th, err := retrying(ctx, t.policy, log, func() (*thread, error) { return t.readThread(ctx, issue.IID, 0) })
	item := queue.Item{
		ID: strconv.FormatInt(issue.IID, 10), Title: text.Line(issue.Title, 200), URL: issue.WebURL, Created: *cmp.Or(issue.CreatedAt, new(time.Time)),
		Closed: issue.State == "closed", Profile: similar.Profile{Words: similar.WordsOf(issue.Title, issue.Description)},
	}
	switch _, damaged := errors.AsType[unreadable](err); {
	case errors.Is(err, errNotFound):
		delete(c.Issues, issue.IID)
		return nil, nil
	case damaged:
		item.Verdict, item.Failure = queue.Failed, err.Error()
	case err != nil:
		return nil, err
	default:
		flaws = th.ledger.describe(&item, time.Now())
	}
	c.Issues[issue.IID] = cached{item, *cmp.Or(issue.UpdatedAt, new(time.Time)), settled}
	return flaws, nil
}

// describe fills in how a report's jobs went, and returns the flaws on the note.
func (l *ledger) describe(item *queue.Item, now time.Time) (flaws queue.Flaws) {
	standing, data := l.standing()
	item.Verdict, item.Cost = cmp.Or(standing.Verdict, queue.Untriaged), l.cost()
	if data != nil {
		flaws = queue.FlawsOf(item.Answer(data))
	}
	for _, k := range l.kept[min(1, len(l.kept)):] {
		var later queue.Item
		theirs := queue.FlawsOf(later.Answer(k.unpack()))
		flaws = item.AddProofs(flaws, &later, theirs)
	}
	for _, r := range l.Runs {
		if !r.running(now) && r.hadReport() {
			item.Jobs = append(item.Jobs, queue.Job{Time: r.Started, Verdict: cmp.Or(r.Verdict, queue.Failed), Cost: r.Cost})
		}
	}
	switch latest := l.last(func(run) bool { return true }); {
	case len(l.Runs) == 0 || latest.hasVerdict():
	case latest.running(now) && item.Verdict == queue.Untriaged:
		item.Verdict = queue.InProgress
	case !latest.running(now):
		if item.Failure = cmp.Or(latest.Failure, "the job was lost"); item.Verdict == queue.Untriaged {
			item.Verdict = queue.Failed
		}
	}
	return flaws
}
