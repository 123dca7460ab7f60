package courier

import (
	"context"
	"encoding/json"
	"io"
	"time"

	"triagebox/internal/courier/couriermsg"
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
	return none, writeClosest(s.out, q.ReportID, query, items, func(id string) (similar.Candidate, bool, error) { return candidates[id], true, nil })
}

func writeClosest(out io.Writer, id string, query similar.Query, all []queue.Item, read queue.Reader) error {
	candidates, err := queue.Closest(id, query, all, read)
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(candidates)
}
