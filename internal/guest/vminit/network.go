package vminit

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
)

// connect gives the guest the addresses that the gate expects at the other end of its link.
func (m *machine) connect(b guestmsg.Boot) error {
	if err := raiseLoopback(); err != nil || !b.Network {
		return err
	}
	link, err := netlink.LinkByName(inside.Link)
	if err != nil {
		return fmt.Errorf("find %s: %w", inside.Link, err)
	}
	gateMAC, err := net.ParseMAC(inside.GateMAC)
	errs := []error{
		err,
		// The link stays silent until the job speaks, and ping is sent, so that the gate can record it.
		write(m.sysctl, "net/ipv6/conf/"+inside.Link+"/addr_gen_mode", "1"),
		write(m.sysctl, "net/ipv6/conf/"+inside.Link+"/accept_ra", "0"),
		write(m.sysctl, "net/ipv4/ping_group_range", "0 2147483647"),
		netlink.LinkSetUp(link),
	}
	for gate, own := range map[string]*net.IPNet{
		inside.GateIPv4: {IP: net.ParseIP(inside.SandboxIPv4), Mask: net.CIDRMask(inside.PrefixIPv4, 32)},
		inside.GateIPv6: {IP: net.ParseIP(inside.SandboxIPv6), Mask: net.CIDRMask(inside.PrefixIPv6, 128)},
	} {
		index := link.Attrs().Index
		errs = append(errs,
			netlink.AddrAdd(link, &netlink.Addr{IPNet: own, Flags: unix.IFA_F_NODAD}),
			netlink.NeighAdd(&netlink.Neigh{LinkIndex: index, State: netlink.NUD_PERMANENT, IP: net.ParseIP(gate), HardwareAddr: gateMAC}),
			netlink.RouteAdd(&netlink.Route{LinkIndex: index, Gw: net.ParseIP(gate)}))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("configure %s: %w", inside.Link, err)
	}
	return nil
}

// raiseLoopback acts on the calling thread's network namespace, where the loopback is always link 1.
func raiseLoopback() error {
	return netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: 1}})
}
