package testenv

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// PeerUID asks the kernel who made the client's socket of a request over loopback. It returns -1 if that is gone.
func PeerUID(r *http.Request) int {
	client, _ := netip.ParseAddrPort(r.RemoteAddr)
	server, _ := netip.ParseAddrPort(fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)))
	sockets, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(sockets)) {
		const local, remote, state, uid, established = 1, 2, 3, 7, "01"
		f := strings.Fields(line)
		if strings.HasSuffix(f[local], fmt.Sprintf(":%04X", client.Port())) && strings.HasSuffix(f[remote], fmt.Sprintf(":%04X", server.Port())) && f[state] == established {
			n, _ := strconv.Atoi(f[uid])
			return n
		}
	}
	return -1
}
