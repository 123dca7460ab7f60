// Package watch reads the gate's sockets: it serves the DNS sink, and records each packet that the rules refuse.
package watch

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"triagebox/internal/audit"
	"triagebox/internal/sockets"
	"triagebox/internal/worker/flood"
)

const (
	// batch is how many messages one socket may handle before the others get a turn.
	batch = 256
	// longestQueue is more messages than any of the sockets can hold, so Drain ends even in a flood.
	longestQueue = 1 << 16
)

// Watcher serves the DNS sink and records each attempt that the gate refuses.
type Watcher struct {
	log, queries, listener source
	readers                sync.WaitGroup
	failed                 chan error

	// mu is held from reading a message until it is recorded. That is what makes Drain a barrier.
	mu       sync.Mutex
	refusals flood.Counter
	buffer   []byte
	streams  map[*stream]struct{}
	lost     map[string]uint32 // drops already recorded, by kind
	err      error
	closed   bool
}

// source is a socket and the function that handles its next message, or returns EAGAIN.
type source struct {
	file *os.File
	next func(fd int) error
}

// Start begins to record refusals in sink. It needs no privilege, and works on its own copies of the
// sockets.
func Start(s sockets.Set, sink audit.Sink) (*Watcher, error) {
	w := &Watcher{
		failed: make(chan error, 1), buffer: make([]byte, 8<<10),
		refusals: flood.Counter{Sink: sink, Repeats: 1, Group: furtherDestinations},
		streams:  map[*stream]struct{}{}, lost: map[string]uint32{},
	}
	w.log.next, w.queries.next, w.listener.next = w.readLog, w.readQuery, w.acceptStream
	var errs [3]error
	w.log.file, errs[0] = sockets.Duplicate(s.NFLOG)
	w.queries.file, errs[1] = sockets.Duplicate(s.DNSUDP)
	w.listener.file, errs[2] = sockets.Duplicate(s.DNSTCP)
	if err := errors.Join(errs[:]...); err != nil {
		_ = w.Close()
		return nil, fmt.Errorf("watch the gate: %w", err)
	}
	for _, src := range w.sources() {
		w.readers.Go(func() {
			err := w.follow(src)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.fail(err)
		})
	}
	return w, nil
}

// Failed delivers the error that stopped the recording. The job must not go on after it.
func (w *Watcher) Failed() <-chan error { return w.failed }

// Drain returns once every attempt that has reached the gate is in a record. It writes the counts of
// repeated attempts and starts afresh, so the next attempt at any destination is recorded at once.
func (w *Watcher) Drain() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return os.ErrClosed
	}
	for _, src := range w.sources() {
		w.fail(src.empty())
	}
	for s := range w.streams {
		_ = source{s.file, s.read}.empty() // as in serve
		w.fail(s.account())
	}
	w.fail(w.countLost(kindOther, w.log.file))
	w.fail(w.countLost(kindDNS, w.queries.file))
	w.fail(w.refusals.Flush())
	return w.err
}

// Close stops the watcher. Call Drain first to keep the counts.
func (w *Watcher) Close() error {
	w.mu.Lock()
	again := w.closed
	w.closed = true
	files := []*os.File{w.log.file, w.queries.file, w.listener.file}
	var streams []*os.File
	for s := range w.streams {
		streams = append(streams, s.file)
	}
	w.mu.Unlock()
	if again {
		return nil
	}
	var errs []error
	for _, f := range files {
		errs = append(errs, f.Close())
	}
	for _, f := range streams {
		_ = f.Close() // its reader may have been first
	}
	w.readers.Wait()
	return errors.Join(errs...)
}

func (w *Watcher) sources() []source { return []source{w.log, w.queries, w.listener} }

// fail keeps the first error. The caller holds the lock.
func (w *Watcher) fail(err error) {
	if err != nil && w.err == nil && !w.closed {
		w.err = fmt.Errorf("record the gate's refusals: %w", err)
		w.failed <- w.err
	}
}

// follow handles the source's messages as they come, until it fails or is closed.
func (w *Watcher) follow(src source) error {
	raw, err := src.file.SyscallConn()
	for err == nil {
		var handling error
		err = raw.Read(func(fd uintptr) (done bool) {
			w.mu.Lock()
			defer w.mu.Unlock()
			if handling = os.ErrClosed; !w.closed {
				handling = src.handle(int(fd), batch)
			}
			return !errors.Is(handling, unix.EAGAIN)
		})
		if err == nil {
			err = handling
		}
	}
	return err
}

// empty handles whatever is queued.
func (s source) empty() error {
	err := sockets.Control(s.file, func(fd int) error { return s.handle(fd, longestQueue) })
	if errors.Is(err, unix.EAGAIN) {
		return nil
	}
	return err
}

func (s source) handle(fd, limit int) error {
	for range limit {
		// ENOBUFS says that the queue overflowed, which countLost makes up for.
		if err := s.next(fd); err != nil && !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOBUFS) {
			return err
		}
	}
	return nil
}

func (w *Watcher) readLog(fd int) error {
	n, _, err := unix.Recvfrom(fd, w.buffer, unix.MSG_DONTWAIT)
	if err != nil {
		return err
	}
	for _, a := range parseLog(w.buffer[:n]) {
		if err := w.refusals.Add(a.record()); err != nil {
			return err
		}
	}
	return nil
}

// countLost records the attempts that were refused but overflowed the socket's queue.
func (w *Watcher) countLost(kind string, socket *os.File) error {
	total, err := dropped(socket)
	if err != nil {
		return err
	}
	r := attempt{kind, "(too fast to read)"}.record()
	r.Count, w.lost[kind] = int64(total-w.lost[kind]), total
	if r.Count == 0 {
		return nil
	}
	return w.refusals.Add(r)
}

// dropped returns how many messages the kernel has discarded because the socket's queue was full.
func dropped(f *os.File) (uint32, error) {
	var info [unix.SK_MEMINFO_VARS]uint32
	size := uint32(unsafe.Sizeof(info))
	err := sockets.Control(f, func(fd int) error {
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_MEMINFO,
			uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
		if errno != 0 {
			return errno
		}
		return nil
	})
	return info[unix.SK_MEMINFO_DROPS], err
}
