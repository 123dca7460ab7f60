package gate

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/inside"
	"triagebox/internal/netns"
)

const gateLink = "gate0"

// side is one end of the link.
type side struct {
	link, peerMAC string
	sysctls       [][2]string
	// address and peer pick this end's address and the other's.
	address, peer func(family) netip.Addr
	// route sends every other destination on its way.
	route func(h *netlink.Handle, f family, link, loopback netlink.Link) error
}

func gateSide() side {
	return side{
		link: gateLink, peerMAC: inside.SandboxMAC,
		address: func(f family) netip.Addr { return f.gate },
		peer:    func(f family) netip.Addr { return f.sandbox },
		sysctls: [][2]string{
			{"ipv4/ip_forward", "0"}, // a new namespace inherits the host's value
			// With rate limits, most refused UDP attempts would time out rather than fail.
			{"ipv4/icmp_ratemask", "0"},
			{"ipv6/icmp/ratemask", "\n"},
		},
		route: func(h *netlink.Handle, f family, _, loopback netlink.Link) error {
			if err := netns.AddAddress(h, loopback, f.decoy, f.decoy.BitLen()); err != nil {
				return err
			}
			// Every destination is local, so each attempt meets the INPUT chain and is refused at once.
			return h.RouteAdd(&netlink.Route{
				LinkIndex: loopback.Attrs().Index, Dst: f.everywhere(),
				Type: unix.RTN_LOCAL, Scope: netlink.SCOPE_HOST, Table: unix.RT_TABLE_MAIN,
			})
		},
	}
}

func sandboxSide() side {
	return side{
		link: inside.Link, peerMAC: inside.GateMAC,
		address: func(f family) netip.Addr { return f.sandbox },
		peer:    func(f family) netip.Addr { return f.gate },
		// Without ping sockets, ping fails before it sends anything and the attempt leaves no record.
		sysctls: [][2]string{{"ipv4/ping_group_range", "0 2147483647"}},
		route: func(h *netlink.Handle, f family, link, _ netlink.Link) error {
			return h.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Dst: f.everywhere(), Gw: f.gate.AsSlice()})
		},
	}
}

// connect joins the namespaces with a veth pair and configures both ends.
func connect(gate, sandbox netns.Namespace) error {
	if err := gate.Join(sandbox, gateLink, inside.Link, hardwareAddr(inside.GateMAC), hardwareAddr(inside.SandboxMAC)); err != nil {
		return err
	}
	if err := gate.Enter(gateSide().configure); err != nil {
		return err
	}
	return sandbox.Enter(sandboxSide().configure)
}

// configure runs inside the side's namespace.
func (s side) configure() error {
	ipv6 := "ipv6/conf/" + s.link
	// No link-local address and no router discovery: the link should be silent until the job speaks.
	quiet := [][2]string{{ipv6 + "/addr_gen_mode", "1"}, {ipv6 + "/accept_ra", "0"}, {ipv6 + "/disable_ipv6", "0"}}
	for _, kv := range append(quiet, s.sysctls...) {
		err := os.WriteFile("/proc/sys/net/"+kv[0], []byte(kv[1]), 0)
		if errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("%w; the gate needs Linux 5.2 or later, booted without ipv6.disable=1", err)
		} else if err != nil {
			return err
		}
	}
	h, err := netlink.NewHandle(unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer h.Close()
	loopback, err := netns.Raise(h, "lo")
	if err != nil {
		return err
	}
	link, err := netns.Raise(h, s.link)
	if err != nil {
		return err
	}
	for _, f := range families() {
		if err := netns.AddAddress(h, link, s.address(f), f.prefix); err != nil {
			return err
		}
		// The rules drop neighbour discovery.
		err := h.NeighAdd(&netlink.Neigh{
			LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT,
			IP: s.peer(f).AsSlice(), HardwareAddr: hardwareAddr(s.peerMAC),
		})
		if err != nil {
			return fmt.Errorf("add neighbour %s: %w", s.peer(f), err)
		}
		if err := s.route(h, f, link, loopback); err != nil {
			return fmt.Errorf("add the %s route of %s: %w", f.name, s.link, err)
		}
	}
	return nil
}

// hardwareAddr parses one of our own constants.
func hardwareAddr(s string) net.HardwareAddr {
	addr, err := net.ParseMAC(s)
	if err != nil {
		panic(err)
	}
	return addr
}
