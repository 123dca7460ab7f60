package watch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/inside"
)

const (
	maxStreams     = 64
	maxStreamQuery = 4096
	streamLifetime = 5 * time.Second
)

// answer names what a DNS query asked for, and builds the reply, if it deserves one. The reply is
// always "no such name": some resolvers wait out their timeout after "refused".
func answer(query []byte) (attempt, []byte) {
	var q dns.Msg
	if q.Unpack(query) != nil || q.Response || len(q.Question) == 0 {
		return unreadable(kindDNS), nil
	}
	// Unpack has escaped whatever isn't printable ASCII.
	name := q.Question[0].Name
	if name != "." {
		name = strings.TrimSuffix(name, ".")
	}
	a := attempt{kindDNS, dns.Type(q.Question[0].Qtype).String() + " " + name}
	r := new(dns.Msg).SetRcode(&q, dns.RcodeNameError)
	r.RecursionAvailable = true
	reply, err := r.Pack()
	if err != nil {
		return a, nil
	}
	return a, reply
}

// readQuery serves one datagram.
func (w *Watcher) readQuery(fd int) error {
	n, from, err := unix.Recvfrom(fd, w.buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return err
	}
	a, reply := answer(w.buffer[:n])
	if err := w.refusals.Add(a.record()); err != nil {
		return err
	}
	if reply != nil {
		_ = unix.Sendto(fd, reply, unix.MSG_DONTWAIT, from) // a lost reply only slows the asker
	}
	return nil
}

// acceptStream takes one TCP connection to the sink.
func (w *Watcher) acceptStream(fd int) error {
	conn, _, err := unix.Accept4(fd, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	if errors.Is(err, unix.ECONNABORTED) {
		return w.refusals.Add(bareConnection())
	} else if err != nil {
		return err
	}
	file := os.NewFile(uintptr(conn), "dns stream")
	if len(w.streams) >= maxStreams {
		return errors.Join(w.refusals.Add(bareConnection()), file.Close())
	}
	if err := file.SetReadDeadline(time.Now().Add(streamLifetime)); err != nil {
		return errors.Join(err, file.Close())
	}
	s := &stream{watcher: w, file: file}
	w.streams[s] = struct{}{}
	w.readers.Go(s.serve)
	return nil
}

// bareConnection stands for a connection to the sink that carried no query.
func bareConnection() audit.Record {
	return attempt{kindTCP, fmt.Sprintf("%s:%d", inside.GateIPv4, inside.DNSPort)}.record()
}

// stream is one TCP connection to the sink. The watcher's lock guards it.
type stream struct {
	watcher  *Watcher
	file     *os.File
	pending  []byte
	recorded bool
}

var errStreamEnded = errors.New("the DNS stream has ended")

func (s *stream) serve() {
	w := s.watcher
	_ = w.follow(source{s.file, s.read}) // the peer chooses how a stream ends
	w.mu.Lock()
	w.fail(s.account())
	delete(w.streams, s)
	w.mu.Unlock()
	_ = s.file.Close()
}

// account makes sure that the connection has a record, even if it never asked anything.
func (s *stream) account() error {
	if s.recorded {
		return nil
	}
	s.recorded = true
	return s.watcher.refusals.Add(bareConnection())
}

func (s *stream) read(fd int) error {
	w := s.watcher
	n, _, err := unix.Recvfrom(fd, w.buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return err
	}
	if n == 0 || len(s.pending) > maxStreamQuery {
		return errStreamEnded
	}
	s.pending = append(s.pending, w.buffer[:n]...)
	for len(s.pending) >= 2 {
		end := 2 + int(binary.BigEndian.Uint16(s.pending))
		if end > len(s.pending) {
			break
		}
		a, reply := answer(s.pending[2:end])
		s.pending, s.recorded = s.pending[end:], true
		if err := w.refusals.Add(a.record()); err != nil {
			w.fail(err)
			return err
		}
		if reply == nil {
			return errStreamEnded
		}
		framed := append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)
		_ = unix.Sendto(fd, framed, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, nil) // as for a datagram
	}
	return nil
}
