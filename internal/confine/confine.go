// Package confine runs one of our own roles, the worker or a courier, with as little as it needs.
//
// The parent calls Start, and the role calls Enter before it reads anything. The role then has a uid of
// its own, no capabilities and no way to gain any, a seccomp filter, a cgroup with limits, and a view of
// the host's files that holds only what its Rights list.
//
// A parent without root has no rights to take away. Its role keeps the user's uid and files, and gets the filter.
package confine

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/cgroup"
	"triagebox/internal/policy"
	"triagebox/internal/text"
)

// Rights is what a role may use. The zero value allows only computing, and the descriptors that it inherits.
type Rights struct {
	// UID is its user and group. Zero picks one that no account or sandbox has.
	UID int
	// Network allows IP sockets, and shows the files that name servers and trusted certificates.
	Network bool
	// Programs allows it to start the programs under Read, and shows /dev/null and /dev/urandom.
	Programs bool
	// Read lists absolute paths that it sees where the host has them, read-only. Missing ones are left out.
	Read []string
	// Write is the one directory that it may change. Start gives the directory itself to UID.
	Write string
	// Memory, CPUs and PIDs default to 1 GiB, 2 and 256.
	Memory policy.Size
	CPUs   float64
	PIDs   int64
}

// Command is a role to start.
type Command struct {
	// Args follow "triagebox" in ps. The first names the role.
	Args []string
	// Job is the name of the job that it serves, if any, for its cgroup's name.
	Job string
	Rights
	// Stdin and Stdout are the null device if nil.
	Stdin, Stdout *os.File
	// Files are inherited, for File to return. Never pass a directory: ".." leads out of it.
	Files []*os.File
}

const (
	envRights = "TRIAGEBOX_RIGHTS"
	fdParent  = 3
	// The sandboxes' uids end where these begin. systemd and useradd leave both ranges alone.
	firstUID, uidCount = 0x7800_0000, 1 << 26
)

// Process is a running role.
type Process struct {
	// Socket leads to what Enter returns in the role.
	Socket *os.File
	// Rights has the defaults filled in.
	Rights Rights
	// Cgroup is nil without root.
	Cgroup *cgroup.Group

	cmd    *exec.Cmd
	held   *os.File
	stderr text.Ends
	stop   func() error
}

// Start returns as soon as the process exists. The caller must Stop it.
func Start(c Command) (_ *Process, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("can't start the %s: %w", c.Args[0], err)
		}
	}()
	if os.Getenv(envRights) != "" {
		return nil, errors.New("one confined process can't start another")
	}
	p := &Process{Rights: c.withDefaults(), stderr: text.Ends{Head: 1000}}
	p.stop = sync.OnceValue(p.end)
	rights, err := json.Marshal(p.Rights)
	if err != nil {
		return nil, err
	}
	ours, theirs, err := SocketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p.Socket = ours
	p.cmd = &exec.Cmd{
		Path: "/proc/self/exe", Args: append([]string{"triagebox"}, c.Args...), Dir: "/",
		Env: []string{envRights + "=" + string(rights)}, ExtraFiles: append([]*os.File{theirs}, c.Files...),
		Stderr: &p.stderr, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if c.Stdin != nil {
		p.cmd.Stdin = c.Stdin
	}
	if c.Stdout != nil {
		p.cmd.Stdout = c.Stdout
	}
	if err := p.start(c); err != nil {
		ours.Close()
		return nil, errors.Join(err, p.removeCgroup())
	}
	return p, nil
}

func (r Rights) withDefaults() Rights {
	if r.UID == 0 {
		r.UID = firstUID + rand.N(uidCount)
	}
	if r.Memory == 0 {
		r.Memory = 1024 * policy.MiB
	}
	if r.CPUs == 0 {
		r.CPUs = 2
	}
	if r.PIDs == 0 {
		r.PIDs = 256
	}
	return r
}

func (p *Process) start(c Command) error {
	// Descriptors that we inherited ourselves would otherwise pass on.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("%w: triagebox needs Linux 5.12 or later", os.NewSyscallError("close_range", err))
	}
	if os.Geteuid() != 0 {
		return p.cmd.Start()
	}
	if c.Write != "" {
		if err := os.Lchown(c.Write, p.Rights.UID, p.Rights.UID); err != nil {
			return err
		}
	}
	// As PID 1 of its own namespace it can signal nobody, and takes its children with it.
	p.cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC
	if err := p.makeCgroup(c); err != nil {
		return err
	}
	return p.Cgroup.Start(p.cmd, func() error { return nil })
}

// SocketPair returns two connected sockets that take deadlines, and that Close interrupts.
func SocketPair() (a, b *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return os.NewFile(uintptr(pair[0]), "socket"), os.NewFile(uintptr(pair[1]), "socket"), nil
}

// PID is the process's id, for checks on its rights.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Kill ends the process without waiting for it.
func (p *Process) Kill() {
	if p.Cgroup == nil && p.cmd.Process.Signal(syscall.Signal(0)) == nil { // without root, no PID namespace ends its children
		_ = unix.Kill(-p.PID(), unix.SIGKILL)
	}
	_ = p.cmd.Process.Kill()
}

// Stop ends the process and all that it started, waits for them, and removes the cgroup. It is safe to repeat.
func (p *Process) Stop() error { return p.stop() }

func (p *Process) end() error {
	p.Kill()
	p.Socket.Close()
	_ = p.cmd.Wait() // it was killed
	if p.Cgroup == nil {
		return nil
	}
	if events, _ := p.Cgroup.Events(); events.OOMKills > 0 {
		_, _ = io.WriteString(&p.stderr, "it reached its memory limit of "+p.Rights.Memory.String())
	}
	return p.removeCgroup()
}

// Explain stops the process, and adds to err what is known of why it failed.
func (p *Process) Explain(err error) error {
	_ = p.Stop() // the caller's own Stop reports this
	if words := text.Line(p.stderr.String(), 1000); words != "" {
		return fmt.Errorf("%w: %s", err, words)
	}
	return err
}
