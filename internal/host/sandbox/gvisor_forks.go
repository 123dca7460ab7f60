package sandbox

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"triagebox/internal/host/sandbox/rootfs"
)

// forkWatch learns whether gVisor's kernel refused a fork. That kernel keeps no count, so runsc is asked
// to trace the results of those system calls to a socket. They decide a message and nothing else.
type forkWatch struct {
	listener *net.UnixListener
	refused  chan bool
}

func (b bundle) traceConfig() string { return b.dir + "/trace.json" }

func watchForks(s *rootfs.Namespace, b bundle) (*forkWatch, error) {
	calls := []int{unix.SYS_CLONE}
	if runtime.GOARCH == "amd64" {
		calls = append(calls, 57, 58) // fork and vfork
	}
	var points []string
	for _, call := range calls {
		points = append(points, fmt.Sprintf(`{"name":"syscall/sysno/%d/exit"}`, call))
	}
	socket := b.dir + "/trace"
	config := fmt.Sprintf(`{"trace_session":{"name":"Default","points":[%s],"sinks":[{"name":"remote","config":{"endpoint":%q,"retries":8}}]}}`, strings.Join(points, ","), socket)
	if err := os.WriteFile(s.Outside(b.traceConfig()), []byte(config), 0o644); err != nil {
		return nil, err
	}
	listener, err := net.ListenUnix("unixpacket", &net.UnixAddr{Name: s.Outside(socket)})
	if err != nil {
		return nil, err
	}
	w := &forkWatch{listener, make(chan bool, 1)}
	go func() { w.refused <- w.read() }()
	return w, nil
}

func (w *forkWatch) read() (refused bool) {
	conn, err := w.listener.Accept()
	if err != nil {
		return false
	}
	defer conn.Close()
	if _, err := conn.Write([]byte{1 << 3, 1}); err != nil { // Handshake{version: 1}
		return false
	}
	for message := make([]byte, 256); ; {
		n, err := conn.Read(message)
		if err != nil {
			return refused
		}
		refused = refused || refusedFork(message[:n])
	}
}

// finish is called once the sandbox has ended.
func (w *forkWatch) finish() bool {
	_ = w.listener.Close()
	select {
	case refused := <-w.refused:
		return refused
	case <-time.After(gracePeriod):
		return false
	}
}

// refusedFork reads a trace message: a header that starts with its own length, then a protocol buffer
// whose field 2 is Exit{result = 1, errorno = 2}.
func refusedFork(message []byte) bool {
	if len(message) < 2 {
		return false
	}
	body := message[min(int(binary.LittleEndian.Uint16(message)), len(message)):]
	const exitField, errnoField = 2<<3 | 2, 2 << 3
	if len(body) < 2 || body[0] != exitField || int(body[1]) > len(body)-2 {
		return false
	}
	return bytes.HasSuffix(body[2:2+int(body[1])], []byte{errnoField, byte(unix.EAGAIN)})
}
