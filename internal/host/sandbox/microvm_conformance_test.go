//go:build runtimes

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/admin/guestkernel"
	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/guest/vminit"
	"triagebox/internal/host/sandbox/microvm"
	"triagebox/internal/host/sandbox/rootfs"
	"triagebox/internal/policy"
	"triagebox/internal/testenv"
)

// The test binary stands in for triagebox as the guest's init too.
func init() {
	if len(os.Args) == 2 && os.Args[1] == guestmsg.VMInit {
		fmt.Println(vminit.Main())
		os.Exit(1)
	}
}

// onMicroVM boots the kernel in TRIAGEBOX_GUEST_KERNEL, on KVM if TRIAGEBOX_KVM is set.
func onMicroVM() testRuntime {
	return testRuntime{runtime: policy.MicroVM, program: "qemu-system-x86_64", ownKernel: true, prepare: func(t testing.TB, config *Config) {
		testenv.Program(t, "mksquashfs")
		kernel := os.Getenv("TRIAGEBOX_GUEST_KERNEL")
		if kernel == "" {
			t.Fatal("TRIAGEBOX_GUEST_KERNEL names no kernel: run `make test-microvm`")
		}
		config.Emulate = os.Getenv("TRIAGEBOX_KVM") == ""
		_, err := guestkernel.Prepare(t.Context(), config.StateDir, []string{kernel}, "")
		must(t, err)
	}}
}

func TestMicroVM(t *testing.T) { conformance(t, onMicroVM()) }

func BenchmarkMicroVM(b *testing.B) { benchmark(b, onMicroVM()) }

func TestMicroVMNeedsItsGuestPrepared(t *testing.T) {
	config := onMicroVM().config(t)
	config.StateDir = t.TempDir()
	if _, err := NewHost(config); err == nil || !strings.Contains(err.Error(), "triagebox image prepare-microvm") {
		t.Errorf("got %v", err)
	}
}

func TestMicroVMMonitorIsConfined(t *testing.T) {
	config, spec := onMicroVM().config(t), workspace(t)
	spec.ReadOnly = append(spec.ReadOnly, Mount{Source: sourceDir(t, map[string]string{"public": "readable\n"}), Target: "/cache"})
	must(t, os.WriteFile(spec.ReadOnly[1].Source+"/private", []byte("for root alone"), 0o600))
	step := shell("cat /cache/public; cat /cache/private 2>&1 | grep -c denied")
	step.Inspect = func(pid int) {
		proc := fmt.Sprint("/proc/", pid)
		status := strings.Join(strings.Fields(readControl(proc, "status")), " ")
		for _, want := range []string{fmt.Sprint("Uid: ", testUID+2), "Groups: NStgid", "CapPrm: 0000000000000000", "CapBnd: 0000000000000000", "Seccomp: 2"} {
			if !strings.Contains(status, want) {
				t.Errorf("the monitor lacks %q: %s", want, status)
			}
		}
		for _, path := range []string{config.StateDir, spec.Overlays[0].Source, "/etc/passwd", "/proc/sys", "/run", "/dev/net/tun"} {
			if _, err := os.Stat(proc + "/root" + path); err == nil {
				t.Errorf("the monitor can see %s", path)
			}
		}
		descriptors, _ := filepath.Glob(proc + "/fd/*")
		for _, fd := range descriptors {
			link, _ := os.Lstat(fd)
			if target, _ := os.Readlink(fd); strings.HasPrefix(target, config.StateDir) && link.Mode()&0o200 != 0 {
				t.Errorf("the monitor can write to %s", target)
			}
		}
	}
	expect(t, openSandbox(t, newHost(t, config), spec), step, "readable\n1\n")

	cached, _ := filepath.Glob(microvm.Dir(config.StateDir) + "/cache/mounts*")
	if len(cached) != 1 {
		t.Fatalf("cached: %v", cached)
	}
	if content := readControl("", cached[0]); !strings.Contains(content, "readable") || strings.Contains(content, "for root alone") || strings.Contains(content, "pristine") {
		t.Error("the shared disk should hold what the user may read of the mount, and nothing else")
	}
}

func TestMicroVMPacksAnImageOnceAndAMountWhenItChanges(t *testing.T) {
	host, mounted := newHost(t, onMicroVM().config(t)), sourceDir(t, map[string]string{"file": "first mount"})
	image := sourceDir(t, map[string]string{"file": "first image, "})
	spec := Spec{Image: Image{Root: image, Digest: "sha256:1"}, ReadOnly: []Mount{{Source: mounted, Target: "/cache"}}}
	for _, want := range []string{"first image, first mount", "first image, later mount"} {
		expect(t, openSandbox(t, host, spec), Step{Args: []string{rootfs.InitProgram, "cat", "/file", "/cache/file"}}, want)
		must(t, errors.Join(os.WriteFile(image+"/file", []byte("later image"), 0), os.WriteFile(mounted+"/file", []byte("later mount"), 0)))
	}
}
