package jsontree_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"triagebox/internal/worker/proxy/jsontree"
)

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		``, ` `, `null`, `nul`, `truefalse`, `-`, `-0`, `01`, `1.`, `1.5e+3`, `1e`, `[]`, `[1,]`, `[,1]`, `[1 2]`, `{}`, `{"a"}`, `{"a":}`, `{1:1}`,
		`{"a":1,}`, `{"a":1,"\u0061":2}`, `{"a":1,"A":2}`, `{"1":1,"2":2,"3":3,"4":4,"5":5,"6":6,"7":7,"8":8,"9":9,"10":0,"9":1}`,
		`"`, `"\`, `"\x"`, `"\u12"`, `"\u+123"`, `"\ud83d\ude00"`, `"\ud83d"`, `"\ude00\ud83d"`, `"\ud83d\u0041"`, "\"\x00\"", "\"\xc3\"", "1\x00",
		`"a long run of plain text é ] # !, then \"escapes\" \\ \/ \b\f\n\r\t and more"`, "\"a long run of plain text\x1f, and more\"",
		" { \"a\" : [ 1 , { \"b\" : null , \"c\" : [ ] } , { } ] ,\r\n\t\"d\" : \"e\" } ",
	} {
		f.Add([]byte(seed), uint64(0x9e3779b97f4a7c15))
		f.Add([]byte(seed), uint64(0x0123456789abcdef))
	}
}

func decode(t *testing.T, data []byte) (v any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	return v
}

// edit makes the edits that choices picks, and returns what the value should then be.
func edit(t *testing.T, v jsontree.Value, choices *uint64) any {
	choose := func() uint64 {
		*choices = *choices>>3 | *choices<<61
		return *choices & 7
	}
	if choose() == 1 {
		v.Replace(`"new"`)
		return "new"
	}
	list, object := []any{}, map[string]any{}
	for child := range v.Children() {
		if choose() >= 6 {
			child.Remove()
			continue
		}
		list = append(list, edit(t, child, choices))
		object[child.Key().Text()] = list[len(list)-1]
	}
	switch v.Kind() {
	case jsontree.Array:
		return list
	case jsontree.Object:
		if choose() >= 4 {
			v.Set("a", "true")
			object["a"] = true
		}
		return object
	case jsontree.String:
		return v.Text()
	default:
		return decode(t, v.Raw())
	}
}

// The tree must accept what a strict library accepts, read it as the standard library does, and render
// edits as valid JSON.
func FuzzAgreesWithOtherParsers(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, data []byte, choices uint64) {
		root, err := new(jsontree.Tree).Parse(data)
		if err != nil && strings.Contains(err.Error(), "more than") {
			return
		}
		if valid := jsontext.Value(data).IsValid(); valid != (err == nil) {
			t.Fatalf("%q: the library says %v, and the tree %v", data, valid, err)
		}
		if err != nil {
			return
		}
		if got := edit(t, root, new(uint64)); !reflect.DeepEqual(got, decode(t, data)) || !bytes.Equal(root.Append(nil), bytes.TrimSpace(data)) {
			t.Fatalf("%q was read as %v and rendered as %q", data, got, root.Append(nil))
		}
		want := edit(t, root, &choices)
		if edited := root.Append(nil); !jsontext.Value(edited).IsValid() || !reflect.DeepEqual(decode(t, edited), want) {
			t.Fatalf("%q was edited to %q, want %v", data, edited, want)
		}
	})
}

func TestLimits(t *testing.T) {
	nested := func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }
	values := func(n int) string { return "[" + strings.Repeat("0,", n-2) + "0]" }
	for text, ok := range map[string]bool{
		nested(jsontree.MaxDepth): true, nested(jsontree.MaxDepth + 1): false,
		values(jsontree.MaxValues): true, values(jsontree.MaxValues + 1): false,
	} {
		if _, err := new(jsontree.Tree).Parse([]byte(text)); (err == nil) != ok {
			t.Errorf("%d bytes: %v", len(text), err)
		}
	}
}

// Strings are skipped eight bytes at a time, so awkward runs of bytes are tried at every place in a word.
func TestStringsAgreeWithTheLibraryAtEveryOffset(t *testing.T) {
	pieces := []string{`\`, `\\`, `"`, `\"`, `\n`, "n", "t", "u", `\u00e9`, "\x1f", " ", "\x7f", "é", "\xee\x80\x80", "\xdc\xa2", "\xf4\x80\x80\x80"}
	var tree jsontree.Tree
	for offset := range 10 {
		for _, a := range pieces {
			for _, b := range pieces {
				for _, c := range pieces {
					for _, tail := range []string{`"`, `0123456789"`} {
						data := []byte(`"\n` + strings.Repeat("x", offset) + a + b + c + tail)
						if _, err := tree.Parse(data); (err == nil) != jsontext.Value(data).IsValid() {
							t.Fatalf("%q: %v", data, err)
						}
					}
				}
			}
		}
	}
}
