package wire

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
)

const (
	outer Method[string, string] = "outer"
	inner Method[string, int]    = "inner"
)

func pair(t *testing.T) (a, b *Peer, serve func() <-chan error) {
	t.Helper()
	left, right := net.Pipe()
	t.Cleanup(func() { left.Close(); right.Close() })
	a, b = NewPeer(New(left, 1<<20)), NewPeer(New(right, 1<<20))
	return a, b, func() <-chan error {
		stopped := make(chan error, 2)
		for _, p := range []*Peer{a, b} {
			go func() { stopped <- p.Serve(func(Kind, []byte) error { return nil }); left.Close() }()
		}
		return stopped
	}
}

func TestAHandlerCanCallBackAndGetsItsOutputFirst(t *testing.T) {
	a, b, serve := pair(t)
	inner.Handle(a, func(_ context.Context, s string, output io.Writer) (int, error) { return io.WriteString(output, s+s) })
	outer.Handle(b, func(ctx context.Context, s string, _ io.Writer) (string, error) {
		var output strings.Builder
		n, err := inner.Call(ctx, b, s, &output)
		return output.String()[:n], err
	})
	serve()
	if got, err := outer.Call(t.Context(), a, "ab", nil); got != "abab" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestACancelReachesTheHandler(t *testing.T) {
	a, b, serve := pair(t)
	ctx, cancel := context.WithCancel(t.Context())
	outer.Handle(b, func(ctx context.Context, _ string, _ io.Writer) (string, error) {
		cancel()
		<-ctx.Done()
		return "", errors.New("stopped in time")
	})
	serve()
	if _, err := outer.Call(ctx, a, "", nil); err == nil || err.Error() != "stopped in time" {
		t.Errorf("got %v", err)
	}
}

func TestAPeerThatBreaksTheProtocolIsDropped(t *testing.T) {
	for want, send := range map[string]func(*Peer){
		"unknown":       func(p *Peer) { p.send(kindCall, 1, []byte("other\n{}")) },
		"was not made":  func(p *Peer) { p.send(kindReply, 7, nil) },
		"names no call": func(p *Peer) { _ = p.Send(kindCall, nil) },
		"one too many": func(p *Peer) {
			for id := range uint32(maxServed + 1) {
				p.send(kindCall, id, []byte("outer\n\"\""))
			}
		},
	} {
		a, b, serve := pair(t)
		outer.Handle(b, func(context.Context, string, io.Writer) (string, error) { <-t.Context().Done(); return "", nil })
		stopped := serve()
		send(a)
		if err := errors.Join(<-stopped, <-stopped); !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
