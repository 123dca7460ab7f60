package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const module = "triagebox/"

// tree holds every package that the module needs. Ours go by their folders.
type tree map[string]pkg

type pkg struct {
	own     bool
	module  string // of a library; empty for Go's own
	imports []string
	lines   int // of our Go files, with comments and without tests
}

func load(dir string) (tree, error) {
	cmd := exec.Command("go", "list", "-deps", "-json=ImportPath,Dir,GoFiles,Imports,Module", "./...")
	cmd.Dir = dir
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	t := tree{}
	for listing := json.NewDecoder(bytes.NewReader(out)); listing.More(); {
		var listed struct {
			ImportPath, Dir  string
			GoFiles, Imports []string
			Module           struct{ Path string }
		}
		if err := listing.Decode(&listed); err != nil {
			return nil, err
		}
		path, own := strings.CutPrefix(listed.ImportPath, module)
		p := pkg{own: own}
		for _, imported := range listed.Imports {
			p.imports = append(p.imports, strings.TrimPrefix(imported, module))
		}
		if !own {
			p.module, listed.GoFiles = listed.Module.Path, nil
		}
		for _, name := range listed.GoFiles {
			source, err := os.ReadFile(filepath.Join(listed.Dir, name))
			if err != nil {
				return nil, err
			}
			p.lines += bytes.Count(source, []byte("\n"))
		}
		t[path] = p
	}
	return t, nil
}

// in lists a zone's own packages.
func (t tree) in(zone string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t)), func(path string) bool { return !t[path].own || zoneOf(path) != zone })
}

// side lists a zone's packages, and all that they import at any depth.
func (t tree) side(zone string) []string { return t.closure(t.in(zone)) }

func (t tree) closure(all []string) []string {
	for i := 0; i < len(all); i++ {
		for _, imported := range t[all[i]].imports {
			if !slices.Contains(all, imported) {
				all = append(all, imported)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (t tree) lines(paths []string) (sum int) {
	for _, path := range paths {
		sum += t[path].lines
	}
	return sum
}

func (t tree) modules(paths []string) []string {
	modules := map[string]bool{}
	for _, path := range paths {
		modules[t[path].module] = true
	}
	delete(modules, "")
	return slices.Sorted(maps.Keys(modules))
}
