package patch

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

const contextLines = 3

// Diff returns the fix as an exact unified diff. It is made from the fix's own blocks and the files' own
// bytes, so it is no larger than it has to be, and may not be UTF-8.
func (f Fix) Diff() string {
	var out strings.Builder
	for _, c := range f {
		oldName, newName := headerPath("a/", c.Path), headerPath("b/", c.Path)
		switch {
		case c.Created:
			if c.Executable {
				fmt.Fprintf(&out, "diff --git %s %s\nnew file mode 100755\n", strings.TrimSuffix(oldName, "\t"), strings.TrimSuffix(newName, "\t"))
			}
			oldName = devNull
		case c.Deleted:
			newName = devNull
		}
		fmt.Fprintf(&out, "--- %s\n+++ %s\n", oldName, newName)
		lines, shift := splitLines(c.Old), 0
		for rest := c.Blocks; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].At-rest[n-1].end() <= 2*contextLines {
				n++
			}
			shift += writeHunk(&out, lines, rest[:n], shift)
			rest = rest[n:]
		}
	}
	return out.String()
}

func (b Block) end() int { return b.At + len(b.Removed) }

func headerPath(prefix, name string) string {
	switch {
	case strings.ContainsAny(name, `"\`):
		return `"` + prefix + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(name) + `"`
	case strings.Contains(name, " "):
		return prefix + name + "\t"
	}
	return prefix + name
}

// writeHunk returns by how many lines the blocks lengthen the file. shift is the same for earlier hunks.
func writeHunk(out *strings.Builder, lines []string, blocks []Block, shift int) (grown int) {
	// Context stops short of a line that is no UTF-8, so that the diff survives in JSON. But git takes a
	// hunk with no context after it for the file's end, and one at line 1 for its start.
	from, to := blocks[0].At, blocks[len(blocks)-1].end()
	for n := 0; n < contextLines && from > 0 && utf8.ValidString(lines[from-1]); n++ {
		from--
	}
	for n := 0; n < contextLines && to < len(lines) && (n == 0 || utf8.ValidString(lines[to])); n++ {
		to++
	}
	var body strings.Builder
	write := func(op string, lines []string) {
		for _, line := range lines {
			if body.WriteString(op + line); !strings.HasSuffix(line, "\n") {
				body.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	next := from
	for _, b := range blocks {
		write(" ", lines[next:b.At])
		write("-", b.Removed)
		write("+", b.Added)
		next, grown = b.end(), grown+len(b.Added)-len(b.Removed)
	}
	write(" ", lines[next:to])
	fmt.Fprintf(out, "@@ -%s +%s @@\n%s", lineRange(from, to-from), lineRange(from+shift, to-from+grown), body.String())
	return grown
}

func lineRange(before, count int) string { return fmt.Sprintf("%d,%d", before+min(count, 1), count) }
