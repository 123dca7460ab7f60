package couriermsg

import "io/fs"

// A courier reads the host's directories over a socket of packets. It sends a Top and a path below that
// directory. Root answers with one byte, an errno. With 0 comes a descriptor: that of the regular file, or
// for a directory that of a JSON list of Entry.

// Top is one of the directories that root has opened for an errand.
type Top byte

// The tops. An image's layout is given as SourceTop.
const (
	SourceTop Top = iota
	// GitTop holds HEAD. CommonTop holds the refs and objects, and differs from it only in a linked work tree.
	GitTop
	CommonTop
)

// Entry is one entry of a directory. Name and a link's Target are bytes, since they need not be UTF-8.
type Entry struct {
	Name, Target []byte
	Mode         fs.FileMode
	Size         int64
}
