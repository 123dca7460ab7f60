package microvm

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/inside"
	"triagebox/internal/text"
	"triagebox/internal/thread"
)

const diskPacker = "mksquashfs"

// The guest's disks. All are read-only, and the host never mounts or reads one.
const (
	imageDisk  = "image"  // cached by digest
	mountsDisk = "mounts" // the policy's mounts, cached until a file in them changes
	layerDisk  = "layer"  // one for each layer, kept in its directory so that it goes with it
	jobDisk    = "job"    // the source, the report and what goes on top of the image: a file without a name
)

// media is all that a guest boots from, and where it finds the sandbox's files there.
type media struct {
	kernel, initramfs *os.File
	disks             []disk
	layers            []string
	mounts            []guestmsg.Mount
}

type disk struct {
	name string
	file *os.File
}

func (m *media) close() {
	rootfs.CloseAll(m.kernel, m.initramfs)
	for _, d := range m.disks {
		rootfs.CloseAll(d.file)
	}
}

// onDisk is where the guest finds an entry of a disk.
func onDisk(name string, entry any) string {
	return path.Join(guestmsg.DisksDir, name, fmt.Sprint(entry))
}

// layOut decides which disk carries each source. What belongs to one job must never reach the cache.
func layOut(spec rootfs.Spec, stateDir string) (sources map[string][]rootfs.Mount, mounts []guestmsg.Mount) {
	sources = map[string][]rootfs.Mount{}
	layers := map[string]string{}
	for i, dir := range spec.Layers() {
		layers[dir] = onDisk(fmt.Sprint(layerDisk, i), 0)
	}
	lower := func(target, source string) string { return strings.Join(spec.Lower(target, source, layers), ":") }
	mounts = []guestmsg.Mount{
		{Source: guestmsg.Program, Targets: []string{inside.Binary}}, {Source: guestmsg.Busybox, Targets: []string{rootfs.InitProgram}},
		{Targets: []string{inside.Tmp}, Writable: true}, {Targets: []string{rootfs.SharedMemory}, Writable: true},
		{Source: lower(inside.Home, ""), Targets: []string{inside.Home}, Writable: true},
	}
	for i, m := range slices.Concat(spec.ReadOnly, spec.Overlays) {
		name, writable := mountsDisk, i >= len(spec.ReadOnly)
		if writable || m.Target == inside.Source || m.Target == inside.Report || strings.HasPrefix(m.Source, filepath.Clean(stateDir)+"/") {
			name = jobDisk
		}
		if !slices.Contains(rootfs.Sources(sources[name]), m.Source) {
			sources[name] = append(sources[name], m)
		}
		mounts = append(mounts, guestmsg.Mount{
			Source: lower(m.Target, onDisk(name, slices.Index(rootfs.Sources(sources[name]), m.Source))), Targets: append([]string{m.Target}, m.Aliases...), Writable: writable,
		})
	}
	return sources, mounts
}

func makeMedia(ctx context.Context, config Config, spec rootfs.Spec) (*media, error) {
	sources, mounts := layOut(spec, config.StateDir)
	m, cache := &media{mounts: mounts, layers: []string{onDisk(jobDisk, rootfs.TopEntry)}}, newMediaCache(config.StateDir)
	var err error
	if m.kernel, m.initramfs, err = openGuest(ctx, config.StateDir, cache); err != nil {
		return m, err
	}
	addCached := func(name, key, version string, sources []rootfs.Mount) (err error) {
		if version == "" {
			if version, err = rootfs.Fingerprint(rootfs.Sources(sources)...); err != nil {
				return err
			}
		}
		file, err := cache.open(ctx, key, version, func(out *os.File) error { return packDisk(ctx, out, config.HostUID, sources, nil) })
		m.disks = append(m.disks, disk{name, file})
		return err
	}
	if image := spec.Image; image.Root != "" {
		m.layers = append(m.layers, onDisk(imageDisk, 0))
		if err := addCached(imageDisk, imageKey(image.Digest), image.Digest, []rootfs.Mount{{Source: image.Root, Target: "the image"}}); err != nil {
			return m, err
		}
	}
	if shared := sources[mountsDisk]; len(shared) > 0 {
		if err := addCached(mountsDisk, cacheKey(mountsDisk, rootfs.Sources(shared)...), "", shared); err != nil {
			return m, err
		}
	}
	for i, dir := range spec.Layers() {
		file, err := mediaCache{filepath.Join(dir, "microvm")}.open(ctx, layerDisk, "", func(out *os.File) error {
			return packDisk(ctx, out, rootfs.LayerUID, []rootfs.Mount{{Source: filepath.Join(dir, rootfs.LayerFiles), Target: "a layer"}}, nil)
		})
		if m.disks = append(m.disks, disk{fmt.Sprint(layerDisk, i), file}); err != nil {
			return m, err
		}
	}
	file, err := cache.unnamed()
	if err != nil {
		return m, err
	}
	defer rootfs.CloseAll(file)
	if err := packDisk(ctx, file, config.HostUID, sources[jobDisk], &spec); err != nil {
		return m, err
	}
	packed, err := forMonitor(file)
	m.disks = append(m.disks, disk{jobDisk, packed})
	return m, err
}

// packDisk writes a filesystem whose entries 0, 1, ... are the sources. The packer runs as the sandbox's
// user, mapped as in a container, so the disk has the owners that a container would show and none of the
// content that the user couldn't read.
func packDisk(ctx context.Context, out *os.File, hostUID int, sources []rootfs.Mount, spec *rootfs.Spec) error {
	const content = rootfs.Base + "/disk"
	var complaint bytes.Buffer
	ids := []syscall.SysProcIDMap{{ContainerID: inside.UID, HostID: hostUID, Size: 1}}
	cmd := exec.CommandContext(ctx, diskPacker, content, "/proc/self/fd/3", "-noappend", "-quiet", "-no-progress", "-mem", "64M",
		"-no-xattrs", "-no-exports", "-no-duplicates", "-no-fragments", "-noI", "-noD")
	cmd.Env, cmd.ExtraFiles, cmd.Stderr = []string{}, []*os.File{out}, &complaint
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER | unix.CLONE_NEWNET, UidMappings: ids, GidMappings: ids, GidMappingsEnableSetgroups: true,
		Credential: &syscall.Credential{Uid: inside.UID, Gid: inside.UID},
	}
	if err := out.Chown(hostUID, hostUID); err != nil {
		return err
	}
	err := thread.Disposable(func() error {
		if err := rootfs.Gather(content, sources, spec); err != nil {
			return err
		}
		return cmd.Start()
	})
	if err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s: %w: %s: check that state_dir has room", diskPacker, err, text.Line(complaint.String(), 400))
	}
	return out.Chown(0, 0)
}
