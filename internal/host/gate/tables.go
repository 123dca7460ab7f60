package gate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/sockets"
)

// otherTables names the tables beyond our two, for IPv4 and IPv6. A listing of the filter table wouldn't
// show a rule in one of those. It runs inside the gate.
func otherTables() (tables [2][]string, err error) {
	if tables, err = nftTables(); err != nil {
		return tables, fmt.Errorf("list the gate's tables: %w", err)
	}
	for i, file := range []string{"ip_tables_names", "ip6_tables_names"} {
		legacy, err := os.ReadFile("/proc/thread-self/net/" + file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return tables, err
		}
		names := slices.Concat(tables[i], strings.Fields(string(legacy)))
		if ours := slices.Index(names, "filter"); ours >= 0 {
			names = slices.Delete(names, ours, ours+1)
		}
		tables[i] = nil
		for _, name := range names {
			tables[i] = append(tables[i], "table "+name)
		}
	}
	return tables, nil
}

func nftTables() (names [2][]string, err error) {
	conn, err := netlink.Dial(unix.NETLINK_NETFILTER, nil)
	if err != nil {
		return names, err
	}
	defer conn.Close()
	messages, err := conn.Execute(netlink.Message{
		Header: netlink.Header{Type: unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_GETTABLE, Flags: netlink.Request | netlink.Dump},
		Data:   []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, 0},
	})
	if errors.Is(err, unix.EINVAL) {
		return names, nil // a kernel without nf_tables
	}
	for _, m := range messages {
		name := unix.ByteSliceToString(sockets.Attribute(m.Data, unix.NFTA_TABLE_NAME))
		switch {
		case name == "":
		case m.Data[0] == unix.NFPROTO_IPV4:
			names[0] = append(names[0], name)
		case m.Data[0] == unix.NFPROTO_IPV6:
			names[1] = append(names[1], name)
		default:
			names[0] = append(names[0], fmt.Sprintf("%s of family %d", name, m.Data[0]))
		}
	}
	return names, err
}
