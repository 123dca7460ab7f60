package sandbox

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/policy"
)

func TestCheckMounts(t *testing.T) {
	dir := writeFiles(t, map[string]string{"go/bin/go": "", "etc/keys/model.key": "", "etc/keys-public/a": "", "var/state/jobs/a": "", "run/deep/a": "", "conf/policy.toml": ""})
	must(t, errors.Join(
		os.Symlink("etc/keys", dir+"/link"), os.Link(dir+"/etc/keys/model.key", dir+"/hardlink"),
		unix.Mknod(dir+"/run/deep/daemon.sock", unix.S_IFSOCK|0o600, 0), unix.Mkfifo(dir+"/fifo", 0o600),
	))
	for _, c := range []struct{ source, target, want string }{
		{dir + "/go", "/usr/local/go", ""},
		{dir + "/go/bin/go", "/opt/go", ""},
		{dir + "/etc/keys-public", "/m", ""},
		{dir + "/missing", "/m", "can't be read"},
		{dir + "/etc/keys/model.key", "/m", "model.key, which must stay"},
		{dir + "/etc", "/m", "model.key, which must stay"},
		{dir + "/link", "/m", "model.key, which must stay"},
		{dir + "/hardlink", "/m", "model.key, which must stay"},
		{dir + "/conf", "/m", "policy.toml, which must stay"},
		{dir + "/var", "/m", "state, which must stay"},
		{dir + "/var/state/jobs", "/m", "state, which must stay"},
		{"/", "/m", "must stay"},
		{dir + "/run/deep/daemon.sock", "/m", "daemon.sock is a socket"},
		{dir + "/run", "/m", "daemon.sock is a socket"},
		{dir + "/fifo", "/m", "FIFO"},
		{"/dev/null", "/m", "device"},
		{"/proc/sys", "/m", "kernel's filesystems"},
	} {
		p := &policy.Policy{Path: dir + "/conf/policy.toml", StateDir: dir + "/var/state", Inference: &policy.Inference{KeyFile: dir + "/link/model.key"}}
		p.Sandbox.Mounts = []policy.Mount{{Source: c.source, Target: c.target}}
		if err := CheckMounts(p); c.want != "" {
			wantError(t, err, "sandbox.mounts", c.want)
		} else if err != nil {
			t.Errorf("%s: %v", c.source, err)
		}
	}
}

func testSwappedMount(t *testing.T, r testRuntime) {
	dir := writeFiles(t, map[string]string{"cache/a": "cached\n", "state/jobs/other/report": ""})
	p := &policy.Policy{StateDir: dir + "/state"}
	p.Sandbox.Mounts = []policy.Mount{{Source: dir + "/link", Target: "/m"}}
	must(t, os.Symlink("cache", dir+"/link"))
	must(t, CheckMounts(p))
	host, spec := newHost(t, r.config(t)), Spec{ReadOnly: PolicyMounts(p)}
	expect(t, openSandbox(t, host, spec), shell("cat /m/a"), "cached\n")
	before := openSandbox(t, host, spec)

	must(t, errors.Join(os.Remove(dir+"/link"), os.Symlink("state/jobs/other", dir+"/link")))
	_, err := host.Open(spec)
	wantError(t, err, "state, which must stay")
	// A microVM opens its sources again as it boots.
	if result, err := before.Run(t.Context(), shell("test -e /m/a")); err != nil {
		wantError(t, err, "state, which must stay")
	} else if result.ExitCode != 0 {
		t.Error("an open sandbox followed the new link")
	}
}

func TestOpenRefusesBadSpecs(t *testing.T) {
	host, dir := newHost(t, onRunc().config(t)), t.TempDir()
	for want, spec := range map[string]Spec{
		"collides with /a":     {ReadOnly: []Mount{{Source: dir, Target: "/a"}}, Overlays: []Mount{{Source: dir, Target: "/b", Aliases: []string{"/a/b"}}}},
		"the source of /a":     {ReadOnly: []Mount{{Source: dir + "/missing", Target: "/a"}}},
		"neither a directory":  {ReadOnly: []Mount{{Source: "/dev/null", Target: "/a"}}},
		"open the image: open": {Image: Image{Root: dir + "/missing"}},
	} {
		_, err := host.Open(spec)
		wantError(t, err, want)
	}
}

func TestSourceMayBeFilledAfterOpen(t *testing.T) {
	spec := workspace(t)
	s := onRunc().open(t, spec)
	must(t, os.WriteFile(spec.Overlays[0].Source+"/late", []byte("late\n"), 0o644))
	expect(t, s, shell("cat /src/late /work/late"), "late\nlate\n")
}

// A binary built under umask 077 can't be mounted as it is, so the sandbox gets a copy.
func TestPrivateBinaryStillRuns(t *testing.T) {
	host := newHost(t, onRunc().config(t))
	info, err := os.Stat(rootfs.OwnProgram)
	must(t, errors.Join(err, os.Chmod(rootfs.OwnProgram, 0o700)))
	defer func() { must(t, os.Chmod(rootfs.OwnProgram, info.Mode())) }()
	expect(t, openSandbox(t, host, Spec{}), guest("loopback"), "")
}
