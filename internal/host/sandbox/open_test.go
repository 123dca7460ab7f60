package sandbox

import (
	"context"
	"os/exec"
	"sync"
	"testing"
)

// The supervisor runs iptables and git while it opens sandboxes.
func TestOpenWhileOtherGoroutinesFork(t *testing.T) {
	host := newHost(t, onRunc().config(t))
	ctx, stop := context.WithCancel(t.Context())
	var forkers sync.WaitGroup
	defer forkers.Wait()
	defer stop()
	for range 4 {
		forkers.Go(func() {
			for ctx.Err() == nil {
				if err := exec.Command("true").Run(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for range 150 {
		s, err := host.Open(Spec{})
		must(t, err)
		must(t, s.Close())
	}
}
