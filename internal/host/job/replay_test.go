package job

import (
	"context"
	"io"
	"strings"
	"testing"

	"triagebox/internal/worker/workermsg"
)

// The service has no job behind it, so reaching for a tree or a sandbox would panic.
func TestAReplayGivenUpWhileItWaitsTouchesNothing(t *testing.T) {
	s := &service{replays: t.Context(), turn: make(chan struct{}, 1)}
	s.turn <- struct{}{}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	end, err := s.replay(ctx, workermsg.Run{Commit: strings.Repeat("a", 40)}, io.Discard)
	if err != nil || end.Problem == "" || len(s.turn) != 1 {
		t.Errorf("got %+v and %v, with %d turns taken", end, err, len(s.turn))
	}
}
