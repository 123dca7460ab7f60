package analysis

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"
)

// secondThoughts turns missing into unclear where the name may be there in a way that the scan doesn't see.
func (x *index) secondThoughts(ctx context.Context, all []finding) error {
	var open []*finding
	var roots []string // where the project lay on the reporter's machine
	for i := range all {
		switch f := &all[i]; {
		case f.Status == Missing:
			open = append(open, f)
		case f.Status == Found && f.Kind == KindFrame:
			file, _ := cutLine(f.Where)
			if root, ok := strings.CutSuffix(f.clue.path, file); ok && len(root) > 1 {
				roots = append(roots, root)
			}
		}
	}
	x.doubtNamesakes(open)
	for _, f := range open {
		name := f.clue.path
		inside := slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(name, root) })
		top, _, _ := strings.Cut(strings.TrimLeft(name, "./"), "/")
		_, ours := slices.BinarySearch(x.tree.dirs, top)
		switch {
		case f.Status != Missing:
		case f.Kind == KindFrame && f.Where == "" && len(roots) > 0 && !inside && (path.IsAbs(name) || strings.HasPrefix(name, "../") && !ours):
			f.Status, f.Note = Unclear, "not in the source, but it lay outside the project's directory"
		case x.tree.cut:
			f.Status, f.Note = Unclear, "not in the part of the source that was searched"
		}
	}
	x.doubtOutsiders(open)
	x.searchHuge(all)
	return x.doubtGenerated(ctx, open)
}

// doubtNamesakes finds the files and directories that are named like a missing symbol, or that a missing file is built from.
func (x *index) doubtNamesakes(open []*finding) {
	sought := map[string][]*finding{}
	for _, f := range open {
		switch c := f.clue; {
		case c.kind == KindCode || f.Where != "":
		case c.path != "":
			sought[builtStem(c.path)] = append(sought[builtStem(c.path)], f)
		default:
			sought[strings.ToLower(c.names[0])] = append(sought[strings.ToLower(c.names[0])], f)
		}
	}
	for i := 0; i < len(x.tree.paths) && len(sought) > 0; i++ {
		name := x.tree.paths[i]
		// A report's words end at a picture or another script, so it seems to name only the rest of such a file.
		if rest := name[len(strings.TrimRightFunc(name, func(r rune) bool { return r <= '~' })):]; rest != name {
			for _, f := range sought[builtStem(rest)] {
				if f.Status == Missing && rest == f.clue.path {
					f.Status, f.Where, f.Note = Unclear, name, "a file's name ends so"
				}
			}
		}
		for part := range strings.SplitSeq(strings.ToLower(name), "/") {
			stem, _, _ := strings.Cut(part, ".")
			for _, f := range sought[stem] {
				if f.Status == Missing && (f.clue.path == "" || isMadeFrom(f.clue.path, name)) {
					f.Status, f.Where, f.Note = Unclear, name, "only a file's name is like it"
				}
			}
		}
	}
}

// builtStem returns what a file's name keeps of the one it may be built from: "user" of user_grpc.pb.go.
func builtStem(name string) string {
	stem, _, _ := strings.Cut(strings.ToLower(path.Base(name)), ".")
	for _, ending := range [...]string{"_grpc", "_pb2", "_pb"} {
		stem = strings.TrimSuffix(stem, ending)
	}
	return stem
}

// isMadeFrom reports whether the named file may be built from the other: a.js from a.ts, a.h from a.h.in.
func isMadeFrom(named, name string) bool {
	base, ext, from := strings.ToLower(path.Base(name)), path.Ext(named), path.Ext(name)
	switch {
	case strings.HasPrefix(base, strings.ToLower(path.Base(named))):
		return true
	case stemOf(base) != builtStem(named) && stemOf(name) != stemOf(named):
		return false
	}
	return among(ext, ".js .mjs .cjs") && among(from, ".js .ts .tsx .jsx .mjs .mts .coffee .vue") ||
		among(ext, ".c .h .cc .cpp .java .rb") && among(from, ".y .yy .l .ll .rl .re .pyx .jj .jflex") ||
		from == ".proto" && containsAny(path.Base(named), ".pb.|_pb")
}

// searchHuge looks for missing symbols in the text files that are too large for the scan.
func (x *index) searchHuge(all []finding) {
	const maxSearches = 1 << 30 // bytes
	room, r := maxSearches, reader{tree: x.tree, limit: maxHugeSize}
	isOpen := func(f finding) bool { return f.Status == Missing && f.Kind == KindSymbol }
	for i := range x.files {
		file := &x.files[i]
		if file.isText || !hasKnownExt(file.path) || room < 0 || !slices.ContainsFunc(all, isOpen) {
			continue
		}
		data, ok := r.read(file.path)
		for j, f := range all {
			if !ok || !isOpen(f) {
				continue
			}
			if room -= len(data); room >= 0 && bytes.Contains(data, []byte(f.clue.names[0])) {
				all[j].Status, all[j].Where, all[j].Note = Unclear, file.path, "only in a file too large to read closely"
			}
		}
	}
}
