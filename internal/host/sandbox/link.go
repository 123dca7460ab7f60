package sandbox

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
)

// linkState is the configuration of the sandbox's end of the veth pair.
type linkState struct {
	handle     *netlink.Handle
	link       netlink.Link
	addresses  []netlink.Addr
	neighbours []netlink.Neigh
	routes     []netlink.Route
}

// saveLink reads the configuration that runsc is about to take for its own stack and never give back.
func saveLink(namespacePath string) (*linkState, error) {
	namespace, err := os.Open(namespacePath)
	if err != nil {
		return nil, err
	}
	defer rootfs.CloseAll(namespace)
	handle, err := netlink.NewHandleAt(netns.NsHandle(namespace.Fd()), unix.NETLINK_ROUTE)
	if err != nil {
		return nil, fmt.Errorf("enter the sandbox's network: %w", err)
	}
	s := &linkState{handle: handle}
	if err := s.read(); err != nil {
		handle.Close()
		return nil, fmt.Errorf("read the configuration of %s: %w", inside.Link, err)
	}
	return s, nil
}

func (s *linkState) read() (err error) {
	if s.link, err = s.handle.LinkByName(inside.Link); err != nil {
		return err
	}
	if s.addresses, err = s.handle.AddrList(s.link, netlink.FAMILY_ALL); err != nil {
		return err
	}
	if len(s.addresses) == 0 {
		return errors.New("it has no address, so another step must be using it")
	}
	if s.neighbours, err = s.handle.NeighList(s.link.Attrs().Index, netlink.FAMILY_ALL); err != nil {
		return err
	}
	s.neighbours = slices.DeleteFunc(s.neighbours, func(n netlink.Neigh) bool { return n.State != netlink.NUD_PERMANENT })
	s.routes, err = s.handle.RouteList(s.link, netlink.FAMILY_ALL)
	// The kernel's own routes come back with their addresses.
	s.routes = slices.DeleteFunc(s.routes, func(r netlink.Route) bool { return r.Protocol == unix.RTPROT_KERNEL })
	return err
}

// restore puts the configuration back for the next step.
func (s *linkState) restore() error {
	defer s.handle.Close()
	var errs []error
	for _, address := range s.addresses {
		errs = append(errs, s.handle.AddrReplace(s.link, &netlink.Addr{IPNet: address.IPNet, Flags: unix.IFA_F_NODAD}))
	}
	for _, neighbour := range s.neighbours {
		errs = append(errs, s.handle.NeighSet(&neighbour))
	}
	for _, route := range s.routes {
		errs = append(errs, s.handle.RouteReplace(&route))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("restore the configuration of %s: %w", inside.Link, err)
	}
	return nil
}
