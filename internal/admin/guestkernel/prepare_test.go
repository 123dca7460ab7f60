package guestkernel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"triagebox/internal/host/sandbox/microvm"
)

func TestFindKernel(t *testing.T) {
	root := t.TempDir()
	for _, file := range []string{
		"boot/vmlinuz-6.1.0-9", "lib/modules/6.1.0-9/x", "boot/vmlinuz-6.1.0-10", "usr/lib/modules/6.1.0-10/x",
		"lib/modules/5.4.0/vmlinuz", "lib/modules/9.0-without-image/x",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(root, file)), 0o755), os.WriteFile(filepath.Join(root, file), nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	for release, want := range map[string]string{"": "6.1.0-10 is not an x86 kernel", "6.1.0-9": "6.1.0-9 is not", "5.4.0": "older than 5.12", "7": "apt-get download"} {
		state := t.TempDir()
		if _, err := Prepare(t.Context(), state, []string{root}, release); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", release, err)
		}
		if left, _ := os.ReadDir(microvm.Dir(state)); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}
