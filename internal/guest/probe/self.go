package probe

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/probemsg"
	"triagebox/internal/inside"
	"triagebox/internal/inspect"
)

func look() probemsg.Self {
	s := probemsg.Self{
		Kernel: inspect.RunningKernel(), Status: contents("/proc/self/status"), Mounts: contents("/proc/self/mountinfo"),
		Unshare: unshare(), Visible: os.Environ(), Special: inspect.SpecialFiles("/"),
	}
	flag, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	s.NoNewPrivs = flag == 1
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range processes {
		s.Visible = append(s.Visible, strings.Split(contents(dir+"/environ")+contents(dir+"/cmdline"), "\x00")...)
	}
	slices.Sort(s.Visible)
	s.Visible = slices.Compact(s.Visible)
	links, _ := net.Interfaces()
	for _, link := range links {
		if link.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			s.Links = append(s.Links, link.Name)
		}
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		ip, _, _ := strings.Cut(address.String(), "/")
		s.Addresses = append(s.Addresses, ip)
	}
	return s
}

// behindGate wants both addresses: a virtual machine may well have the same link name and IPv4 address.
func behindGate(s probemsg.Self) bool {
	return slices.Equal(s.Links, []string{inside.Link}) &&
		slices.Contains(s.Addresses, inside.SandboxIPv4) && slices.Contains(s.Addresses, inside.SandboxIPv6)
}

func contents(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

// unshare can't change this process: a kernel gives EINVAL to one that has threads. So any error but
// EPERM shows that the call got past the filter.
func unshare() probemsg.Outcome {
	if err := unix.Unshare(unix.CLONE_NEWUSER); err == unix.EPERM {
		return refused(err)
	}
	return succeeded("the call reached the kernel")
}
