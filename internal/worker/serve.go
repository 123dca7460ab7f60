package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"triagebox/internal/advisory"
	"triagebox/internal/audit"
	"triagebox/internal/report"
	"triagebox/internal/wire"
	"triagebox/internal/worker/proxy"
	"triagebox/internal/worker/tools"
	"triagebox/netpolicy"
)

// Main is the worker process. It returns when the supervisor leaves, or when any of its parts fails.
func Main(ctx context.Context, uid int) error {
	source, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", fdSource))
	if err != nil {
		return fmt.Errorf("only a job's supervisor starts the worker: %w", err)
	}
	if err := dropPrivileges(uid); err != nil {
		return err
	}
	sockets, err := receiveSockets()
	if err != nil {
		return err
	}
	listener, err := net.FileListener(sockets.Proxy)
	if err != nil {
		return err
	}
	s := &server{conn: wire.New(os.NewFile(fdSupervisor, "supervisor"), maxFrame), source: source.FS()}
	if s.watcher, err = netpolicy.Watch(sockets, s.record); err != nil {
		return err
	}
	s.proxy = proxy.New(s.record)

	stopped := make(chan error, 2)
	go func() { stopped <- s.proxy.Serve(listener) }()
	go func() { stopped <- s.serve(ctx) }()
	select {
	case err = <-stopped:
	case err = <-s.watcher.Failed():
	case <-ctx.Done():
	}
	return err
}

func receiveSockets() (netpolicy.Sockets, error) {
	const count = 4
	oob := make([]byte, unix.CmsgSpace(count*4))
	_, n, _, _, err := unix.Recvmsg(fdSupervisor, make([]byte, 1), oob, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return netpolicy.Sockets{}, fmt.Errorf("can't receive the gate's sockets: %w", err)
	}
	if messages, _ := unix.ParseSocketControlMessage(oob[:n]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == count {
			file := func(i int) *os.File { return os.NewFile(uintptr(fds[i]), "gate") }
			return netpolicy.Sockets{Proxy: file(0), DNSUDP: file(1), DNSTCP: file(2), NFLOG: file(3)}, nil
		}
	}
	return netpolicy.Sockets{}, errors.New("the supervisor sent no sockets")
}

type server struct {
	conn    *wire.Conn
	source  fs.FS
	watcher *netpolicy.Watcher
	proxy   *proxy.Server

	// These belong to the open grant.
	lease *proxy.Lease
	gate  *tools.Gate
	desk  *advisory.Desk
}

func (s *server) record(r audit.Record) error { return wire.SendJSON(s.conn, kindRecord, r) }

func (s *server) serve(ctx context.Context) error {
	for {
		kind, payload, err := s.conn.Receive()
		if errors.Is(err, io.EOF) {
			return nil
		}
		switch {
		case err != nil:
		case kind == kindOpen:
			err = handle(s, payload, func(g Grant) (struct{}, error) { return struct{}{}, s.open(ctx, g) })
		case kind == kindParse:
			err = handle(s, payload, parse)
		case kind == kindDrain:
			err = handle(s, payload, func(none struct{}) (struct{}, error) { return none, s.watcher.Drain() })
		case kind == kindRevoke:
			err = handle(s, payload, func(struct{}) (Outcome, error) { return s.revoke() })
		default:
			err = fmt.Errorf("a request of unknown kind %d", kind)
		}
		if err != nil {
			return err
		}
	}
}

func handle[Request, Reply any](s *server, payload []byte, f func(Request) (Reply, error)) error {
	var request Request
	if err := json.Unmarshal(payload, &request); err != nil {
		return err
	}
	reply, err := f(request)
	if err != nil {
		return s.conn.Send(kindError, []byte(err.Error()))
	}
	return wire.SendJSON(s.conn, kindReply, reply)
}

func parse(raw report.Raw) (Parsed, error) {
	r, files, err := report.Parse(raw)
	return Parsed{Report: r, Files: files}, err
}

func (s *server) open(ctx context.Context, g Grant) (err error) {
	if s.lease != nil {
		return errors.New("a grant is already open")
	}
	grant := proxy.Grant{
		Token: g.Token, Expires: g.Expires, Audit: s.record, Inference: g.Inference, Key: g.Key,
		Transcript: func(line []byte) error { return s.conn.Send(kindTranscript, line) },
	}
	switch {
	case g.Inference == nil:
	case g.Probe:
		grant.Transport = proxy.Stub(g.Inference.API)
		grant.Transcript = func([]byte) error { return nil }
	default:
		if grant.Transport, err = g.Settings.Transport(); err != nil {
			return err
		}
	}
	s.desk = advisory.NewDesk(s.source, g.ReportID)
	s.gate, err = tools.New(ctx, tools.Config{
		ReportID: g.ReportID, Report: g.Report, Desk: s.desk, Audit: s.record,
		Tracker: g.Tracker, Servers: g.Servers, Probe: g.Probe,
	})
	if err != nil {
		return err
	}
	grant.MCP = s.gate
	s.lease, err = s.proxy.Open(grant)
	return err
}

func (s *server) revoke() (Outcome, error) {
	if s.lease == nil {
		return Outcome{}, errors.New("no grant is open")
	}
	totals := s.lease.Revoke()
	calls := s.gate.Close()
	outcome := Outcome{Totals: totals, Calls: calls, Intake: s.desk.Intake()}
	s.lease, s.gate, s.desk = nil, nil, nil
	return outcome, s.watcher.Drain()
}
