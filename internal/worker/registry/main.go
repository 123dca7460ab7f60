package registry

import (
	"encoding/json"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"triagebox/internal/audit"
	"triagebox/internal/confine"
	"triagebox/internal/sockets"
	"triagebox/internal/wire"
	"triagebox/internal/worker/watch"
	"triagebox/internal/worker/workermsg"
)

const maxConnections = 64

// Main is the worker of one fetch. When the supervisor has no more to say, it writes its last records.
func Main() error {
	socket, err := confine.Enter()
	if err != nil {
		return err
	}
	conn := wire.New(socket, workermsg.MaxFrame)
	record := func(r audit.Record) error { return wire.SendJSON(conn, workermsg.KindRecord, r) }
	var registries []workermsg.Registry
	_, request, err := conn.Receive()
	if err := errors.Join(err, json.Unmarshal(request, &registries)); err != nil {
		return err
	}
	proxy, err := New(registries, record)
	if err != nil {
		return err
	}
	gate := sockets.Set{Proxy: confine.File(0), DNSUDP: confine.File(1), DNSTCP: confine.File(2), NFLOG: confine.File(3)}
	watcher, err := watch.Start(gate, record)
	if err != nil {
		return err
	}
	listener, err := net.FileListener(gate.Proxy)
	if err != nil {
		return err
	}
	var serving sync.RWMutex
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			serving.RLock()
			defer serving.RUnlock()
			proxy.ServeHTTP(w, r)
		}),
		DisableGeneralOptionsHandler: true, MaxHeaderBytes: 32 << 10, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 10 * time.Second,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	stopped := make(chan error, 2)
	go func() { stopped <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	go func() {
		_, _, _ = conn.Receive()
		stopped <- nil
	}()
	select {
	case err = <-stopped:
	case err = <-watcher.Failed():
	}
	_ = server.Close()
	serving.Lock() // each request has its record
	defer serving.Unlock()
	if err := errors.Join(err, proxy.Flush(), watcher.Drain()); err != nil {
		return err
	}
	return conn.Send(workermsg.KindAllRecorded, nil)
}
