package confine

import (
	"os"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// allowedCalls are what Go's runtime, git and its libraries need for files, memory, threads, time and the
// sockets that they already have. Without fchmodat2, new kernels act as those before 6.6, so tests notice a need for it.
var allowedCalls = [...]uint32{
	unix.SYS_READ, unix.SYS_WRITE, unix.SYS_READV, unix.SYS_WRITEV, unix.SYS_PREAD64, unix.SYS_PWRITE64, unix.SYS_LSEEK,
	unix.SYS_OPENAT, unix.SYS_OPENAT2, unix.SYS_CLOSE, unix.SYS_CLOSE_RANGE, unix.SYS_DUP, unix.SYS_DUP3, unix.SYS_PIPE2,
	unix.SYS_FCNTL, unix.SYS_FLOCK, unix.SYS_FSYNC, unix.SYS_FDATASYNC, unix.SYS_SYNCFS, unix.SYS_FTRUNCATE, unix.SYS_FALLOCATE,
	unix.SYS_FSTAT, unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_STATFS, unix.SYS_FSTATFS, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2,
	unix.SYS_GETDENTS64, unix.SYS_READLINKAT, unix.SYS_GETCWD, unix.SYS_CHDIR, unix.SYS_FCHDIR, unix.SYS_UMASK,
	unix.SYS_MKDIRAT, unix.SYS_UNLINKAT, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_LINKAT, unix.SYS_SYMLINKAT,
	unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHOWN, unix.SYS_FCHOWNAT, unix.SYS_UTIMENSAT,
	unix.SYS_COPY_FILE_RANGE, unix.SYS_SENDFILE,

	unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MREMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE, unix.SYS_BRK,
	unix.SYS_FUTEX, unix.SYS_SCHED_YIELD, unix.SYS_SCHED_GETAFFINITY, unix.SYS_SET_TID_ADDRESS, unix.SYS_SET_ROBUST_LIST, unix.SYS_RSEQ,
	unix.SYS_EXIT, unix.SYS_EXIT_GROUP, unix.SYS_RESTART_SYSCALL, unix.SYS_PRLIMIT64, unix.SYS_GETRANDOM, unix.SYS_UNAME, unix.SYS_SYSINFO,
	unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_TGKILL,
	unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_GETUID, unix.SYS_GETEUID, unix.SYS_GETGID, unix.SYS_GETEGID,
	unix.SYS_CLOCK_GETTIME, unix.SYS_CLOCK_GETRES, unix.SYS_GETTIMEOFDAY, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SETITIMER,

	unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EPOLL_PWAIT, unix.SYS_EVENTFD2, unix.SYS_PPOLL, unix.SYS_PSELECT6,
	unix.SYS_ACCEPT4, unix.SYS_SHUTDOWN, unix.SYS_GETSOCKNAME, unix.SYS_GETPEERNAME, unix.SYS_GETSOCKOPT, unix.SYS_SETSOCKOPT,
	unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_SENDMMSG, unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_RECVMMSG,
}

// programCalls start other programs, and wait for them.
var programCalls = [...]uint32{
	unix.SYS_EXECVE, unix.SYS_WAIT4, unix.SYS_WAITID, unix.SYS_KILL, unix.SYS_SETPGID, unix.SYS_GETPGID,
	unix.SYS_PIDFD_OPEN, unix.SYS_PIDFD_SEND_SIGNAL, unix.SYS_IOCTL,
}

// Offsets in struct seccomp_data, on a little-endian machine.
const callNumber, callArchitecture, callArgument0, callArgument1, callArgument2 = 0, 4, 16, 24, 32

// A filter is a seccomp program.
type filter []unix.SockFilter

func (f filter) load(offset uint32) filter {
	return append(f, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset})
}

func (f filter) answer(verdict uint32) filter {
	return append(f, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: verdict})
}

// when runs then, which must end with an answer, if the loaded word passes the test.
func (f filter) when(test uint16, operand uint32, then filter) filter {
	return append(append(f, unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: operand, Jf: uint8(len(then))}), then...)
}

// newFilter answers every call that it doesn't list with ENOSYS, on which libraries fall back to older ones.
func newFilter(r Rights) filter {
	const (
		allow, refuse = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
		equals        = unix.BPF_JEQ
		namespaces    = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
			unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
	)
	allowed, refused := filter{}.answer(allow), filter{}.answer(refuse)
	f := filter{}.load(callArchitecture)
	f = append(f, unix.SockFilter{Code: unix.BPF_JMP | equals | unix.BPF_K, K: architecture, Jt: 1}).answer(unix.SECCOMP_RET_KILL_PROCESS)
	f = f.load(callNumber)
	f = f.when(equals, unix.SYS_CLONE, filter{}.load(callArgument0).when(unix.BPF_JSET, namespaces, refused).answer(allow))
	// A datagram pair could be pointed at one of the host's abstract sockets.
	const stream = unix.SOCK_STREAM
	pairs := filter{}.load(callArgument1).when(unix.BPF_JSET, 0xf&^stream, refused).answer(allow)
	f = f.when(equals, unix.SYS_SOCKETPAIR, pairs)
	// Without a capability, the only character device that can be made is an overlay's mark for a deleted file.
	f = f.when(equals, unix.SYS_MKNODAT, filter{}.load(callArgument2).when(equals, unix.S_IFCHR, allowed).answer(refuse))
	calls := slices.Concat(allowedCalls[:], olderCalls[:])
	if r.Network {
		families := filter{}.load(callArgument0).when(equals, unix.AF_INET, allowed).when(equals, unix.AF_INET6, allowed)
		f = f.when(equals, unix.SYS_SOCKET, families.answer(refuse))
		calls = append(calls, unix.SYS_CONNECT, unix.SYS_BIND) // Go binds to learn whether the host has IPv6
	}
	if r.Programs {
		calls = append(calls, programCalls[:]...)
	}
	for _, call := range calls {
		f = f.when(equals, call, allowed)
	}
	return f.answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
}

// loadFilter gives every thread the filter, and with it no-new-privileges.
func loadFilter(r Rights) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	f := newFilter(r)
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	const everyThread = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, everyThread, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return os.NewSyscallError("seccomp", errno)
	}
	return nil
}
