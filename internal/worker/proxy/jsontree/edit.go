package jsontree

import (
	"slices"
	"strconv"
)

type member struct{ key, raw string }

// Remove leaves the value out of its array or object.
func (v Value) Remove() { v.mark(removed, changedBelow) }

// MarkVolatile leaves the value out of RenderStable, though not out of Render.
func (v Value) MarkVolatile() { v.mark(volatile, volatileBelow) }

// Replace puts JSON text in the value's place.
func (v Value) Replace(raw string) {
	if v.tree.replacements == nil {
		v.tree.replacements = map[int32]string{}
	}
	v.tree.replacements[v.index] = raw
	v.mark(replaced, changedBelow)
}

// Set gives an object's member this JSON text, whether the member exists or not. The key is plain ASCII.
func (v Value) Set(key, raw string) {
	if old := v.Get(key); old.Kind() != Absent {
		old.node().flags &^= removed
		old.Replace(raw)
		return
	}
	if v.tree.additions == nil {
		v.tree.additions = map[int32][]member{}
	}
	others := slices.DeleteFunc(v.tree.additions[v.index], func(m member) bool { return m.key == key })
	v.tree.additions[v.index] = append(others, member{key, raw})
	v.mark(changedBelow, changedBelow)
}

// Removed reports whether Render leaves the value out.
func (v Value) Removed() bool { return v.tree != nil && v.node().flags&removed != 0 }

func (v Value) mark(self, ancestors uint8) {
	if v.tree == nil {
		return
	}
	v.node().flags |= self
	for v = v.Parent(); v.tree != nil; v = v.Parent() {
		v.node().flags |= ancestors
	}
}

// Render emits the edited value in pieces. What has not changed is a slice of the parsed text.
func (v Value) Render(emit func([]byte)) { v.render(emit, removed, changedBelow) }

// RenderStable is Render without the volatile values.
func (v Value) RenderStable(emit func([]byte)) {
	v.render(emit, removed|volatile, changedBelow|volatileBelow)
}

// Append adds the edited value to dst.
func (v Value) Append(dst []byte) []byte {
	v.Render(func(piece []byte) { dst = append(dst, piece...) })
	return dst
}

func (v Value) render(emit func([]byte), omit, descend uint8) {
	switch flags := v.node().flags; {
	case flags&replaced != 0:
		emit([]byte(v.tree.replacements[v.index]))
	case flags&descend == 0:
		emit(v.Raw())
	default:
		v.renderChildren(emit, omit, descend)
	}
}

// renderChildren keeps the text between the children, so that an object without its volatile member
// reads the same as one that never had it.
func (v Value) renderChildren(emit func([]byte), omit, descend uint8) {
	data, self := v.tree.data, v.node()
	emit(data[self.start : self.start+1])
	previousEnd, empty := self.start+1, true
	for child := range v.Children() {
		from := previousEnd // the comma and the key lie between here and the child
		previousEnd = child.node().end
		if child.node().flags&omit != 0 {
			continue
		}
		if empty {
			from, empty = child.node().start, false
			if self.kind == Object {
				from = child.Key().node().start
			}
		}
		emit(data[from:child.node().start])
		child.render(emit, omit, descend)
	}
	for _, m := range v.tree.additions[v.index] {
		if !empty {
			emit([]byte(","))
		}
		emit([]byte(strconv.Quote(m.key) + ":" + m.raw))
		empty = false
	}
	emit(data[previousEnd:self.end])
}
