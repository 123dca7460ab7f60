package guestkernel

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// moduleSet collects modules after those that they depend on. An unpacked package has no modules.dep, so
// each module is asked.
type moduleSet struct {
	files map[string]string
	// present modules are built in, or have been collected.
	present map[string]bool
	ordered []kernelModule
}

type kernelModule struct {
	name string
	code []byte
}

func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.ReplaceAll(name, "-", "_")
}

func (k distroKernel) listModules() (*moduleSet, error) {
	set := &moduleSet{files: map[string]string{}, present: map[string]bool{}}
	builtin, _ := os.ReadFile(filepath.Join(k.modules, "modules.builtin")) // without it, require names what is missing
	for path := range strings.FieldsSeq(string(builtin)) {
		set.present[moduleName(path)] = true
	}
	return set, filepath.WalkDir(k.modules, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.Contains(entry.Name(), ".ko") {
			set.files[moduleName(path)] = path
		}
		return err
	})
}

func (s *moduleSet) require(ctx context.Context, name string) error {
	if s.present[name] {
		return nil
	}
	s.present[name] = true
	if s.files[name] == "" {
		return fmt.Errorf("it has no %s module: %s", name, getKernel)
	}
	code, err := readModule(ctx, s.files[name])
	if err != nil {
		return fmt.Errorf("read %s: %w", s.files[name], err)
	}
	file, err := elf.NewFile(bytes.NewReader(code))
	if err != nil || file.Section(".modinfo") == nil {
		return fmt.Errorf("%s is not a kernel module", s.files[name])
	}
	info, err := file.Section(".modinfo").Data()
	if err != nil {
		return err
	}
	_, list, _ := strings.Cut("\x00"+string(info), "\x00depends=")
	list, _, _ = strings.Cut(list, "\x00")
	for dependency := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		if err := s.require(ctx, moduleName(dependency)); err != nil {
			return err
		}
	}
	s.ordered = append(s.ordered, kernelModule{name, code})
	return nil
}

func readModule(ctx context.Context, path string) ([]byte, error) {
	program := map[string]string{".xz": "xz", ".zst": "zstd", ".gz": "gzip"}[filepath.Ext(path)]
	if program == "" {
		return os.ReadFile(path)
	}
	return output(exec.CommandContext(ctx, program, "-dc", "--", path))
}
