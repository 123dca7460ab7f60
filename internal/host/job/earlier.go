package job

import (
	"context"
	"errors"
	"io"
	"path/filepath"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/flock"
	"triagebox/internal/host/trackers"
	"triagebox/internal/worker/workermsg"
)

// Earlier names the results that a local job is compared with. A batch holds a lock on each until it is whole.
type Earlier struct {
	Dir string
	IDs []string
}

// closest is the only way for another report into a job. It answers once, after the agent is gone.
func (s *service) closest(ctx context.Context, query []byte, out io.Writer) (none workermsg.None, err error) {
	if !s.journal.cleared || s.compared.Swap(true) {
		return none, errors.New("the host takes no such request at this point of a job")
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.replays, func() { cancel(context.Cause(s.replays)) })()
	q, earlier := couriermsg.Question{ReportID: s.predicate().Report.ID, Query: query}, s.desc.Earlier
	if s.tracker != nil {
		return none, s.tracker.Queue(ctx, q, out)
	}
	for _, id := range earlier.IDs {
		if f, err := flock.Wait(ctx, filepath.Join(earlier.Dir, id), flock.Shared); err == nil {
			flock.Release(f)
		}
	}
	return none, trackers.QueueOfResults(ctx, s.dir.Name(), earlier.Dir, earlier.IDs, q, out)
}
