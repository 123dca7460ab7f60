package job

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"syscall"

	"triagebox/internal/gitref"
	"triagebox/internal/text"
	"triagebox/internal/worker/workermsg"
)

// maxSaved bounds the advisory.json of a retest.
const maxSaved = 32 << 20

// Retest makes a job replay a saved advisory.json on its source, in place of a triage: the one at ReportFile,
// or else the one that the tracker keeps.
type Retest struct {
	// More are further refs to try.
	More []string
}

// readSaved passes on bytes, which only the worker parses. Whoever can write to the results could aim a link at a credential.
func readSaved(name string) ([]byte, error) {
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxSaved {
		return nil, Refuse("%s must be a regular file of at most %d MiB: name the results of a triage", name, maxSaved>>20)
	}
	return io.ReadAll(io.LimitReader(f, maxSaved))
}

// retest runs no script, and issues no token.
func (l *loaded) retest(ctx context.Context) error {
	request := workermsg.RetestRequest{Job: l.permit().Job, Saved: l.saved, Until: l.deadline}
	request.Refs = []gitref.Named{{Ref: cmp.Or(l.past.Ref, "the directory"), Commit: l.snapshot.Commit}}
	replays, cancel := context.WithDeadlineCause(ctx, l.deadline, l.timedOut())
	defer cancel()
	for _, ref := range cmp.Or(l.desc.Retest, &Retest{}).More {
		tree, err := l.repository.Tree(replays, ref, false)
		if err != nil {
			return err
		}
		request.Refs = append(request.Refs, gitref.Named{Ref: ref, Commit: tree.Commit})
	}
	if err := l.checkRules(ctx); err != nil {
		return err
	}
	done, err := askWithReplays(ctx, replays, l, workermsg.Retest, request)
	if err != nil && ctx.Err() == nil && l.healthy.Err() == nil {
		return Refuse("can't retest the saved advisory: %v", err)
	} else if err != nil || l.journal.advisory == nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the retest has no result: %w", err))
	}
	l.predicate().Report.ID = cmp.Or(l.desc.ReportID, text.Line(done.ReportID, 256))
	if l.log.Printf("retest: %s", l.journal.advisory.Summary); l.tracker == nil && !done.Passed {
		l.notPassed = Refuse("the retest did not pass. %s", l.journal.advisory.Summary)
	}
	return context.Cause(ctx)
}
