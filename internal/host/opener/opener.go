// Package opener opens files of this host for a courier, which has no right to. It reads none of them.
package opener

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/dirstack"
)

// Serve returns the socket over which a courier may read what lies below tops, any of which may be nil.
// No link is followed, and the paths in skip are absent. Serving lasts until stop, which closes tops.
func Serve(tops []*os.Root, skip []string) (socket *os.File, stop func(), err error) {
	// Comparing inodes also matches a path that was given through a link or a bind mount.
	var hidden []fs.FileInfo
	for _, name := range skip {
		if info, err := os.Stat(name); err == nil {
			hidden = append(hidden, info)
		}
	}
	stacks := map[couriermsg.Top]*dirstack.Stack{}
	for i, top := range tops {
		if top != nil {
			s := dirstack.New(top)
			s.Hide = func(info fs.FileInfo) bool {
				return slices.ContainsFunc(hidden, func(h fs.FileInfo) bool { return os.SameFile(h, info) })
			}
			stacks[couriermsg.Top(i)] = s
		}
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		request := make([]byte, 2*unix.PathMax)
		for more := true; more; {
			more = answer(pair[0], request, stacks)
		}
	}()
	socket = os.NewFile(uintptr(pair[1]), "opener")
	return socket, func() {
		_ = unix.Shutdown(pair[0], unix.SHUT_RDWR)
		<-done
		_, _ = unix.Close(pair[0]), socket.Close()
		for top, s := range stacks {
			s.Close()
			_ = tops[top].Close()
		}
	}, nil
}

// answer serves one request, and says whether more may follow.
func answer(socket int, request []byte, stacks map[couriermsg.Top]*dirstack.Stack) bool {
	n, err := unix.Read(socket, request)
	if n < 1 {
		return errors.Is(err, unix.EINTR)
	}
	var rights []byte
	errno := syscall.ENOENT
	if s := stacks[couriermsg.Top(request[0])]; s != nil {
		if f, err := open(s, string(request[1:n])); err == nil {
			defer f.Close()
			errno, rights = 0, unix.UnixRights(int(f.Fd()))
		} else if !errors.As(err, &errno) {
			errno = syscall.ELOOP // a link that leads out
		}
	}
	return unix.Sendmsg(socket, []byte{byte(errno)}, rights, nil, unix.MSG_NOSIGNAL) == nil
}

// open gives a directory as a listing, since its descriptor would lead to all that is above it too.
func open(s *dirstack.Stack, name string) (*os.File, error) {
	f, info, err := s.Open(name)
	if err != nil || !info.IsDir() {
		return f, err
	}
	defer f.Close()
	infos, err := f.Readdir(0)
	if err != nil {
		return nil, err
	}
	var entries []couriermsg.Entry
	for _, info := range slices.DeleteFunc(infos, s.Hide) {
		entry := couriermsg.Entry{Name: []byte(info.Name()), Mode: info.Mode(), Size: info.Size()}
		if info.Mode()&fs.ModeSymlink != 0 {
			target := make([]byte, unix.PathMax)
			n, err := unix.Readlinkat(int(f.Fd()), info.Name(), target)
			if err != nil {
				return nil, err
			}
			entry.Target = slices.Clone(target[:n])
		}
		entries = append(entries, entry)
	}
	fd, err := unix.MemfdCreate("listing", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	listing := os.NewFile(uintptr(fd), "listing")
	if err := json.NewEncoder(listing).Encode(entries); err != nil {
		return nil, errors.Join(err, listing.Close())
	}
	return listing, nil
}
