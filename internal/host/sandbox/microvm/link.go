package microvm

import (
	"errors"
	"fmt"
	"os"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
	"triagebox/internal/netns"
)

// tapLink is a guest's cable to the gate: a tap device whose frames are redirected to and from the
// sandbox's end of the veth pair. It is plugged in only while a step that may use the network runs, so
// root in the guest can't put an offline step online.
type tapLink struct {
	namespace, device *os.File
	handle            *netlink.Handle
	tap, veth         netlink.Link
}

func newTapLink(namespace *os.File) (*tapLink, error) {
	l := &tapLink{}
	if err := (netns.Namespace{File: namespace}).Enter(l.make); err != nil {
		l.close()
		return nil, fmt.Errorf("make the guest's network device: %w: the kernel needs the tun module", err)
	}
	return l, nil
}

// make runs in the sandbox's network namespace.
func (l *tapLink) make() (err error) {
	if l.namespace, err = os.Open("/proc/thread-self/ns/net"); err != nil {
		return err
	}
	if l.handle, err = netlink.NewHandle(unix.NETLINK_ROUTE); err != nil {
		return err
	}
	if l.veth, err = l.handle.LinkByName(inside.Link); err != nil {
		return err
	}
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open /dev/net/tun: %w", err)
	}
	l.device = os.NewFile(uintptr(fd), "tap")
	request, err := unix.NewIfreq("tap%d")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI | unix.IFF_VNET_HDR)
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return os.NewSyscallError("TUNSETIFF", err)
	}
	// Or the host's kernel would speak on the tap.
	if err := os.WriteFile("/proc/sys/net/ipv6/conf/"+request.Name()+"/disable_ipv6", []byte("1"), 0); err != nil {
		return err
	}
	l.tap, err = l.handle.LinkByName(request.Name())
	return err
}

func ingress(link netlink.Link) *netlink.Ingress {
	return &netlink.Ingress{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: link.Attrs().Index, Handle: netlink.MakeHandle(0xffff, 0), Parent: netlink.HANDLE_INGRESS}}
}

func (l *tapLink) plug() error {
	err := errors.Join(l.redirect(l.tap, l.veth), l.redirect(l.veth, l.tap))
	if err == nil {
		err = l.handle.LinkSetUp(l.tap)
	}
	if err != nil {
		return fmt.Errorf("connect the guest to the gate: %w: the kernel needs the sch_ingress, cls_u32 and act_mirred modules", err)
	}
	return nil
}

func (l *tapLink) redirect(from, to netlink.Link) error {
	qdisc := ingress(from)
	if err := l.handle.QdiscAdd(qdisc); err != nil {
		return err
	}
	return l.handle.FilterAdd(&netlink.U32{
		FilterAttrs: netlink.FilterAttrs{LinkIndex: qdisc.LinkIndex, Parent: qdisc.Handle, Protocol: unix.ETH_P_ALL},
		Actions:     []netlink.Action{netlink.NewMirredAction(to.Attrs().Index)},
	})
}

func (l *tapLink) unplug() error {
	if err := errors.Join(l.handle.LinkSetDown(l.tap), l.handle.QdiscDel(ingress(l.tap)), l.handle.QdiscDel(ingress(l.veth))); err != nil {
		return fmt.Errorf("disconnect the guest from the gate: %w", err)
	}
	return nil
}

// close removes the tap, once the monitor has gone too.
func (l *tapLink) close() {
	if l.handle != nil {
		l.handle.Close()
	}
	rootfs.CloseAll(l.device, l.namespace)
}
