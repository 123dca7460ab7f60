package rootfs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/inside"
)

// A layer's directory holds LayerFiles, which LayerUID owns, with LayerWork and LayerHome in it.
const (
	LayerFiles = "files"
	// LayerUID lies beyond every sandbox's and helper's.
	LayerUID = 0x7c00_0000
)

// Layers lists the directories of the spec's layers.
func (s Spec) Layers() []string {
	return slices.DeleteFunc([]string{s.Fetched, s.Built}, func(dir string) bool { return dir == "" })
}

// Lower lists what lies under a writable target, topmost first: what fetch wrote never hides the source.
// Source is empty for $HOME, and files says where each layer's files are to be found.
func (s Spec) Lower(target, source string, files map[string]string) []string {
	part := map[string]string{inside.Work: guestmsg.LayerWork, inside.Home: guestmsg.LayerHome}[target]
	lower := []string{"", source, ""}
	if part != "" && s.Built != "" && (target == inside.Home || !s.SkipBuild) {
		lower[0] = path.Join(files[s.Built], part)
	}
	if part != "" && s.Fetched != "" {
		lower[2] = path.Join(files[s.Fetched], part)
	}
	return slices.DeleteFunc(lower, func(dir string) bool { return dir == "" })
}

// showLayers shows the layers' files as the user's own, so that a step can change its view of them.
func (t *tree) showLayers() (map[string]string, error) {
	files := map[string]string{}
	if len(t.layers) == 0 {
		return files, nil
	}
	users, err := userMapping(LayerUID, t.owner)
	if err != nil {
		return nil, err
	}
	defer users.Close()
	for i, layer := range t.layers {
		target := fmt.Sprint(Base, "/shared", i)
		files[t.spec.Layers()[i]] = target
		if err := os.Mkdir(target, 0o755); err != nil {
			return nil, err
		}
		if mapLayer(layer, target, users) == nil {
			continue
		}
		// Where owners can't be mapped, the sandbox gets a copy.
		copying := exec.Command(t.busybox, "sh", "-c", `"$0" cp -a /proc/self/fd/3/. "$1" && "$0" chown -hR "$2:$2" "$1"`, t.busybox, target, fmt.Sprint(t.owner))
		copying.Args[0], copying.ExtraFiles = "busybox", []*os.File{layer}
		if out, err := copying.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("copy a layer, since its owner can't be mapped on this host: %w: %.300q", err, out)
		}
	}
	return files, nil
}

func mapLayer(layer *os.File, target string, users *os.File) error {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system) // an unknown kernel counts as old
	if _, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor); major*1000+minor < 5019 {
		return errors.ErrUnsupported // overlayfs would refuse the mount
	}
	fd, err := unix.OpenTree(int(layer.Fd()), "", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP | unix.MOUNT_ATTR_RDONLY, Userns_fd: uint64(users.Fd())}); err != nil {
		return err
	}
	return unix.MoveMount(fd, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// userMapping returns a user namespace that maps one id to another. Only a process can make one.
func userMapping(from, to int) (*os.File, error) {
	busybox, err := Busybox()
	if err != nil {
		return nil, err
	}
	ids := []syscall.SysProcIDMap{{ContainerID: from, HostID: to, Size: 1}}
	holder := &exec.Cmd{Path: busybox, Args: []string{"sleep", "60"}, SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER, UidMappings: ids, GidMappings: ids}}
	if err := holder.Start(); err != nil {
		return nil, fmt.Errorf("make a user namespace: %w", err)
	}
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	return os.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid))
}
