package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"triagebox/e2e/testmodel"
	"triagebox/internal/audit"
	"triagebox/internal/worker/proxy"
	"triagebox/internal/worker/submission"
	mcptools "triagebox/internal/worker/tools"
)

// pipes is a network in memory, on which a test can run on synctest's clock.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func newPipes() *pipes { return &pipes{conns: make(chan net.Conn, 1000), closed: make(chan struct{})} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	p.conns <- far
	return near, nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }

// onFakeTime runs a gate and its model on a clock that jumps whenever everything waits.
func onFakeTime(t *testing.T, settings string, turn testmodel.Turn, test func(*testing.T, *gate, *pipes)) {
	synctest.Test(t, func(t *testing.T) {
		front, back := newPipes(), newPipes()
		turn.Text, turn.Repeat = "ok", true
		model := &testmodel.Server{Model: testmodel.New(turn), URL: "http://model.test"}
		server := &http.Server{Handler: model}
		go func() { _ = server.Serve(back) }()
		t.Cleanup(func() {
			server.Close()
			time.Sleep(time.Minute) // lets closing connections linger
		})
		g := &gate{t: t, api: messages, url: "http://gate.test", model: model, client: &http.Client{Transport: &http.Transport{DialContext: front.dial}}}
		g.serve(front, model.Policy("anthropic")+settings, &http.Transport{DialContext: back.dial})
		test(t, g, front)
	})
}

func pauseFor(d time.Duration, event int) testmodel.Turn {
	return testmodel.Turn{Pause: func(ctx context.Context, at int) {
		if at == event {
			select {
			case <-time.After(d):
			case <-ctx.Done():
			}
		}
	}}
}

func TestLongPausesSurvive(t *testing.T) {
	for event, mode := range []string{`"stream":false`, streamed} {
		onFakeTime(t, "", pauseFor(45*time.Minute, event), func(t *testing.T, g *gate, _ *pipes) {
			if record, _ := g.passed(g.post(messages.body(mode))); record.Usage.Estimated {
				t.Errorf("the call was cut: %+v", record)
			}
		})
	}
}

func TestExpiryCutsACallInFlight(t *testing.T) {
	onFakeTime(t, "", pauseFor(2*time.Hour, 1), func(t *testing.T, g *gate, _ *pipes) {
		reply := g.post(messages.body(streamed))
		if contains(t, reply.body, "expired"); reply.err == nil || !time.Now().Equal(g.grant.Expires) {
			t.Errorf("the stream ended at %v with %v", time.Now(), reply.err)
		}
		contains(t, g.record().Reason, "expired")
		g.refused(g.post(messages.body()), http.StatusUnauthorized, audit.Credentials, "expired")
	})
}

func TestCallsWaitTheirTurnButNotForEver(t *testing.T) {
	// The budget has room for two reservations at a time.
	for _, settings := range []string{"max_parallel = 2", "max_parallel = 9\ntoken_budget = 70000"} {
		onFakeTime(t, settings, pauseFor(20*time.Second, 0), func(t *testing.T, g *gate, _ *pipes) {
			replies := make(chan answer)
			for range 5 {
				go func() { replies <- g.post(messages.body()) }()
			}
			if synctest.Wait(); len(g.model.Requests()) != 2 {
				t.Errorf("%s: %d calls are in flight", settings, len(g.model.Requests()))
			}
			var got []string
			for range 5 {
				reply := <-replies
				got = append(got, fmt.Sprint(reply.status, reply.header["X-Should-Retry"]))
			}
			if want := "200 [],200 [],429 [true],200 [],200 []"; strings.Join(got, ",") != want {
				t.Errorf("%s: got %s, want %s", settings, got, want)
			}
		})
	}
}

func (g *gate) head(length int) string {
	return fmt.Sprintf("POST /v1/messages HTTP/1.1\r\nHost: gate\r\nX-Api-Key: %s\r\nContent-Length: %d\r\n\r\n", g.grant.Token, length)
}

