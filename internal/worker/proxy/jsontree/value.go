package jsontree

import (
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Value is one value of a Tree. The zero Value is absent, and safe to read. Reading shows the text as it
// was parsed; only Render shows edits.
type Value struct {
	tree  *Tree
	index int32
}

func (v Value) node() *node { return &v.tree.nodes[v.index] }

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.tree == nil {
		return Absent
	}
	return v.node().kind
}

// Present reports whether the value exists and isn't null.
func (v Value) Present() bool { return v.Kind() > Null }

// Raw returns the value's JSON text.
func (v Value) Raw() []byte {
	if v.tree == nil {
		return nil
	}
	return v.tree.data[v.node().start:v.node().end]
}

// Bytes returns what a string holds, and nil for another kind. It copies only a string with escapes.
func (v Value) Bytes() []byte {
	if v.Kind() != String {
		return nil
	}
	raw := v.Raw()
	if v.node().flags&escaped == 0 {
		return raw[1 : len(raw)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // Parse has checked it
	return text
}

// Text is Bytes as a string.
func (v Value) Text() string { return string(v.Bytes()) }

// Is reports whether the value is this string.
func (v Value) Is(text string) bool { return v.Kind() == String && string(v.Bytes()) == text }

// True reports whether the value is true.
func (v Value) True() bool { return v.Kind() == Bool && v.Raw()[0] == 't' }

// Int returns a number that is written as a whole one.
func (v Value) Int() (n int64, ok bool) {
	if v.Kind() != Number {
		return 0, false
	}
	n, err := strconv.ParseInt(string(v.Raw()), 10, 64)
	return n, err == nil
}

// Get returns an object's member, or the zero Value.
func (v Value) Get(key string) Value {
	if v.Kind() != Object {
		return Value{}
	}
	for member := range v.Children() {
		if member.Key().Is(key) {
			return member
		}
	}
	return Value{}
}

// Children yields the items of an array or the values of an object.
func (v Value) Children() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		if v.Kind() < Array {
			return
		}
		var keys int32
		if v.Kind() == Object {
			keys = 1
		}
		for i := v.index + 1 + keys; i < v.node().next; i = v.tree.nodes[i].next + keys {
			if !yield(Value{v.tree, i}) {
				return
			}
		}
	}
}

// Descendants yields every value below this one, and the keys between them.
func (v Value) Descendants() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := v.index + 1; v.Kind() >= Array && i < v.node().next; i++ {
			if !yield(Value{v.tree, i}) {
				return
			}
		}
	}
}

// Parent returns the array or object that holds the value.
func (v Value) Parent() Value {
	if v.tree == nil || v.node().parent < 0 {
		return Value{}
	}
	return Value{v.tree, v.node().parent}
}

// Key returns the key of an object's member, or the zero Value.
func (v Value) Key() Value {
	if v.Parent().Kind() != Object {
		return Value{}
	}
	return Value{v.tree, v.index - 1}
}

// Path says where the value is, as in "messages[2].content[0].source".
func (v Value) Path() string { return strings.TrimPrefix(v.path(true), ".") }

// Field is Path without positions, as in "messages.content.source".
func (v Value) Field() string { return strings.TrimPrefix(v.path(false), ".") }

func (v Value) path(positions bool) string {
	parent := v.Parent()
	switch {
	case parent.Kind() == Absent:
		return ""
	case parent.Kind() == Object:
		return parent.path(positions) + "." + v.Key().Text()
	case !positions:
		return parent.path(positions)
	}
	position := 0
	for sibling := range parent.Children() {
		if sibling == v {
			break
		}
		position++
	}
	return parent.path(positions) + "[" + strconv.Itoa(position) + "]"
}
