package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"
)

func TestToolsBoundTheirOutput(t *testing.T) {
	c := config{source: t.TempDir(), work: t.TempDir()}
	files := map[string]string{"long.txt": strings.Repeat("needle\r\n", 1000), "wide.txt": strings.Repeat("x", 5000), "binary": "needle\x00"}
	for i := range maxListed + 1 {
		files[fmt.Sprintf("many/%03d.go", i)] = "hay\n"
	}
	must(t, os.Mkdir(filepath.Join(c.source, "many"), 0o700))
	must(t, syscall.Mkfifo(filepath.Join(c.source, "pipe"), 0o600))
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(c.source, name), []byte(data), 0o600))
	}
	for _, test := range [][3]string{
		{"list_files", `{}`, "many/\npipe"},
		{"list_files", `{"glob":"*.go"}`, "[1 more;"},
		{"list_files", `{"path":"many","glob":"many/00[12].go"}`, "many/001.go\nmany/002.go"},
		{"list_files", `{"glob":"["}`, "not a valid glob"},
		{"search", `{"pattern":"needle$"}`, "long.txt:150: needle\n[long.txt has 850 more: search that path with start_line 151]"},
		{"search", `{"pattern":"needle$","path":"long.txt","start_line":999}`, "long.txt:999: needle\nlong.txt:1000: needle\n<nil>"},
		{"search", `{"pattern":"needle|hay"}`, "long.txt:15: needle\n[long.txt has 985 more: search that path with start_line 16]\nmany/000.go:1"},
		{"find_symbol", `{"name":"needle"}`, "long.txt:150: needle\n[there are more"},
		{"search", `{"pattern":"(?i)HAY"}`, "[stopped here"},
		{"search", `{"pattern":"hay","path":"many/007.go"}`, "many/007.go:1: hay"},
		{"search", `{"pattern":"hay","glob":"*.txt"}`, "No matches."},
		{"search", `{"pattern":"f("}`, "before a bracket"},
		{"search", `{"pattern":"x","path":"gone"}`, "no such file"},
		{"read_file", `{"path":"long.txt","start_line":5}`, "404\tneedle\n[lines 5 to 404 of 1000]"},
		{"read_file", `{"path":"long.txt","start_line":1001}`, "the file has 1000"},
		{"read_file", `{"path":"wide.txt"}`, "[4600 more bytes on this line]"},
		{"read_file", `{"path":"binary"}`, "not a text file"},
		{"read_file", `{"path":"pipe"}`, "not a regular file"},
		{"run_command", `{"command":"echo kept > made; seq 200000"}`, "199999\n200000\n[exit status 0]"},
		{"read_file", `{"path":"/work/made"}`, "1\tkept"},
		{"run_command", `{"command":"printf 'caf\\351' >&2"}`, "caf"},
		{"run_command", `{"command":"tail -f made | cat","timeout_seconds":1}`, "[stopped: out of time"},
	} {
		out := use(t, c, test[0], test[1])
		contains(t, out, test[2])
		if len(out) > maxResultSize || !utf8.ValidString(out) {
			t.Errorf("%s %s: %d bytes", test[0], test[1], len(out))
		}
	}
}

// use returns a local tool's text, followed by its error.
func use(t *testing.T, c config, name, arguments string) string {
	tools := c.localTools()
	out, err := tools[slices.IndexFunc(tools, func(t tool) bool { return t.name == name })].run(t.Context(), []byte(arguments))
	return fmt.Sprint(out.text, err)
}

func tree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, data := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
	}
	return dir
}

