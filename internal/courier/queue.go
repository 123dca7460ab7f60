package courier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/courier/gitlab"
	"triagebox/internal/courier/queue"
	"triagebox/internal/similar"
)

func queueOfFiles(_ context.Context, s *session, q couriermsg.Question) (none couriermsg.None, err error) {
	items, candidates, err := queue.ReadStored(s.in, q.Query != nil)
	if err != nil {
		return none, err
	} else if q.Query == nil {
		return none, queue.NewInbox(items, q.Currency, time.Now()).Write(s.out, q.Format)
	}
	var query similar.Query
	if err := json.Unmarshal(q.Query, &query); err != nil {
		return none, err
	}
	return none, writeClosest(s.out, q.ReportID, query, items, func(id string) ([]similar.Candidate, error) { return candidates[id], nil })
}

func queueOfIssues(ctx context.Context, s *session, to couriermsg.To[couriermsg.Question]) ([]byte, error) {
	t, err := gitlab.New(to.Upstream)
	if err != nil {
		return nil, err
	}
	cache := t.OpenCache(to.Request.Cache)
	if to.Request.Query != nil {
		err = closestIssues(ctx, s, t, cache, to.Request)
	} else {
		err = inboxOfIssues(ctx, s, t, cache, to.Request)
	}
	return cache.Bytes(), err
}

func closestIssues(ctx context.Context, s *session, t *gitlab.Tracker, cache *gitlab.Cache, q couriermsg.Question) error {
	var query similar.Query
	if err := json.Unmarshal(q.Query, &query); err != nil {
		return err
	}
	ctx, cancel := context.WithDeadlineCause(ctx, query.Until, errors.New("the job's time ran out"))
	defer cancel()
	if err := t.Refresh(ctx, cache, q.ReportID, s.log); ctx.Err() != nil {
		return errors.New("this host has not read all issues yet; the next job goes on from here, and `triagebox inbox` reads them all")
	} else if err != nil {
		return err
	}
	return writeClosest(s.out, q.ReportID, query, cache.Items(), func(id string) ([]similar.Candidate, error) {
		flaws, counts, err := t.Flaws(ctx, cache, id, s.log)
		if !counts {
			return nil, err
		}
		return flaws.Candidates(), err
	})
}

func inboxOfIssues(ctx context.Context, s *session, t *gitlab.Tracker, cache *gitlab.Cache, q couriermsg.Question) error {
	if err := t.Refresh(ctx, cache, "", s.log); err != nil {
		return err
	}
	inbox := queue.NewInbox(cache.Items(), q.Currency, time.Now())
	if q.Format != couriermsg.InboxNote {
		return inbox.Write(s.out, q.Format)
	}
	address, err := t.KeepInbox(ctx, inbox.Markdown(), s.log)
	if err == nil {
		_, err = fmt.Fprintf(s.out, "Open reports: %d. The inbox is at %s\n", len(inbox.Reports), address)
	}
	return err
}

func writeClosest(out io.Writer, id string, query similar.Query, all []queue.Item, read queue.Reader) error {
	candidates, err := queue.Closest(id, query, all, read)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(candidates)
}
