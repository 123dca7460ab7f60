package analysis

import (
	"slices"
	"strings"
	"testing"
)

// FuzzMatch compares the bit-mask matcher with plain splitting, across the edges of its blocks.
func FuzzMatch(f *testing.F) {
	for shift := range 70 {
		f.Add(strings.Repeat(" ", shift) + "parseHTTPHeader x509_v2 ÄbC " + strings.Repeat("aB", shift) + " " + strings.Repeat("z", shift))
	}
	f.Fuzz(func(t *testing.T, source string) {
		source = source[:min(len(source), 1000)]
		q := &query{matcher: newMatcher()}
		want := map[bool][]string{}
		learn := func(add func(string, termID), spelling string, exact bool) {
			add(spelling, termID(len(q.terms)))
			q.terms = append(q.terms, term{text: spelling, exact: exact})
			want[exact] = append(want[exact], spelling)
		}
		for _, name := range strings.FieldsFunc(source, notIdent) {
			if hasLetter(name) && len(name) <= maxWordLength {
				learn(func(name string, id termID) { q.names[name] = id; q.addKey(name) }, name, true)
			}
		}
		total := 0
		for word := range words(source) {
			if total++; len(word) <= maxWordLength {
				learn(q.addSpelling, word, false)
			}
		}

		hits, count := q.match([]byte(source), nil)
		got := map[bool][]string{}
		for _, h := range hits {
			found := q.terms[h.term]
			got[found.exact] = append(got[found.exact], found.text)
			if !strings.EqualFold(source[h.offset:][:len(found.text)], found.text) {
				t.Errorf("%q is not at %d", found.text, h.offset)
			}
		}
		if count != total || !slices.Equal(got[true], want[true]) || !slices.Equal(got[false], want[false]) {
			t.Errorf("got %d words, %v; want %d, %v", count, got, total, want)
		}
	})
}

func TestFormsOfAWordMeet(t *testing.T) {
	for _, family := range []string{
		"parse parser parsing parsed parses", "verify verifier verified verification", "validate validation validator",
		"unmarshal unmarshalling unmarshaled", "address addresses", "entry entries", "log logging logged", "sanitize sanitizer sanitization",
	} {
		forms := strings.Fields(family)
		for _, form := range forms {
			if !slices.Contains(spellings(stem(forms[0])), form) {
				t.Errorf("%q (stem %q) is no form of %q", form, stem(form), forms[0])
			}
		}
	}
}

func TestDefine(t *testing.T) {
	for line, want := range map[string]string{
		"func (l *List[T]) Push(v T) {":                 "List.Push",
		"async def fetch(self):":                        "fetch",
		"def self.find(id)":                             "find",
		"export default async function* walk(dir) {":    "walk",
		"exports.login = async function (req) {":        "login",
		"  async handle(request) {":                     "handle",
		"public static function render($x)":             "render",
		"Status Codec::Decode(const Slice& in) const {": "Codec.Decode",
		"struct node *find_node(int id)":                "find_node",
		"private Map<String, Long> totals(Order o) {":   "totals",
		"function M.escape(s)":                          "M.escape",
		"int close(int fd);":                            "",
		"return decode(data)":                           "",
		"if (ready(x)) {":                               "",
		"total := count(items)":                         "",
		"describe('x', () => {":                         "",
		"check(value)":                                  "",
		"type = kind(x)":                                "",
	} {
		d, ok := define([]byte(line))
		if ok != (want != "") || ok && d.String() != want {
			t.Errorf("%s: got %q (%v), want %q", line, d, ok, want)
		}
	}
}
