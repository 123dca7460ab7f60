// Package patch applies a unified diff in memory, as loosely as a model writes it, and writes the same
// change as an exact diff that git apply takes.
package patch

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"triagebox/internal/guest/guestmsg"
	"triagebox/internal/worker/snapshot"
)

const (
	maxFiles = 20
	maxSize  = 2 << 20
)

// Fix is a diff that applies.
type Fix []Change

// Change is what a fix does to one file.
type Change struct {
	Path             string
	Old, New         string
	Created, Deleted bool
	// Executable is for a new file. Any other keeps its mode.
	Executable bool
	// Blocks are the places where Old and New differ, in order.
	Blocks []Block
}

// Block replaces neighbouring lines. Each line has its own ending.
type Block struct {
	// At counts the old lines before it.
	At             int
	Removed, Added []string
}

// Apply returns the fix, or else everything that is wrong with the diff, in words for its writer.
func Apply(src fs.FS, diff string) (Fix, []error) {
	diffs, err := parseDiff(diff)
	if err == nil && len(diffs) > maxFiles {
		err = fmt.Errorf("changes %d files, and the limit is %d", len(diffs), maxFiles)
	}
	if err != nil {
		return nil, []error{err}
	}
	var fix Fix
	var wrong []error
	size := 0
	for i, d := range diffs {
		change, err := applyFile(src, d)
		size += len(change.New)
		switch {
		case slices.ContainsFunc(diffs[:i], func(o fileDiff) bool { return snapshot.Overlaps(o.name(), d.name()) }):
			wrong = append(wrong, fmt.Errorf("%.200q has two headers; put all its hunks under one", d.name()))
		case err != nil:
			wrong = append(wrong, err)
		case size > maxSize:
			return nil, append(wrong, fmt.Errorf("the files that it changes are over %d MiB together", maxSize>>20))
		}
		fix = append(fix, change)
	}
	if wrong != nil {
		return nil, wrong
	}
	return fix, nil
}

// Files returns the files as the fix leaves them.
func (f Fix) Files() []guestmsg.File {
	var files []guestmsg.File
	for _, c := range f {
		files = append(files, guestmsg.File{Path: c.Path, Data: []byte(c.New), Delete: c.Deleted})
	}
	return files
}

// Create is the change that adds a file, as executable as a replay makes it.
func Create(path, content string) Change {
	return Change{Path: path, New: content, Created: true, Executable: true, Blocks: []Block{{Added: splitLines(content)}}}
}

// With returns the change that makes other edits to the same old text.
func (c Change) With(blocks []Block) Change {
	lines := splitLines(c.Old)
	var out strings.Builder
	next := 0
	for _, b := range blocks {
		out.WriteString(strings.Join(lines[next:b.At], "") + strings.Join(b.Added, ""))
		next = b.At + len(b.Removed)
	}
	c.New, c.Blocks = out.String()+strings.Join(lines[next:], ""), blocks
	return c
}

func applyFile(src fs.FS, d fileDiff) (c Change, err error) {
	c = Change{Path: d.name(), Created: d.oldName == "", Deleted: d.newName == ""}
	if c.Created {
		err = snapshot.Vacant(src, c.Path)
	} else {
		c.Old, err = snapshot.Read(src, c.Path)
	}
	if err != nil {
		return Change{}, err
	}
	if len(c.Old) > maxSize {
		return Change{}, fmt.Errorf("%.200q is over %d MiB, too large to patch", c.Path, maxSize>>20)
	}
	blocks, err := newTarget(c.Old).place(d.hunks)
	c = c.With(blocks)
	c.Executable = c.Created && strings.HasPrefix(c.New, "#!")
	switch {
	case err != nil:
	case c.New == c.Old:
		err = errors.New("the diff changes nothing")
	case c.Deleted && c.New != "":
		err = errors.New("a diff that deletes a file must remove all its lines")
	case strings.ContainsRune(c.New, 0):
		err = errors.New("a NUL character is no text edit")
	}
	if err != nil {
		return Change{}, fmt.Errorf("%.200q: %w", c.Path, err)
	}
	return c, nil
}

func splitLines(s string) []string { return slices.Collect(strings.Lines(s)) }
