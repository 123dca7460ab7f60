// Package jsontree indexes a JSON text where it lies, and edits it without copying it.
//
// A request names the type of a block anywhere among the block's fields, so a streaming decoder would
// have to read each block twice. A Tree is built in one pass and then read in any order. It accepts
// only what every parser reads alike: valid UTF-8, paired surrogates and no duplicate keys.
package jsontree

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"
)

// The limits that bound the memory and stack of a Tree.
const (
	MaxDepth = 64
	// MaxValues counts keys too.
	MaxValues = 500_000
)

// Kind is the type of a JSON value.
type Kind uint8

// The kinds. Absent is the kind of the zero Value.
const (
	Absent Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// A node is a value or a key. Its descendants follow it, up to next; in an object, each value follows its key.
type node struct {
	start, end   int32
	next, parent int32
	kind         Kind
	flags        uint8
}

const (
	escaped uint8 = 1 << iota // a string that holds a backslash
	removed
	replaced
	volatile
	changedBelow
	volatileBelow
)

// Tree is a parsed text. The zero Tree is ready for Parse, and can be used again to save allocations.
type Tree struct {
	data         []byte
	nodes        []node
	replacements map[int32]string
	additions    map[int32][]member
}

// Parse indexes data, which must not change while the tree is in use, and returns its top value.
func (t *Tree) Parse(data []byte) (Value, error) {
	*t = Tree{data: data, nodes: t.nodes[:0]}
	if len(data) > math.MaxInt32 {
		return Value{}, errors.New("it is too large")
	}
	if !utf8.Valid(data) {
		return Value{}, errors.New("it is not UTF-8")
	}
	end, err := t.value(t.skipSpace(0), -1, 0)
	if err != nil {
		return Value{}, err
	}
	if end = t.skipSpace(end); end < len(data) {
		return Value{}, syntaxError(end)
	}
	return Value{t, 0}, nil
}

func syntaxError(offset int) error { return fmt.Errorf("it is not valid JSON at byte %d", offset) }

// at returns zero past the end, which no rule of the grammar accepts.
func (t *Tree) at(pos int) byte {
	if pos < len(t.data) {
		return t.data[pos]
	}
	return 0
}

func (t *Tree) skipSpace(pos int) int {
	for c := t.at(pos); c == ' ' || c == '\n' || c == '\t' || c == '\r'; c = t.at(pos) {
		pos++
	}
	return pos
}

// value indexes the value that starts at pos, and returns where it ends.
func (t *Tree) value(pos int, parent int32, depth int) (end int, err error) {
	if len(t.nodes) == MaxValues {
		return 0, fmt.Errorf("it has more than %d keys and values", MaxValues)
	}
	self := int32(len(t.nodes))
	t.nodes = append(t.nodes, node{start: int32(pos), parent: parent})
	n, ok := &t.nodes[self], true
	switch t.at(pos) {
	case '"':
		n.kind = String
		end, n.flags, ok = scanString(t.data, pos+1)
	case '{':
		n.kind = Object
		end, err = t.container(pos, self, depth+1, '}')
	case '[':
		n.kind = Array
		end, err = t.container(pos, self, depth+1, ']')
	case 't':
		n.kind = Bool
		end, ok = t.literal(pos, "true")
	case 'f':
		n.kind = Bool
		end, ok = t.literal(pos, "false")
	case 'n':
		n.kind = Null
		end, ok = t.literal(pos, "null")
	default:
		n.kind = Number
		end, ok = t.number(pos)
	}
	if !ok {
		return 0, syntaxError(end)
	}
	n = &t.nodes[self] // a container may have moved the nodes
	n.end, n.next = int32(end), int32(len(t.nodes))
	return end, err
}

func (t *Tree) container(pos int, self int32, depth int, closer byte) (end int, err error) {
	if depth > MaxDepth {
		return 0, fmt.Errorf("it is nested more than %d deep", MaxDepth)
	}
	if pos = t.skipSpace(pos + 1); t.at(pos) == closer {
		return pos + 1, nil
	}
	var keys keySet
	for {
		if closer == '}' {
			if pos, err = t.key(pos, self, &keys); err != nil {
				return 0, err
			}
		}
		if pos, err = t.value(pos, self, depth); err != nil {
			return 0, err
		}
		switch pos = t.skipSpace(pos); t.at(pos) {
		case closer:
			return pos + 1, nil
		case ',':
			pos = t.skipSpace(pos + 1)
		default:
			return 0, syntaxError(pos)
		}
	}
}

// key indexes a key and its colon, and returns where the value starts.
func (t *Tree) key(pos int, object int32, seen *keySet) (int, error) {
	if t.at(pos) != '"' {
		return 0, syntaxError(pos)
	}
	pos, err := t.value(pos, object, 0)
	if err != nil {
		return 0, err
	}
	if name := (Value{t, int32(len(t.nodes) - 1)}).Bytes(); !seen.add(name) {
		return 0, fmt.Errorf("it has the key %.64q twice in one object", name)
	}
	if pos = t.skipSpace(pos); t.at(pos) != ':' {
		return 0, syntaxError(pos)
	}
	return t.skipSpace(pos + 1), nil
}

// keySet allocates nothing for the small objects that make up most of a request.
type keySet struct {
	few  [8][]byte
	n    int
	more map[string]bool
}

func (s *keySet) add(key []byte) bool {
	for _, other := range s.few[:s.n] {
		if bytes.Equal(key, other) {
			return false
		}
	}
	switch {
	case s.n < len(s.few):
		s.few[s.n] = key
		s.n++
	case s.more == nil:
		s.more = map[string]bool{string(key): true}
	case s.more[string(key)]:
		return false
	default:
		s.more[string(key)] = true
	}
	return true
}
