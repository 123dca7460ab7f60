// Package retry is the one loop that tries again after a failure that may pass. The caller says which
// failures those are, by wrapping them in a *Transient.
package retry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Transient wraps a failure that may pass.
type Transient struct {
	Err error
	// RetryAfter is the pause that the server asked for, if any.
	RetryAfter time.Duration
}

func (t *Transient) Error() string { return t.Err.Error() }
func (t *Transient) Unwrap() error { return t.Err }

// Plan says how long to keep trying. With neither For nor Attempts, there is one attempt.
type Plan struct {
	// For is the time within which every pause must end.
	For time.Duration
	// Attempts is the most attempts to make.
	Attempts int
	// First bounds the first pause, and is 100 ms unless set. Pauses double, up to 150 times that.
	First time.Duration
	// Log, if set, is told of each pause.
	Log func(string)
}

// Do calls attempt until it returns anything but a *Transient, or the plan is used up. It never comes
// back sooner than a server asked, and starts no pause that would outlast ctx's deadline.
func (p Plan) Do(ctx context.Context, attempt func() error) error {
	start, first := time.Now(), cmp.Or(p.First, 100*time.Millisecond)
	for made, step := 1, first; ; made, step = made+1, min(2*step, 150*first) {
		err := attempt()
		transient, ok := errors.AsType[*Transient](err)
		if !ok || made == p.Attempts {
			return err
		}
		// The random part keeps jobs that failed together from coming back together.
		pause := max(transient.RetryAfter, step/2) + rand.N(step/2+1)
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < pause {
			return err
		}
		if (p.For > 0 || p.Attempts <= 0) && time.Since(start)+pause > p.For {
			return err
		}
		if p.Log != nil && ctx.Err() == nil {
			p.Log(fmt.Sprintf("%v; trying again in %s", err, pause.Round(10*time.Millisecond)))
		}
		if stopped := Pause(ctx, pause); stopped != nil {
			return fmt.Errorf("%w, after: %w", stopped, err)
		}
	}
}

// Pause waits. If ctx ends first, it returns the cause.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
