package parse

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"triagebox/internal/report"
)

const (
	maxJSONDepth  = 64
	maxJSONValues = 500_000
)

// node is a JSON value that keeps the order of members, repeated keys and the
// spelling of numbers, so that a shape we don't know can be shown whole.
type node struct {
	// key is as it was written, and name as paths spell it.
	key, name string
	// parent is the enclosing object.
	parent   *node
	kind     jsontext.Kind
	value    string
	children []*node
}

type treeDecoder struct {
	*jsontext.Decoder
	values int
}

func decodeJSON(content string) (*node, error) {
	d := treeDecoder{Decoder: jsontext.NewDecoder(strings.NewReader(content),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	if kind := d.PeekKind(); kind != '{' && kind != '[' {
		return nil, errors.New("it must start with { or [")
	}
	doc, err := d.read(nil)
	if err == nil {
		if _, err = d.ReadToken(); errors.Is(err, io.EOF) {
			return doc, nil
		}
		err = errors.New("more follows the first value")
	}
	offset := d.InputOffset()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = syntax.ByteOffset, syntax.Err
	}
	return nil, fmt.Errorf("line %d: %w", lineAt(content, int(offset)), err)
}

func (d *treeDecoder) read(parent *node) (*node, error) {
	if d.values++; d.values > maxJSONValues || d.StackDepth() > maxJSONDepth {
		return nil, errTreeSize()
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	n := &node{kind: token.Kind(), parent: parent}
	if n.kind == '{' {
		parent = n
	}
	if n.kind != '{' && n.kind != '[' {
		n.value = token.String()
		return n, nil
	}
	for d.PeekKind() != '}' && d.PeekKind() != ']' {
		var key string
		if n.kind == '{' {
			if token, err = d.ReadToken(); err != nil {
				return nil, err
			}
			key = token.String()
		}
		child, err := d.read(parent)
		if err != nil {
			return nil, err
		}
		child.key, child.name = key, plainKey(key)
		n.children = append(n.children, child)
	}
	_, err = d.ReadToken()
	return n, err
}

// get returns the member with the first of the keys that is present and not
// null. It ignores case, '_' and '-', and takes a nil node.
func (n *node) get(keys ...string) *node {
	if n == nil {
		return nil
	}
	for _, key := range keys {
		for _, child := range n.children {
			if child.kind != 'n' && child.name == key {
				return child
			}
		}
	}
	return nil
}

func plainKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, strings.TrimSpace(key))
}

// text returns a string or a number, and "" for anything else.
func (n *node) text() string {
	if n == nil || n.kind != '"' && n.kind != '0' {
		return ""
	}
	return n.value
}

// items returns the elements of an array, and nil for anything else.
func (n *node) items() []*node {
	if n == nil || n.kind != '[' {
		return nil
	}
	return n.children
}

// take removes and returns the first of the keys that holds text.
func (n *node) take(keys ...string) string {
	for _, key := range keys {
		if child := n.get(key); child.text() != "" {
			n.remove(child)
			return child.value
		}
	}
	return ""
}

func (n *node) remove(child *node) {
	n.children = slices.DeleteFunc(n.children, func(c *node) bool { return c == child })
}

// outline writes n's members as indented text, with strings unescaped. It stops
// just past MaxSize, which Parse then refuses.
func (n *node) outline(out *strings.Builder, indent string) {
	for _, child := range n.children {
		if out.Len() > report.MaxSize {
			return
		}
		label := child.key + ":"
		if n.kind == '[' {
			label = "-"
		}
		out.WriteString(indent + label)
		switch {
		case len(child.children) > 0:
			out.WriteString("\n")
			child.outline(out, indent+"  ")
		case child.kind == '{' || child.kind == '[':
			out.WriteString(" (empty)\n")
		case strings.Contains(child.value, "\n"):
			// Not indented: code and traces must stay as they were written.
			out.WriteString("\n" + child.value + "\n")
		default:
			out.WriteString(" " + child.value + "\n")
		}
	}
}

// after returns body followed by an outline of the members that were not taken.
func (n *node) after(body string) string {
	var out strings.Builder
	out.WriteString(body)
	if body != "" && len(n.children) > 0 {
		out.WriteString("\n\n")
	}
	n.outline(&out, "")
	return out.String()
}
