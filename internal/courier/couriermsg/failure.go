package couriermsg

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"syscall"
	"time"

	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// ErrNoRef marks a branch, tag or commit that the repository doesn't have.
var ErrNoRef = errors.New("can't tell which commit is meant")

// KnownCauses lists the errors that errors.Is still finds on root's side.
func KnownCauses() []error {
	return []error{
		tracker.ErrNoReport, tracker.ErrNoProof, ErrNoRef,
		context.Canceled, context.DeadlineExceeded, fs.ErrNotExist, fs.ErrPermission, syscall.ENOSPC,
	}
}

// Failure is an error that keeps its kind between processes.
type Failure struct {
	Message string
	// Causes holds the text of each of the known causes that the error wraps.
	Causes          []string      `json:",omitzero"`
	Skip, Transient bool          `json:",omitzero"`
	RetryAfter      time.Duration `json:",omitzero"`
}

func (f *Failure) Error() string { return f.Message }

// Unwrap gives back the kinds that the courier found.
func (f *Failure) Unwrap() []error {
	kinds := slices.DeleteFunc(KnownCauses(), func(cause error) bool { return !slices.Contains(f.Causes, cause.Error()) })
	if f.Skip {
		kinds = append(kinds, &tracker.Skip{Reason: f.Message})
	}
	if f.Transient {
		kinds = append(kinds, &retry.Transient{Err: errors.New(f.Message), RetryAfter: f.RetryAfter})
	}
	return kinds
}
