package job

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/host/errand"
	"triagebox/internal/text"
	"triagebox/internal/wire"
	"triagebox/internal/worker/workermsg"
)

// service answers the worker's requests during one part of a job. At any other time they are refused.
type service struct {
	*loaded
	// replays ends the runs of this part.
	replays context.Context
	// turn holds a token while a replay runs, so that each has the job's CPUs to itself.
	turn chan struct{}
	// busy is held for reading by each request, and writing by whatever changes the journal.
	busy     sync.RWMutex
	writing  sync.Mutex
	compared atomic.Bool
}

// offerService lists all that the worker may ask.
func (w *worker) offerService() {
	offer(w, workermsg.Replay, (*service).replay)
	offer(w, workermsg.Tree, (*service).readTree)
	offer(w, workermsg.History, (*service).history)
	offer(w, workermsg.Observe, (*service).observe)
	offer(w, workermsg.Keep, (*service).keep)
	offer(w, workermsg.Closest, (*service).closest)
}

func offer[In, Out any](w *worker, method wire.Method[In, Out], f func(*service, context.Context, In, io.Writer) (Out, error)) {
	method.Handle(w.peer, func(ctx context.Context, request In, output io.Writer) (reply Out, err error) {
		s := w.service.Load()
		if s == nil || !s.busy.TryRLock() {
			return reply, errors.New("the host takes no such request at this point of a job")
		}
		defer s.busy.RUnlock()
		return f(s, ctx, request, output)
	})
}

// serveWorker answers the worker until stop is called, which waits for the requests under way. Replays end
// with ctx.
func (l *loaded) serveWorker(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	s := &service{loaded: l, replays: ctx, turn: make(chan struct{}, 1)}
	l.worker.service.Store(s)
	return func() {
		cancel()
		s.busy.Lock() // for good
	}
}

func (s *service) observe(context.Context, workermsg.None, io.Writer) (workermsg.Observed, error) {
	observed := workermsg.Observed{Unread: s.reading.unread(), Notices: s.notices, Cost: s.records.cost()}
	observed.Refused, observed.Unlisted = s.records.refusals()
	if cause := context.Cause(s.replays); s.journal.cleared && isCancel(cause) {
		observed.Notices = append(slices.Clone(s.notices), withheldNotice(cause))
	}
	return observed, nil
}

func withheldNotice(cause error) string {
	return "This advisory was not posted: " + text.Line(cause.Error(), 200)
}

// keep is the only way for an advisory into the job's results and its delivery.
func (s *service) keep(_ context.Context, a workermsg.Advisory, _ io.Writer) (none workermsg.None, err error) {
	for name := range a.Files {
		if !slices.Contains(workermsg.Files(), name) {
			return none, fmt.Errorf("%.64q is no file of an advisory", name)
		}
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	a.Verdict, a.Severity, a.Summary = text.Line(a.Verdict, 32), text.Line(a.Severity, 32), text.Line(a.Summary, 2000)
	for _, line := range []*string{&a.Top.Headline, &a.Top.Ref, &a.Top.Severity, &a.Top.Reason, &a.Top.Checks, &a.Top.NextStep} {
		*line = text.Line(*line, 1000)
	}
	if s.journal.advisory == nil { // the first one says that the job is about to end
		if errand.Prepare(couriermsg.DrawPage, errand.Options{Job: s.dir.Name()}); s.tracker != nil {
			s.tracker.PrepareQueue()
		}
	}
	s.journal.advisory = &a
	if err := s.checkpoint(); err != nil {
		return none, err
	}
	return none, s.dir.syncJournal()
}
