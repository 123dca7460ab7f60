// Package worker is the unprivileged process that reads what strangers wrote: the sandbox's requests and
// packets, the report, the submission and the output of replays. It holds the credentials of the model and
// of the [[mcp]] servers, and no others. Package workermsg lists what it and the supervisor may ask of each other.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/confine"
	"triagebox/internal/httpclient"
	"triagebox/internal/mcpclient"
	"triagebox/internal/report"
	"triagebox/internal/sockets"
	"triagebox/internal/tracker"
	"triagebox/internal/wire"
	"triagebox/internal/worker/parse"
	"triagebox/internal/worker/proxy"
	"triagebox/internal/worker/quiet"
	"triagebox/internal/worker/replay"
	"triagebox/internal/worker/submission"
	"triagebox/internal/worker/tools"
	"triagebox/internal/worker/watch"
	"triagebox/internal/worker/workermsg"
)

// Main is the worker process. It returns when the supervisor leaves, or when any of its parts fails.
func Main(ctx context.Context, sourceDir string) error {
	socket, err := confine.Enter()
	if err != nil {
		return err
	}
	source, err := os.OpenRoot(sourceDir)
	if err != nil {
		return err
	}
	sockets, err := receiveSockets(socket)
	if err != nil {
		return err
	}
	listener, err := net.FileListener(sockets.Proxy)
	if err != nil {
		return err
	}
	conn := wire.New(socket, workermsg.MaxFrame)
	s := &server{supervisor: wire.NewPeer(conn), source: source.FS(), relay: confine.File(workermsg.FileRelay)}
	if s.watcher, err = watch.Start(sockets, s.record); err != nil {
		return err
	}
	s.proxy = proxy.New(s.record)

	stopped := make(chan error, 2)
	go func() { stopped <- s.proxy.Serve(quiet.Listener{Listener: listener}) }()
	go func() { stopped <- s.serve() }()
	select {
	case err = <-stopped:
	case err = <-s.watcher.Failed():
	case <-ctx.Done():
	}
	return err
}

func receiveSockets(supervisor *os.File) (sockets.Set, error) {
	const count = 4
	oob := make([]byte, unix.CmsgSpace(count*4))
	var n int
	raw, err := supervisor.SyscallConn()
	if err == nil {
		waitErr := raw.Read(func(fd uintptr) bool {
			_, n, _, _, err = unix.Recvmsg(int(fd), make([]byte, 1), oob, unix.MSG_CMSG_CLOEXEC)
			return !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR)
		})
		err = cmp.Or(waitErr, err)
	}
	if err != nil {
		return sockets.Set{}, fmt.Errorf("can't receive the gate's sockets: %w", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(oob[:n]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == count {
			file := func(i int) *os.File { return os.NewFile(uintptr(fds[i]), "gate") }
			return sockets.Set{Proxy: file(0), DNSUDP: file(1), DNSTCP: file(2), NFLOG: file(3)}, nil
		}
	}
	return sockets.Set{}, errors.New("the supervisor sent no sockets")
}

// server answers the supervisor, which asks for one thing at a time.
type server struct {
	supervisor *wire.Peer
	source     fs.FS
	watcher    *watch.Watcher
	proxy      *proxy.Server
	// relay leads to the courier that holds an MCP tracker's token.
	relay *os.File

	// These belong to the latest permit. The lease is nil once that is revoked.
	permit   workermsg.Permit
	lease    *proxy.Lease
	gate     *tools.Handler
	receiver *submission.Receiver
	lookup   *lookup
	used     workermsg.Used
	held     []tracker.Call
	// replayOnce is replay for proofs: it makes no run twice.
	replayOnce replay.Func
	files      replay.Files
	// lastLease outlasts its revocation.
	lastLease atomic.Pointer[proxy.Lease]
}

func (s *server) record(r audit.Record) error {
	return wire.SendJSON(s.supervisor.Conn, workermsg.KindRecord, r)
}

// log ignores an error, which the next record or call meets too.
func (s *server) log(line string) { _ = s.supervisor.Send(workermsg.KindLog, []byte(line)) }

func (s *server) serve() error {
	workermsg.Open.Handle(s.supervisor, s.open)
	workermsg.Drain.Handle(s.supervisor, s.drain)
	workermsg.Revoke.Handle(s.supervisor, s.revoke)
	workermsg.Parse.Handle(s.supervisor, parseReport)
	workermsg.Advise.Handle(s.supervisor, s.advise)
	workermsg.Name.Handle(s.supervisor, nameReleases)
	workermsg.Retest.Handle(s.supervisor, s.retest)
	err := s.supervisor.Serve(func(kind wire.Kind, _ []byte) error { return fmt.Errorf("a message of unknown kind %d", kind) })
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func parseReport(_ context.Context, raw report.Raw, _ io.Writer) (workermsg.Parsed, error) {
	r, files, err := parse.Parse(raw)
	if err != nil {
		return workermsg.Parsed{}, err
	}
	parsed := workermsg.Parsed{Report: r, Files: files, ToRead: parse.ToRead(r)}
	if raw.Opened == nil {
		parsed.ToOpen = parse.ToOpen(files)
	}
	return parsed, nil
}

func (s *server) drain(_ context.Context, none workermsg.None, _ io.Writer) (workermsg.None, error) {
	return none, s.watcher.Drain()
}

func (s *server) open(ctx context.Context, p workermsg.Permit, _ io.Writer) (none workermsg.None, err error) {
	if s.lease != nil {
		return none, errors.New("a token is already valid")
	}
	grant := proxy.Grant{
		Token: p.Token, Expires: p.Expires, Audit: s.record, Inference: p.Inference, Key: p.Key,
		Transcript: func(line []byte) error { return s.supervisor.Send(workermsg.KindTranscript, line) },
	}
	switch {
	case p.Inference == nil:
	case p.StubModel:
		grant.Transport = proxy.Stub(p.Inference.API)
		grant.Transcript = func([]byte) error { return nil }
	default:
		if grant.Transport, err = httpclient.TransportOver(p.Settings, quiet.Conn); err != nil {
			return none, err
		}
	}
	s.permit = p
	config := tools.Config{
		ReportID: p.ReportID, Report: p.Report, Audit: s.record,
		Tracker: p.Tracker, Servers: p.Servers, Probe: p.StubTools,
	}
	if p.Tracker != nil && p.Tracker.Relayed {
		config.Relay = mcpclient.NewRelay(s.relay)
	}
	if s.gate, err = tools.New(context.WithoutCancel(ctx), s.receiving(context.WithoutCancel(ctx), config)); err != nil {
		return none, err
	}
	grant.MCP = s.gate
	s.lease, err = s.proxy.Open(grant)
	s.lastLease.Store(s.lease)
	return none, err
}

func (s *server) revoke(context.Context, workermsg.None, io.Writer) (workermsg.Used, error) {
	if s.lease == nil {
		return workermsg.Used{}, errors.New("no token is valid")
	}
	totals := s.lease.Revoke()
	s.held, s.lease = s.gate.Close(), nil
	s.used = workermsg.Used{Requests: totals.Requests, BytesSent: totals.BytesSent, Tokens: totals.Usage, Submitted: s.receiver.Accepted() != nil}
	s.used.Refusal = s.lastLease.Load().LastAnswer().Refusal
	return s.used, s.watcher.Drain()
}
