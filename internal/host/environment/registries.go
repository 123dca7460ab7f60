package environment

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/confine"
	"triagebox/internal/host/gate"
	"triagebox/internal/policy"
	"triagebox/internal/sockets"
	"triagebox/internal/text"
	"triagebox/internal/upstream"
	"triagebox/internal/wire"
	"triagebox/internal/worker/workermsg"
)

// workerPatience is how long the worker has for its last records.
const workerPatience = 30 * time.Second

// withRegistries runs fetch behind a gate and a worker of its own, which serve only the policy's
// registries. It fails unless every request was recorded.
func (m *Maker) withRegistries(ctx context.Context, fetch func(ctx context.Context, network *os.File) error) error {
	var registries []workermsg.Registry
	for _, r := range m.Policy.Registries {
		token, tokenErr := policy.ReadSecret(r.TokenFile)
		settings, err := upstream.Load(r.Connection)
		if err := cmp.Or(tokenErr, err); err != nil {
			return err
		}
		registries = append(registries, workermsg.Registry{Registry: r, Token: token, Settings: settings})
	}
	g, err := gate.Open(ctx)
	if err != nil {
		return err
	}
	defer g.Close()
	s := g.Sockets()
	worker, err := confine.Start(confine.Command{
		Args: []string{workermsg.RegistryCommand}, Job: m.Job, Rights: confine.Rights{Network: true}, Files: []*os.File{s.Proxy, s.DNSUDP, s.DNSTCP, s.NFLOG},
	})
	if err != nil {
		return err
	}
	defer func() { _ = worker.Stop() }() // gc removes a cgroup that stays
	conn := wire.New(worker.Socket, 1<<20)
	if err := wire.SendJSON(conn, workermsg.KindRegistries, registries); err != nil {
		return worker.Explain(err)
	}
	ctx, stop := context.WithCancel(ctx)
	recorded, refusal := make(chan error), ""
	go func() {
		err := m.record(conn, &refusal)
		stop()
		recorded <- err
	}()
	err = fetch(ctx, g.Sandbox())
	_ = sockets.Control(worker.Socket, func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) })
	patience := workerPatience
	if ctx.Err() != nil {
		patience = 2 * time.Second
	}
	_ = worker.Socket.SetDeadline(time.Now().Add(patience))
	if err := <-recorded; err != nil {
		return worker.Explain(fmt.Errorf("the worker that serves the registries stopped (%w)", err))
	}
	if err != nil && refusal != "" { // a client shows only the status
		err = fmt.Errorf("%w (the gate's last refusal: %s)", err, text.Line(refusal, 250))
	}
	return err
}

func (m *Maker) record(conn *wire.Conn, refusal *string) error {
	for shown := 0; ; {
		var r audit.Record
		kind, payload, err := conn.Receive()
		if err != nil || kind == workermsg.KindAllRecorded {
			return err
		}
		err = json.Unmarshal(payload, &r)
		r.Origin = audit.Fetch
		if err := errors.Join(err, m.Record(r)); err != nil {
			return err
		}
		if r.Decision == audit.Deny && strings.HasPrefix(r.Target, "GET "+workermsg.RegistryPath) {
			*refusal = r.Reason
		}
		if r.Decision == audit.Deny && shown < 10 {
			shown++
			m.Log("fetch: refused %.300q: %.400q", r.Target, r.Reason)
		}
	}
}
