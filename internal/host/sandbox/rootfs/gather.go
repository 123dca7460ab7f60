package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"triagebox/internal/inside"
	"triagebox/internal/thread"
)

// TopEntry is where Gather puts what goes on top of the image.
const TopEntry = "/top"

// CheckSources reports a source that can't be opened.
func CheckSources(spec Spec) error {
	t, err := openTree(0, spec)
	t.close()
	return err
}

// Gather shows the sources as 0, 1, ... in one directory of the thread's own mounts. With a spec, it adds as TopEntry what
// every runtime puts over the image: mount points, and a few files in /etc.
func Gather(dir string, sources []Mount, spec *Spec) error {
	if err := thread.PrivateMounts(); err != nil {
		return err
	}
	// Sources are opened before Base can cover any of them.
	packed, root := &tree{}, &tree{}
	defer packed.close()
	for _, source := range sources {
		if err := packed.add(source, viewBind); err != nil {
			return err
		}
	}
	var err error
	if spec != nil {
		root, err = openTree(0, *spec)
		defer root.close()
	}
	if err == nil {
		err = mount("tmpfs", Base, "tmpfs", 0, "mode=0711")
	}
	if err == nil {
		packed.root.File, err = mountTmpfs(dir, "mode=0755")
	}
	for i := 0; err == nil && i < len(sources); i++ {
		_, err = packed.root.attach(FDPath(packed.inputs[i].source), fmt.Sprint("/", i), false)
	}
	if err != nil || spec == nil {
		return err
	}
	top, err := makeTop(root)
	if err != nil {
		return err
	}
	_, err = packed.root.attach(top, TopEntry, false)
	return err
}

func makeTop(t *tree) (string, error) {
	if err := t.mountRoot(); err != nil {
		return "", err
	}
	var errs []error
	add := func(makePoint func(string) (*os.File, error), targets ...string) {
		for _, target := range targets {
			point, err := makePoint(target)
			CloseAll(point)
			errs = append(errs, err)
		}
	}
	add(t.root.makeDir, inside.Tmp, inside.Home)
	for _, in := range t.inputs {
		if info, err := in.source.Stat(); err == nil && info.IsDir() {
			add(t.root.makeDir, in.targets...)
		} else {
			add(t.root.makeFile, in.targets...)
		}
	}
	if t.image == nil {
		return Root, errors.Join(errs...)
	}
	return Base + "/top", errors.Join(errs...)
}

// MakeProgramRoot makes a root at Base for one of the host's programs: its libraries and the devices, which uid owns.
func MakeProgramRoot(program string, uid int, devices []string) error {
	if err := mount("tmpfs", Base, "tmpfs", unix.MS_NOSUID, "mode=0755"); err != nil {
		return err
	}
	dir, err := os.Open(Base)
	if err != nil {
		return err
	}
	defer CloseAll(dir)
	root := rootDir{dir}
	// The first three matter for a program outside /usr, and are otherwise covered by the rest.
	prefix := filepath.Dir(filepath.Dir(program))
	for _, path := range []string{program, prefix + "/lib", prefix + "/share", "/usr", "/lib", "/lib64", "/etc/ld.so.cache"} {
		if _, err := root.attach(path, path, false); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	errs := []error{os.Mkdir(Base+"/dev", 0o755), os.Mkdir(Base+"/proc", 0o755)}
	for _, device := range devices {
		var stat unix.Stat_t
		errs = append(errs, unix.Stat(device, &stat), unix.Mknod(Base+device, unix.S_IFCHR|0o600, int(stat.Rdev)), os.Chown(Base+device, uid, uid))
	}
	return errors.Join(append(errs,
		mount("proc", Base+"/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "subset=pid,hidepid=invisible"),
		setMountFlags(unix.AT_FDCWD, Base, 0, unix.MOUNT_ATTR_RDONLY))...)
}
