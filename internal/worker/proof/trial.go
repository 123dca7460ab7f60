package proof

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"triagebox/internal/advisory"
	"triagebox/internal/worker/replay"
)

// Trial is a reproducer as the host runs it.
type Trial struct {
	Reproducer advisory.Reproducer
	// Commit picks the tree. When it is empty, that is the source under triage.
	Commit string
	// HangAfter is how long a command runs before it counts as a hang, if that is the flaw.
	HangAfter time.Duration
}

// TrialOf returns the trial behind an advisory's reproduction.
func TrialOf(r *advisory.Reproduction) Trial {
	return Trial{Reproducer: r.Reproducer, HangAfter: time.Duration(r.HangSeconds) * time.Second}
}

// Request returns one run of the trial, with no patch.
func (t Trial) Request(purpose string) replay.Request {
	r := replay.Request{Purpose: purpose, Commit: t.Commit, Command: t.Reproducer.Command, Marker: t.Reproducer.Sign, Timeout: t.HangAfter}
	for _, f := range t.Reproducer.Files {
		r.Files = append(r.Files, replay.File{Path: f.Path, Data: []byte(f.Content)})
	}
	return r
}

// Fired says whether a run showed the flaw: it printed the marker or, for a hang, had to be stopped.
func (t Trial) Fired(r replay.Result) bool {
	if t.Reproducer.Hangs {
		return r.Phase == replay.Command && r.TimedOut && !r.OutOfTime
	}
	return r.Phase == replay.Command && r.MarkerSeen
}

// patience is how long to wait for a command that is known to end in the given time.
func patience(took time.Duration) time.Duration {
	return max(10*time.Second, 5*took).Round(time.Second)
}

func reproducerText(r advisory.Reproducer) string {
	var all strings.Builder
	all.WriteString(r.Command)
	for _, f := range r.Files {
		all.WriteString("\n" + f.Content)
	}
	return all.String()
}

// Remember returns a Func that makes one run at a time, and no run twice. A failure is remembered like a
// success, so asking again can't turn a flaky reproducer into a proved one. The repeats of a proof differ
// in their Purpose.
func Remember(run replay.Func) replay.Func {
	var mu sync.Mutex
	known := map[[sha256.Size]byte]replay.Result{}
	return func(ctx context.Context, request replay.Request) replay.Result {
		hash := sha256.New()
		_ = json.NewEncoder(hash).Encode(request) // plain data, into a hash
		key := [sha256.Size]byte(hash.Sum(nil))
		mu.Lock()
		defer mu.Unlock()
		result, found := known[key]
		if !found {
			result = run(ctx, request)
		}
		if _, is := interrupted(result); !is && (result.Completed || ctx.Err() == nil) {
			known[key] = result
		}
		return result
	}
}