func TestFindingADefinitionAndItsCallers(t *testing.T) {
	c := config{source: tree(t, map[string]string{
		"a.go": "package a\n\n// load reads.\nfunc (s *Store) load() {}\n\nfunc Serve() {\n\ts.load()\n\tunload()\n}\n",
		"b.py": "class Cache:\n    def load(self):\n        pass\n\n    def warm(self):\n        self.load()\n",
		"c.c":  "#define load(x) x\n\nint main(void) {\n  return load(0);\n}\n",
	})}
	const want = `Definitions:
a.go:4 in Store.load: func (s *Store) load() {}
b.py:2 in Cache.load: def load(self):
c.c:1: #define load(x) x

Calls and other uses:
a.go:7 in Serve: s.load()
b.py:6 in Cache.warm: self.load()
c.c:4 in main: return load(0);<nil>`
	for _, name := range []string{"load", "Store.load()", "Cache::load"} {
		if got := use(t, c, "find_symbol", `{"name":"`+name+`"}`); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestWritingAndEditing(t *testing.T) {
	c := config{source: t.TempDir(), work: tree(t, map[string]string{"dos": "a\r\nb\r\nb\r\n"})}
	must(t, syscall.Mkfifo(filepath.Join(c.work, "pipe"), 0o600))
	for _, test := range [][3]string{
		{"write_file", `{"path":"new/run.sh","content":"echo one\n"}`, "Wrote 9 bytes to /work/new/run.sh"},
		{"edit_file", `{"path":"/src/new/run.sh","old_text":"one","new_text":"two"}`, "1\techo two"},
		{"run_command", `{"command":"false | true; false; new/run.sh"}`, "two\n[exit status 0]"},
		{"edit_file", `{"path":"dos","old_text":"b","new_text":""}`, "occurs 2 times"},
		{"edit_file", `{"path":"dos","old_text":"c","new_text":""}`, "is not in /work/dos"},
		{"edit_file", `{"path":"dos","old_text":"a"}`, "give old_text and new_text"},
		{"edit_file", `{"path":"dos","old_text":"a\nb","new_text":"a\nc"}`, "Edited"},
		{"edit_file", `{"path":"dos","old_text":"c","new_text":"c\nd"}`, "Edited"},
		{"run_command", `{"command":"tr '\\r\\n' RN < dos"}`, "aRNcRNdRNbRN"},
		{"write_file", `{"path":"dos"}`, "give the content"},
		{"write_file", `{"path":"../out","content":""}`, "inside /work"},
		{"write_file", `{"path":"pipe","content":""}`, "not a regular file"},
	} {
		contains(t, use(t, c, test[0], test[1]), test[2])
	}
}

func TestFilesAreTakenFromTheWorkspace(t *testing.T) {
	c := config{
		source: tree(t, map[string]string{"same": "a\n", "edited": "a\nb", "deleted": "a\n"}),
		work:   tree(t, map[string]string{"same": "a\n", "edited": "a\nc", "added": "<n>\n", "latin": "caf\xe9"}),
	}
	for submission, want := range map[string]string{
		`{"fix_files":["/work/edited","edited"]}`:                                       `{"fix":"--- a/edited\n+++ b/edited\n@@ -1,2 +1,2 @@\n a\n-b\n\\ No newline at end of file\n+c\n\\ No newline at end of file\n"}`,
		`{"more":[{"fix_files":"added"}]}`:                                              `"fix":"--- /dev/null\n+++ b/added\n@@ -0,0 +1,1 @@\n+<n>\n"`,
		`{"fix_files":["deleted"]}`:                                                     `+++ /dev/null\n`,
		`{"fix_files":[],"fix":"mine","line":12345678901}`:                              `{"fix":"mine","line":12345678901}`,
		`{"fix_files":["same"]}`:                                                        "the same in /work as in /src",
		`{"fix_files":["nowhere"]}`:                                                     "no such file",
		`{"fix_files":["added"],"fix":"mine"}`:                                          "not both",
		`{"fix_files":[1]}`:                                                             "list of paths",
		`{"reproducer":{"files":["latin"]}}`:                                            "not UTF-8",
		`{"reproducer":{"files":["/tmp/x"]}}`:                                           "inside /work",
		`{"reproducer":{"files":["added",{"path":"same"},{"path":"x","content":"y"}]}}`: `[{"content":"<n>\n","path":"added"},{"content":"a\n","path":"same"},{"content":"y","path":"x"}]`,
	} {
		got, err := c.fromWorkspace([]byte(submission))
		contains(t, fmt.Sprint(string(got), err), want)
	}
}
