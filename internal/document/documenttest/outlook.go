package documenttest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
)

// Outlook is a .msg file from "A Reporter <a@example.org>", with these attachments.
func Outlook(subject, body string, files ...string) []byte {
	streams := []string{
		"__properties_version1.0", string(make([]byte, 32)), "__substg1.0_0037001F", wide(subject), "__substg1.0_1000001F", wide(body),
		"__substg1.0_0C1A001F", wide("A Reporter"), "__substg1.0_5D01001F", wide("a@example.org"),
	}
	for i := 0; i < len(files); i += 2 {
		folder := fmt.Sprintf("__attach_version1.0_#%08X/", i/2)
		streams = append(streams, folder+"__substg1.0_3707001F", wide(files[i]), folder+"__substg1.0_37010102", files[i+1])
	}
	return Compound(streams...)
}

func wide(s string) string {
	data, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(s)))
	must(err)
	return string(data)
}

// The marks of [MS-CFB].
const (
	none, endOfChain, tableSector = ^uint32(0), ^uint32(1), ^uint32(2)
	folderKind, streamKind, root  = 1, 2, 5
)

type entry struct {
	Name               [64]byte
	NameSize           uint16
	Kind, Colour       uint8
	Left, Right, Child uint32
	_                  [36]byte
	Start              uint32
	Size               uint64
}

// chains lays data in sectors, and links each to the next.
type chains struct {
	size  int
	data  []byte
	table []uint32
}

func (c *chains) add(data []byte) (start uint32) {
	start = uint32(len(c.table))
	for sector := range slices.Chunk(data, c.size) {
		c.data = append(append(c.data, sector...), make([]byte, c.size-len(sector))...)
		c.table = append(c.table, uint32(len(c.table)+1))
	}
	c.table[len(c.table)-1] = endOfChain
	return start
}

// Compound is a compound file of under 64 KiB, whose streams are not empty and lie at most one folder deep.
func Compound(streams ...string) []byte {
	var entries []entry
	create := func(name string, kind uint8, parent int) int {
		e := entry{NameSize: uint16(2*len(name) + 2), Kind: kind, Left: none, Right: none, Child: none}
		if copy(e.Name[:], wide(name)); kind != root {
			e.Right, entries[parent].Child = entries[parent].Child, uint32(len(entries))
		}
		entries = append(entries, e)
		return len(entries) - 1
	}
	folders := map[string]int{"": create("Root Entry", root, 0)}
	small, large := &chains{size: 64}, &chains{size: 512}
	for stream := range slices.Chunk(streams, 2) {
		folder, name, nested := strings.Cut(stream[0], "/")
		if !nested {
			folder, name = "", folder
		} else if folders[folder] == 0 {
			folders[folder] = create(folder, folderKind, 0)
		}
		i, in := create(name, streamKind, folders[folder]), small
		if len(stream[1]) >= 4096 {
			in = large
		}
		entries[i].Start, entries[i].Size = in.add([]byte(stream[1])), uint64(len(stream[1]))
	}
	entries[0].Start, entries[0].Size = large.add(small.data), uint64(len(small.data))
	smallTable, directory := large.add(encode(small.table)), large.add(encode(entries))
	table := uint32(len(large.table))
	return slices.Concat([]byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), make([]byte, 16), encode([]uint16{0x3e, 3, 0xfffe, 9, 6, 0, 0, 0}),
		encode([]uint32{0, 1, directory, 0, 4096, smallTable, uint32(len(small.table)+127) / 128, endOfChain, 0, table}),
		encode(slices.Repeat([]uint32{none}, 108)), large.data,
		encode(slices.Concat(large.table, []uint32{tableSector}, slices.Repeat([]uint32{none}, 127-int(table)))))
}

func encode[T uint16 | uint32 | entry](values []T) []byte {
	data, err := binary.Append(nil, binary.LittleEndian, values)
	must(err)
	return data
}
