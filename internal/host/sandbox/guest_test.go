package sandbox

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// guestCommands are what the test binary does as `triagebox guest NAME`.
var guestCommands = map[string]func(args []string) error{
	"dial": func(args []string) error {
		conn, err := net.DialTimeout(args[0], args[1], 20*time.Second)
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		return err
	},
	"loopback": func([]string) error {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err == nil {
			_, err = net.Dial("tcp", listener.Addr().String())
		}
		return err
	},
	"userns": func([]string) error {
		cmd := exec.Command("/bin/true")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
		return cmd.Run()
	},
	"clone3": func([]string) error {
		_, _, errno := unix.Syscall(unix.SYS_CLONE3, 0, 0, 0)
		return errno
	},
	"privileges": func([]string) error {
		var sets [2]unix.CapUserData
		if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
			return err
		}
		noNew, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
		mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
		fmt.Println("capabilities", sets != [2]unix.CapUserData{}, "no_new_privs", noNew, "seccomp", mode)
		return err
	},
	"allocate": func([]string) error {
		memory, err := unix.Mmap(-1, 0, 1<<30, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
		for i := 0; i < len(memory); i += 4096 {
			memory[i] = 1
		}
		return err
	},
}

func guestMain(name string, args []string) int {
	if err := guestCommands[name](args); err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func guest(line string) Step {
	return Step{Args: append([]string{"triagebox", "guest"}, strings.Fields(line)...)}
}
