package vminit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
	"triagebox/internal/thread"
)

// The exit codes of a shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// spawn starts a step's command. If the command is at fault, it says so on the step's stderr, and returns
// an exit code in place of a pid.
func (m *machine) spawn(step guestmsg.Step, files [3]*os.File) (pid int, code uint8, err error) {
	args, env, dir := asStrings(step.Args), asStrings(step.Env), string(step.Dir)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		fmt.Fprintf(files[2], "%s: no such directory in the sandbox\n", dir)
		return 0, exitCannotRun, nil
	}
	cgroup, err := m.cgroup.Open(".")
	if err != nil {
		return 0, 0, err
	}
	defer cgroup.Close()
	attributes := &syscall.ProcAttr{
		Dir: dir, Env: append(env, "PWD="+dir), Files: []uintptr{files[0].Fd(), files[1].Fd(), files[2].Fd()},
		Sys: &syscall.SysProcAttr{
			Setsid: true, UseCgroupFD: true, CgroupFD: int(cgroup.Fd()),
			Credential: &syscall.Credential{Uid: inside.UID, Gid: inside.UID},
		},
	}

	// Starting this large binary again to drop privileges would be slow, so a thread drops what it can,
	// starts the command and ends.
	var refusal error
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := confineThread(step.Offline)
		if err == nil {
			program := lookUp(args[0], env, dir)
			if pid, refusal = syscall.ForkExec(program, args, attributes); errors.Is(refusal, unix.ENOEXEC) {
				pid, refusal = syscall.ForkExec("/bin/sh", append([]string{"sh", program}, args[1:]...), attributes)
			}
		}
		done <- err
	}()
	switch err := <-done; {
	case err != nil || refusal == nil:
		return pid, 0, err
	case errors.Is(refusal, fs.ErrNotExist):
		fmt.Fprintf(files[2], "%s: command not found in the sandbox's image\n", args[0])
		return 0, exitNotFound, nil
	default:
		fmt.Fprintf(files[2], "%s: %v\n", args[0], refusal)
		return 0, exitCannotRun, nil
	}
}

func confineThread(offline bool) error {
	if err := unix.Unshare(unix.CLONE_NEWIPC); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if offline {
		if err := errors.Join(unix.Unshare(unix.CLONE_NEWNET), raiseLoopback()); err != nil {
			return fmt.Errorf("leave the network: %w", err)
		}
	}
	if err := thread.ForbidPrivileges(); err != nil {
		return err
	}
	return loadFilter()
}

// lookUp searches the step's PATH. It returns "" for a command that isn't there.
func lookUp(command string, env []string, dir string) string {
	if strings.Contains(command, "/") {
		return command
	}
	for _, variable := range env {
		list, ok := strings.CutPrefix(variable, "PATH=")
		if !ok {
			continue
		}
		for _, place := range filepath.SplitList(list) {
			if !filepath.IsAbs(place) {
				place = filepath.Join(dir, place)
			}
			program := filepath.Join(place, command)
			if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return program
			}
		}
	}
	return ""
}

func asStrings(list [][]byte) []string {
	converted := make([]string, len(list))
	for i, b := range list {
		converted[i] = string(b)
	}
	return converted
}
