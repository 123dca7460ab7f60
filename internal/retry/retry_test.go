package retry

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestDo(t *testing.T) {
	busy := &Transient{Err: errors.New("busy"), RetryAfter: 40 * time.Second}
	final := errors.New("final")
	for name, c := range map[string]struct {
		plan    Plan
		replies []error
	}{
		"passes":               {Plan{For: 100 * time.Second}, []error{busy, busy, nil}},
		"is permanent":         {Plan{For: 100 * time.Second}, []error{busy, final}},
		"outlasts the time":    {Plan{For: 100 * time.Second, Attempts: 9}, []error{busy, busy, busy}},
		"uses up the attempts": {Plan{Attempts: 2}, []error{busy, busy}},
		"outlasts the context": {Plan{For: time.Hour}, []error{busy, busy, busy, busy}},
		"has no plan":          {Plan{}, []error{busy}},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 150*time.Second)
			defer cancel()
			start, attempts := time.Now(), 0
			err := c.plan.Do(ctx, func() error {
				if waited := time.Since(start); waited < time.Duration(attempts)*busy.RetryAfter {
					t.Errorf("%s: attempt %d came after only %s", name, attempts, waited)
				}
				attempts++
				return c.replies[attempts-1]
			})
			if !errors.Is(err, c.replies[len(c.replies)-1]) || attempts != len(c.replies) || ctx.Err() != nil {
				t.Errorf("%s: got %v after %d attempts", name, err, attempts)
			}
		})
	}
}

func TestCancelKeepsBothCauses(t *testing.T) {
	busy, stopped := &Transient{Err: errors.New("busy"), RetryAfter: time.Minute}, errors.New("stopped")
	ctx, cancel := context.WithCancelCause(t.Context())
	err := Plan{For: time.Hour, Log: func(string) { cancel(stopped) }}.Do(ctx, func() error { return busy })
	if !errors.Is(err, stopped) || !errors.Is(err, busy) {
		t.Errorf("got %v", err)
	}
}
