package rootfs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"triagebox/internal/inside"
)

// InitProgram is the host's busybox, in every image. It is each step's PID 1.
const InitProgram = Applets + "/busybox"

// Applets holds busybox's tools in an imported image, for the end of PATH.
const Applets = "/opt/triagebox/libexec"

// SharedMemory is writable, like /tmp.
const SharedMemory = "/dev/shm"

// tree assembles a sandbox's files at Root. It runs on a thread with mounts of its own.
type tree struct {
	owner   int
	spec    Spec
	busybox string
	layers  []*os.File
	image   *os.File // nil for the built-in image
	inputs  []input
	root    rootDir
	mounts  []Placed
}

// input is an opened source and the way to show it.
type input struct {
	source  *os.File
	targets []string
	view    view
}

type view int

const (
	viewBind    view = iota // read-only
	viewProgram             // read-only, and executable by anyone
	viewInert               // read-only, through an overlay, where the host's sockets and FIFOs lead nowhere
	viewOverlay             // writable, with the changes in storage
)

func openTree(owner int, spec Spec) (*tree, error) {
	busybox, err := Busybox()
	t := &tree{owner: owner, spec: spec, busybox: busybox}
	if err != nil {
		return t, err
	}
	if spec.Image.Root != "" {
		if t.image, err = os.Open(spec.Image.Root); err != nil {
			return t, fmt.Errorf("open the image: %w", err)
		}
	}
	errs := []error{t.add(Mount{Source: busybox, Target: InitProgram}, viewProgram), t.add(Mount{Source: ownBinary(), Target: inside.Binary}, viewProgram)}
	for _, m := range spec.ReadOnly {
		if m.Target == inside.Source || m.Target == inside.Report { // the host made these, of plain files
			errs = append(errs, t.add(m, viewBind))
		} else {
			errs = append(errs, t.add(m, viewInert))
		}
	}
	for _, m := range spec.Overlays {
		errs = append(errs, t.add(m, viewOverlay))
	}
	for _, dir := range spec.Layers() {
		files, err := os.Open(filepath.Join(dir, LayerFiles))
		t.layers, errs = append(t.layers, files), append(errs, err)
	}
	return t, errors.Join(errs...)
}

// OwnProgram is the running binary, even after an upgrade.
const OwnProgram = "/proc/self/exe"

// ownBinary prefers the binary's path, since only that can be mounted. After an upgrade the path holds
// another version.
func ownBinary() string {
	path, _ := os.Readlink(OwnProgram)
	named, err := os.Stat(path)
	if running, _ := os.Stat(OwnProgram); err != nil || !os.SameFile(named, running) {
		return OwnProgram
	}
	return path
}

func (t *tree) add(m Mount, v view) error {
	source, err := os.OpenFile(m.Source, unix.O_PATH, 0)
	if err != nil {
		return fmt.Errorf("the source of %s: %w", m.Target, err)
	}
	t.inputs = append(t.inputs, input{source, append([]string{m.Target}, m.Aliases...), v})
	if m.Check == nil {
		return nil
	}
	opened, err := os.Readlink(FDPath(source))
	return cmp.Or(err, m.Check(opened))
}

func (t *tree) close() {
	CloseAll(append(t.layers, t.image, t.root.File)...)
	for _, in := range t.inputs {
		CloseAll(in.source)
	}
}

func (t *tree) assemble() error {
	if err := t.mountRoot(); err != nil {
		return err
	}
	layers, err := t.showLayers()
	if err != nil {
		return err
	}
	type placement struct {
		source string
		Placed
	}
	var places []placement
	for target, mode := range map[string]fs.FileMode{inside.Tmp: fs.ModeSticky | 0o777, SharedMemory: fs.ModeSticky | 0o777, inside.Home: 0o755} {
		source := filepath.Join(Storage, filepath.Base(target))
		if err := t.makeOwnedDir(source, mode); err != nil {
			return err
		}
		if lower := t.spec.Lower(target, "", layers); len(lower) > 0 {
			if err := mountOverlay(Base+"/home", lower, source); err != nil {
				return err
			}
			source = Base + "/home"
		}
		places = append(places, placement{source, Placed{target, true}})
	}
	for i, in := range t.inputs {
		source, err := t.prepare(in, fmt.Sprintf("input%d", i), layers)
		if err != nil {
			return fmt.Errorf("prepare %s: %w", in.targets[0], err)
		}
		for _, target := range in.targets {
			places = append(places, placement{source, Placed{target, in.view == viewOverlay}})
		}
	}
	slices.SortFunc(places, func(a, b placement) int { return cmp.Compare(a.Target, b.Target) }) // parents first
	for _, p := range places {
		resolved, err := t.root.attach(p.source, p.Target, p.Writable)
		if err != nil {
			return fmt.Errorf("mount %s: %w", p.Target, err)
		}
		t.mounts = append(t.mounts, Placed{resolved, p.Writable})
	}
	return setMountFlags(unix.AT_FDCWD, Root, 0, unix.MOUNT_ATTR_RDONLY)
}

// mountRoot gives the image a thin overlay for our mount points and /etc files. The cost doesn't depend on
// the image's size.
func (t *tree) mountRoot() (err error) {
	if err := os.Mkdir(emptyDir, 0o755); err != nil {
		return err
	}
	if t.image == nil {
		t.root.File, err = mountTmpfs(Root, "mode=0755")
	} else if err = mountOverlay(Root, []string{FDPath(t.image)}, Base+"/top"); err == nil {
		t.root.File, err = os.Open(Root)
	}
	if err != nil {
		return err
	}
	return errors.Join(t.root.addBusybox(t.image == nil), t.root.addSystemFiles())
}

// prepare returns the path to mount for an input.
func (t *tree) prepare(in input, name string, layers map[string]string) (string, error) {
	info, err := in.source.Stat()
	if err != nil {
		return "", err
	}
	path := filepath.Join(Base, name)
	switch {
	case !info.IsDir() && !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is neither a directory nor a regular file", in.source.Name())
	case in.view == viewOverlay:
		upper := filepath.Join(Storage, name)
		if err := t.makeOwnedDir(upper, 0o755); err != nil {
			return "", err
		}
		return path, mountOverlay(path, t.spec.Lower(in.targets[0], FDPath(in.source), layers), upper)
	case in.view == viewInert && info.IsDir():
		return path, mountOverlay(path, []string{FDPath(in.source), emptyDir}, "")
	case in.view == viewProgram && (in.source.Name() == OwnProgram || info.Mode()&0o005 != 0o005):
		return path, copyProgram(FDPath(in.source), path)
	}
	return FDPath(in.source), nil
}

func (t *tree) makeOwnedDir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, 0o700); err != nil {
		return fmt.Errorf("%w: raise sandbox.inodes in the policy", err)
	}
	return errors.Join(os.Chown(path, t.owner, t.owner), os.Chmod(path, mode))
}

// mountOverlay mounts lower at target. Without an upper directory, the overlay is read-only.
func mountOverlay(target string, lower []string, upper string) error {
	dirs, options := []string{target}, "lowerdir="+strings.Join(lower, ":")
	if upper != "" {
		// Without redirect_dir, renaming a directory of the source fails.
		dirs = append(dirs, upper, upper+".work")
		options += fmt.Sprintf(",upperdir=%s,workdir=%[1]s.work,redirect_dir=on,index=off", upper)
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	if err := unix.Mount("overlay", target, "overlay", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("overlay: %w: the kernel needs overlayfs (modprobe overlay), and the directory a filesystem that it supports", err)
	}
	return nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer CloseAll(source)
	defer holdForks()()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
