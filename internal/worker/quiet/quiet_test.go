package quiet

import (
	"net"
	"testing"

	"golang.org/x/net/nettest"
)

func TestItBehavesAsAnyConnection(t *testing.T) {
	nettest.TestConn(t, func() (ours, theirs net.Conn, stop func(), err error) {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, nil, err
		}
		defer l.Close()
		if ours, err = net.Dial("tcp", l.Addr().String()); err == nil {
			theirs, err = Listener{l}.Accept()
		}
		return Conn(ours), theirs, func() { ours.Close(); theirs.Close() }, err
	})
}