// drip sends the start of a request, and then a byte now and then.
func drip(conn net.Conn, start string) {
	for _, err := io.WriteString(conn, start); err == nil; _, err = io.WriteString(conn, " ") {
		time.Sleep(700 * time.Millisecond)
	}
}

func TestSlowAndOversizedRequestsEndOnTime(t *testing.T) {
	onFakeTime(t, "max_parallel = 1", testmodel.Turn{}, func(t *testing.T, g *gate, front *pipes) {
		for _, row := range []struct {
			text, want string
			within     time.Duration
			records    int
		}{
			{"POST /v1/messages HTTP/1.1\r\nX-Slow: ", "", 10 * time.Second, 0},
			{g.head(1000), "408 Request Timeout", 21 * time.Second, 1},
			{g.head(1 << 40), "inference.max_request_size", time.Second, 1},
			{"POST /v1/messages HTTP/1.1\r\nX-Large: " + strings.Repeat("x", 64<<10), "431 Request Header", time.Second, 0},
		} {
			began := time.Now()
			conn, _ := front.dial(t.Context(), "", "")
			go drip(conn, row.text)
			reply, _ := io.ReadAll(conn)
			if contains(t, reply, row.want); time.Since(began) > row.within || len(g.take()) != row.records {
				t.Errorf("%.40q took %v", row.text, time.Since(began))
			}
		}
		g.stillWorks()
	})
}

func TestASlowMCPRequestEndsOnTime(t *testing.T) {
	onFakeTime(t, "", testmodel.Turn{}, func(t *testing.T, g *gate, front *pipes) {
		mcp, err := mcptools.New(t.Context(), mcptools.Config{ReportID: "1", Receiver: submission.NewReceiver(fstest.MapFS{}, "1"), Audit: g.audit})
		must(t, err)
		defer mcp.Close()
		g.regrant(func(grant *proxy.Grant) { grant.MCP = mcp })
		began := time.Now()
		conn, _ := front.dial(t.Context(), "", "")
		go drip(conn, strings.Replace(g.head(1000), messages.path, "/mcp", 1))
		reply, _ := io.ReadAll(conn)
		if contains(t, reply, "408 Request Timeout"); time.Since(began) > 31*time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
		contains(t, g.record().Reason, "did not arrive within 30s")
	})
}

func TestABodyOfUnknownLengthIsBoundedToo(t *testing.T) {
	g := start(t, messages, `max_request_size = "1KiB"`)
	r := g.request(t.Context(), messages.path, messages.body(`"system":"`+strings.Repeat("x", 2000)+`"`))
	r.ContentLength = -1
	g.refused(g.do(r), http.StatusRequestEntityTooLarge, audit.Network, "inference.max_request_size")
	g.stillWorks()
}

func TestConnectionsAreBounded(t *testing.T) {
	onFakeTime(t, "", testmodel.Turn{}, func(t *testing.T, g *gate, front *pipes) {
		for range 300 {
			_, _ = front.dial(t.Context(), "", "")
		}
		if synctest.Wait(); len(front.conns) != 300-256 {
			t.Errorf("%d connections were accepted", 300-len(front.conns))
		}
		g.stillWorks() // once the silent ones have timed out
	})
}

func TestRevokeDoesNotWaitForAStalledClient(t *testing.T) {
	onFakeTime(t, "", testmodel.Turn{}, func(t *testing.T, g *gate, front *pipes) {
		body := messages.body(streamed)
		for _, text := range []string{g.head(1000), g.head(len(body)) + body} { // one never writes, one never reads
			conn, _ := front.dial(t.Context(), "", "")
			_, err := io.WriteString(conn, text)
			must(t, err)
		}
		synctest.Wait()
		began := time.Now()
		if totals := g.lease.Revoke(); time.Since(began) > time.Second || len(g.take()) != 2 || totals == (proxy.Totals{}) {
			t.Errorf("Revoke took %v, and the totals are %+v", time.Since(began), totals)
		}
	})
}
